use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::line::{BACKUP_FORMAT, Header, Line};
use super::{BackupError, Counts};
use crate::engine::{Engine, Expiring, IdRange, Kind, Place, Queued};
use crate::limits::TRIP_ITEMS;
use crate::model::{LogPage, Page, Record};
use crate::store::Store;

type Result<T> = std::result::Result<T, BackupError>;

impl Store {
    /// Writes everything that every organization holds. It blocks on `writer`, so keep it off serving threads.
    ///
    /// On SQLite this is one consistent snapshot. On Redis, writes made meanwhile may be partly included.
    pub async fn export(&self, writer: impl Write) -> Result<Counts> {
        let engine = self.engine.snapshot()?.unwrap_or_else(|| self.engine.clone());
        let (mut writer, mut counts) = (BufWriter::new(writer), Counts::default());
        write_line(&mut writer, &Header { lanekeeper_backup: BACKUP_FORMAT })?;
        walk(&*engine, |line| {
            line.count_in(&mut counts);
            Ok(write_line(&mut writer, &line)?)
        })
        .await?;
        write_line(&mut writer, &Line::End(counts))?;
        writer.flush()?;
        Ok(counts)
    }
}

fn write_line(mut writer: impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut writer, line)?;
    writer.write_all(b"\n")
}

/// Visits every live item, until `visit` fails.
pub(super) async fn walk(engine: &dyn Engine, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    for (kind, place) in engine.catalog().await? {
        match kind {
            Kind::Collection => collection(engine, &place, &mut visit).await?,
            Kind::Log => log(engine, &place, &mut visit).await?,
            Kind::Counters => counters(engine, &place, &mut visit).await?,
            Kind::Queue => queue(engine, &place, &mut visit).await?,
        }
    }
    Ok(())
}

async fn collection(engine: &dyn Engine, place: &Place, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    let mut range = IdRange::of(&Page::default());
    loop {
        let trip = engine.records(place.clone(), range.clone(), TRIP_ITEMS).await?;
        for Expiring { item: Record { id, value, .. }, ttl } in trip.records {
            let Place { org, name: collection } = place.clone();
            visit(Line::Record { org, collection, id, ttl_ms: ttl, value: value.into() })?;
        }
        let Some(id) = trip.resume_after else { return Ok(()) };
        range.skip_through(&id);
    }
}

async fn log(engine: &dyn Engine, place: &Place, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    let Expiring { item: LogPage { epoch, first, last, mut entries }, ttl } =
        engine.read_log(place.clone(), 0, TRIP_ITEMS).await?;
    if epoch == 0 {
        return Ok(());
    }
    visit(Line::Log { org: place.org.clone(), name: place.name.clone(), epoch, first, ttl_ms: ttl })?;
    let mut next = first;
    loop {
        for (seq, value) in entries {
            visit(Line::Entry { seq, value: value.into() })?;
            next = seq + 1;
        }
        if next > last {
            return Ok(());
        }
        let page = engine.read_log(place.clone(), next - 1, TRIP_ITEMS).await?.item;
        if page.epoch != epoch || page.entries.first().is_none_or(|(seq, _)| *seq != next) {
            return Err(BackupError::LogChanged(place.name.clone()));
        }
        entries = page.entries;
    }
}

async fn counters(engine: &dyn Engine, place: &Place, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    let Expiring { item, ttl } = engine.counters(place.clone()).await?;
    item.into_iter().try_for_each(|(field, value)| {
        let Place { org, name: table } = place.clone();
        visit(Line::Counter { org, table, field, ttl_ms: ttl, value: value.to_string() })
    })
}

/// A leased item is saved as one that is ready when its lease ends.
async fn queue(engine: &dyn Engine, place: &Place, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    for id in engine.queued_ids(place.clone()).await? {
        if let Some(Queued { payload, delay, attempts }) = engine.queued(place.clone(), id.clone()).await? {
            let Place { org, name: queue } = place.clone();
            visit(Line::Work { org, queue, id, delay_ms: delay, attempts, payload: payload.into() })?;
        }
    }
    Ok(())
}
