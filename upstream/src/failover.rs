//! Hands a request from lane to lane until one begins to answer.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use policy::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;
use wire::responses::{Session, Token};
use wire::{Defect, Endpoint};

use crate::attempt::{Begun, attempt};
use crate::meter::{Errand, Tab};
use crate::{Call, Cooling, Failure, Fault, Lane, Meter, Reply, Skipped, Whole};

/// The last of them is always the last resort, so that many failing lanes cannot keep a request from its fallback.
const MAX_ATTEMPTS: usize = 3;

/// Tries `first_choices` in order and then `last_resort`, and gives the lane that had the last word.
pub async fn dispatch<'a, M: Meter>(
    first_choices: &'a [Arc<Lane>],
    last_resort: &'a Arc<Lane>,
    call: Call<'_>,
    meter: M,
) -> (&'a Arc<Lane>, Result<Reply<M>, Box<Failure>>) {
    let mut tab = Tab::new(meter);
    let mut now = Instant::now();
    let mut rota = Rota {
        first_choices: first_choices.iter(),
        last_resort: Some(last_resort),
        attempts: 0,
        cooling: None,
        refusal: None,
    };
    let mut skipped = Skipped::default();
    let mut lane = rota.next(now).unwrap_or(last_resort);
    // Of a lane that was called, which says more than that a later one was unfit.
    let mut last_failure = None;
    let (lane, mut failure) = loop {
        if let Some(cooling) = rota.refusal.take() {
            break (lane, Failure::from_cooling(lane, cooling));
        }
        let errand = if rota.attempts == 0 { Errand::FirstChoice } else { Errand::Handover };
        let failure = match attempt(lane, call, errand, &mut tab, now).await {
            Ok(mut begun) => {
                skipped.add_to(begun.headers());
                return (lane, Ok(begun.join(lane, tab)));
            }
            Err(failure) => failure,
        };
        now = Instant::now();
        let is_unfit = failure.fault == Fault::Unfit;
        if is_unfit {
            skipped.note(lane, &failure.summary);
        }
        let next = rota.after(failure.fault, now);
        let last = last_failure.take().filter(|_| is_unfit).unwrap_or((lane, failure));
        let Some(next) = next else { break last };
        (lane, last_failure) = (next, (rota.attempts > 0).then_some(last));
    };
    if rota.attempts == 0 {
        tab.not_sent(lane.clone(), failure.status, now);
    } else if failure.fault == Fault::RateLimited {
        // The client may return as soon as any of its lanes will.
        let pauses = first_choices.iter().chain([last_resort]).filter_map(|lane| lane.cooling(now));
        failure.retry_after = pauses.map(|cooling| cooling.remaining).min();
    }
    skipped.add_to(&mut failure.headers);
    (lane, Err(failure))
}

/// One call with a form whose `rest` is still arriving, so that no other lane could be sent it.
pub async fn upload<M: Meter>(
    lane: &Arc<Lane>,
    call: Call<'_>,
    rest: mpsc::Receiver<Bytes>,
    meter: M,
) -> Result<Reply<M>, Box<Failure>> {
    let mut tab = Tab::new(meter);
    tab.rest = Some(rest);
    attempt(lane, call, Errand::FirstChoice, &mut tab, Instant::now()).await.map(|begun| begun.join(lane, tab))
}

/// Sends a copy of a request for grading. Nothing is sent, or metered, while the lane is in trouble.
pub async fn mirror(lane: &Arc<Lane>, call: Call<'_>, meter: impl Meter) {
    if may_mirror(lane) {
        // The meter has been told all that there is to know.
        let _ = consult(lane, call, meter).await;
    }
}

/// Whether a call for grading may go now. A lane that is coming back from trouble lets one through at a time.
pub fn may_mirror(lane: &Lane) -> bool {
    let now = Instant::now();
    lane.cooling(now).is_none() && lane.shadow_health.enter(now).is_none()
}

/// One call for grading, which leaves no state at the provider. Its answer is in its receipt.
pub async fn consult(lane: &Arc<Lane>, call: Call<'_>, meter: impl Meter) -> Result<(), Box<Failure>> {
    attempt(lane, call, Errand::Mirror, &mut Tab::new(meter), Instant::now()).await.map(drop)
}

/// One call for a batch, whose outcome never changes who serves a client.
pub async fn call_for_batch(lane: &Arc<Lane>, call: Call<'_>, meter: impl Meter) -> Result<Whole, Box<Failure>> {
    let named = (call.request.endpoint() == Endpoint::Responses).then(|| {
        // Nothing is kept under this id, so it need be no secret.
        let token = Token::new(
            Timestamp::from_millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64),
            fastrand::u128(..).to_be_bytes(),
        );
        call.request.clone().in_session(Session { token, ..Session::default() })
    });
    let call = Call { request: named.as_ref().unwrap_or(call.request), ..call };
    match attempt(lane, call, Errand::Batch, &mut Tab::new(meter), Instant::now()).await? {
        Begun::Whole(whole) => Ok(whole),
        Begun::Stream { .. } => Err(Failure::from_defect(lane, Defect::Malformed)),
    }
}

struct Rota<'a> {
    first_choices: std::slice::Iter<'a, Arc<Lane>>,
    last_resort: Option<&'a Arc<Lane>>,
    attempts: usize,
    /// Of the lanes passed over, the best to try anyway, or else the first to return.
    cooling: Option<(&'a Arc<Lane>, Cooling)>,
    /// Set when the lane just given is the only one left, and has asked for a pause.
    refusal: Option<Cooling>,
}

impl<'a> Rota<'a> {
    fn next(&mut self, now: Instant) -> Option<&'a Arc<Lane>> {
        while let Some(lane) = self.first_choices.next().or_else(|| self.last_resort.take()) {
            if self.attempts > 0 && !lane.health.takes_handovers(now) {
                continue;
            }
            let Some(cooling) = lane.health.enter(now) else { return Some(lane) };
            let order = |cooling: Cooling| (cooling.asked, cooling.remaining);
            if self.cooling.is_none_or(|(_, best)| order(cooling) <= order(best)) {
                self.cooling = Some((lane, cooling));
            }
        }
        // With nowhere else to go, a pause that was only the gateway's guess is no reason to refuse.
        let (lane, cooling) = self.cooling.take().filter(|_| self.attempts == 0)?;
        self.refusal = cooling.asked.then_some(cooling);
        Some(lane)
    }

    fn after(&mut self, fault: Fault, now: Instant) -> Option<&'a Arc<Lane>> {
        self.attempts += usize::from(fault != Fault::Unfit);
        // A request that one lane rejects is either wrong, or needs what only the app's own model can do.
        if fault == Fault::Rejected || self.attempts + 1 >= MAX_ATTEMPTS {
            self.first_choices = Default::default();
        }
        if fault == Fault::Overloaded { None } else { self.next(now) }
    }
}
