//! Sends every item that has no result and is not at a provider: first the sampled ones, then the rest.

use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout_at;
use wire::batch::InputLine;

use super::SAMPLE;
use super::calls::{self, Item};
use super::driver::Run;
use super::marks::Marks;
use super::saver::{Finished, Saver};
use super::units::Drafts;
use crate::ItemResult;
use crate::error::{Error, Result};
use crate::input::{Input, LineReader, Row, Stretch};
use crate::router::refusal_code;
use crate::survey::{Draw, Spare};

/// Items that one batch has in hand, counting a larger one once for each `BYTES_PER_PLACE`.
const WINDOW: usize = 256;
/// The least that one of its tracks has.
const MIN_WINDOW: usize = 32;
const BYTES_PER_PLACE: usize = 64 << 10;
/// Mirrored calls do not adapt to 429s, so fewer sampled items are open at once.
const SAMPLE_WINDOW: usize = 16;

/// Items that are being executed as calls.
struct Crew {
    run: Arc<Run>,
    tasks: JoinSet<()>,
    window: (Arc<Semaphore>, usize),
    finished: mpsc::Sender<Finished>,
}

pub(super) async fn send(run: &Arc<Run>, saver: &mut Saver) -> Result<()> {
    let mut marks = Marks::load(run, &saver.progress).await?;
    let saver = Mutex::new(saver);
    if run.batch.sample_bytes > 0 {
        let (mut crew, finished) = Crew::new(run, SAMPLE_WINDOW);
        let feeding = async {
            let fed = send_sample(run, &mut crew, &mut marks).await;
            crew.finish_after(fed).await
        };
        tokio::try_join!(feeding, save_as_they_finish(finished, &saver))?.0?;
        // The grades must have their say before the rest is sent. If the store is away, this node has them anyway.
        let _ = run.batches.jobs.flush().await;
    }
    let tracks = run.batch.tracks.iter().map(|track| async {
        let (mut crew, finished) = Crew::new(run, (WINDOW / run.batch.tracks.len()).max(MIN_WINDOW));
        let feeding = async {
            let fed = send_rest(run, track, &mut crew, &marks, &saver).await;
            crew.finish_after(fed).await
        };
        tokio::try_join!(feeding, save_as_they_finish(finished, &saver)).map(|(fed, ())| fed)
    });
    let fed: Result<Vec<bool>> = try_join_all(tracks).await?.into_iter().collect();
    let all_sent = !fed?.contains(&false);

    let saver = saver.into_inner();
    saver.progress.all_sent = all_sent && !run.halted.is_cancelled();
    saver.save().await
}

async fn send_sample(run: &Run, crew: &mut Crew, marks: &mut Marks) -> Result<()> {
    let mut picks = LineReader::new(run.folder.read(SAMPLE, 0..run.batch.sample_bytes));
    while !run.halted.is_cancelled()
        && let Some(line) = picks.next().await?
    {
        let Draw { pick, spare } = serde_json::from_slice(&line.text.unwrap_or_default())?;
        let index = pick.place.first;
        if marks.get(index).done || marks.get(index).away {
            continue;
        }
        if let Some(spare) = spare
            && !is_needed(run, crew, &spare).await
        {
            continue;
        }
        if let Some(row) = Input::new(&run.folder, &pick.place).next().await? {
            marks.finish(index);
            crew.start(Item { index, line: checked(&row)?, pick: Some(pick), spent: Vec::new(), attempts: 0 }).await;
        }
    }
    Ok(())
}

/// A route wants more while its lane is suspicious, and one now and then from batches too small to give any.
async fn is_needed(run: &Run, crew: &mut Crew, spare: &Spare) -> bool {
    let Some(route) = run.router.caller().and_then(|caller| caller.org.route(&spare.route).cloned()) else {
        return false;
    };
    if route.is_owed_a_sample(spare.unsampled) {
        return true;
    }
    // The grades that are still to come may raise a suspicion.
    while !route.is_suspicious() && crew.tasks.join_next().await.is_some() {}
    route.is_suspicious()
}

/// False if some items were left for another pass.
async fn send_rest(
    run: &Run,
    track: &Stretch,
    crew: &mut Crew,
    marks: &Marks,
    saver: &Mutex<&mut Saver>,
) -> Result<bool> {
    let mut all_sent = true;
    let mut input = Input::new(&run.folder, track);
    let (mut drafts, mut explained) = (Drafts::new(&saver.lock().await.progress), None);
    while !run.halted.is_cancelled()
        && let Some(row) = input.next().await?
    {
        let (index, mark) = (row.index(), marks.get(row.index()));
        if mark.done || mark.away {
            continue;
        }
        let line = checked(&row)?;
        if let Some(known) = row.known(&run.batch.terms) {
            // Nobody listens only once the run has failed.
            let _ = crew.finished.send(known.result(index, line).into()).await;
            continue;
        }
        let choice = match run.router.choose(index, &line.request).await {
            Ok(choice) => choice,
            Err(refusal) => {
                let result = ItemResult::failed(index, line.custom_id, refusal_code(&refusal), refusal.to_string());
                // Nobody listens only once the run has failed.
                let _ = crew.finished.send(result.into()).await;
                continue;
            }
        };
        if explained.is_none()
            && let Some(gate) = run.router.explain(&choice)
        {
            saver.lock().await.progress.eval_gate = Some(explained.insert(gate).clone());
        }
        // An item that a provider's batch handed back goes to its second lane, and after that to its last.
        let last = choice.lanes.len().saturating_sub(1);
        let (tried, untried) =
            choice.lanes.split_at(if mark.executions < 2 { last.min(mark.executions.into()) } else { last });
        if untried.first().is_some_and(|lane| run.router.is_native(lane)) {
            if let Some(full) = drafts.add(&row, &line.request, &choice, untried) {
                all_sent &= full.submit(run, saver).await?;
            }
        } else {
            let spent = tried.iter().map(|lane| lane.key.clone()).collect();
            drop(choice);
            crew.start(Item { index, line, pick: None, spent, attempts: mark.executions.into() }).await;
        }
    }
    for draft in drafts.into_rest() {
        all_sent &= draft.submit(run, saver).await?;
    }
    Ok(all_sent)
}

async fn save_as_they_finish(mut finished: mpsc::Receiver<Finished>, saver: &Mutex<&mut Saver>) -> Result<()> {
    loop {
        let due = saver.lock().await.due();
        let next = match due {
            Some(due) => timeout_at(due, finished.recv()).await,
            None => Ok(finished.recv().await),
        };
        let mut saver = saver.lock().await;
        match next {
            Ok(Some(finished)) => saver.add_called(finished).await?,
            Ok(None) => return saver.save().await,
            Err(_) => saver.save().await?,
        }
    }
}

/// The survey has accepted every line, so one that does not parse has been damaged since.
pub(super) fn checked(row: &Row) -> Result<InputLine> {
    row.parse().map_err(|error| Error::Corrupt(serde::de::Error::custom(error)))
}

impl Crew {
    fn new(run: &Arc<Run>, window: usize) -> (Self, mpsc::Receiver<Finished>) {
        let (finished, receiver) = mpsc::channel(super::MAX_UNSAVED);
        let window = (Arc::new(Semaphore::new(window)), window);
        (Self { run: run.clone(), tasks: JoinSet::new(), window, finished }, receiver)
    }

    async fn start(&mut self, item: Item) {
        let places = (item.line.request.size() / BYTES_PER_PLACE).clamp(1, self.window.1) as u32;
        let place = self.window.0.clone().acquire_many_owned(places).await;
        while self.tasks.try_join_next().is_some() {}
        let (run, finished) = (self.run.clone(), self.finished.clone());
        self.tasks.spawn(async move {
            // Nobody listens only once the run has failed.
            let _ = finished.send(calls::execute(&run, item).await).await;
            drop(place);
        });
    }

    /// Calls that are open are paid for, so they are awaited and saved even if feeding failed.
    async fn finish_after<T>(self, fed: Result<T>) -> Result<Result<T>> {
        let Self { mut tasks, finished, .. } = self;
        drop(finished);
        while tasks.join_next().await.is_some() {}
        Ok(fed)
    }
}
