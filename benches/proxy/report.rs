//! A case's results: a table, and whether each row was what it claims to be and met its target.

use lanekeeper_benches::table::{Rounds, Table, cell};

use crate::{
    case::Case,
    contender::{Proxy, SHADOW_RATE},
    figures::Figures,
};

const MIB: f64 = 1024.0 * 1024.0;
/// The most CPU per request on Redis, as a multiple of that on SQLite.
const REDIS_TARGET: f64 = 1.03;
const STREAM_HEADINGS: [&str; 5] = ["Proxy", "CPU µs per event", "× nginx", "Quartiles", "Peak MiB"];
const REQUEST_HEADINGS: [&str; 9] = [
    "Proxy",
    "CPU µs per request",
    "× nginx",
    "Quartiles",
    "Requests/s",
    "Core busy %",
    "p50 µs",
    "p99 µs",
    "Peak MiB",
];

pub(crate) struct Row {
    pub(crate) proxy: Proxy,
    pub(crate) figures: Figures,
    pub(crate) memory: Option<u64>,
    pub(crate) mirroring: Option<Mirroring>,
}

/// Calls as the reference counted them, and scores as the gateway did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mirroring {
    pub(crate) answered: u64,
    pub(crate) hung: u64,
    pub(crate) scored: u64,
}

pub(crate) struct Verdict {
    pub(crate) met: bool,
    pub(crate) claim: String,
}

pub(crate) fn table(case: Case, rows: &[Row]) -> Table {
    let mut table = Table::new(if case == Case::Stream { &STREAM_HEADINGS } else { &REQUEST_HEADINGS });
    for Row { proxy, figures, memory, .. } in rows {
        let ratio = relative_cpu(rows, *proxy, Proxy::Nginx);
        let quartiles = ratio.quartiles().map_or_else(|| cell(None, 0), |(low, high)| format!("{low:.2}–{high:.2}"));
        let mut cells =
            vec![proxy.label().to_owned(), cell(figures.cpu.median(), 1), cell(ratio.median(), 2), quartiles];
        if case != Case::Stream {
            let speeds = [&figures.requests_per_second, &figures.busy, &figures.p50, &figures.p99];
            cells.extend(speeds.map(|rounds| cell(rounds.median(), 0)));
        }
        cells.push(cell(memory.map(|bytes| bytes as f64 / MIB), 0));
        table.row(cells);
    }
    table
}

pub(crate) fn verdicts(case: Case, rows: &[Row]) -> Vec<Verdict> {
    let targets =
        [(Proxy::Lanekeeper, Proxy::Nginx, case.cpu_target()), (Proxy::Redis, Proxy::Lanekeeper, Some(REDIS_TARGET))];
    let cpu = targets.into_iter().filter_map(|(proxy, baseline, target)| {
        let (ratio, target) = relative_cpu(rows, proxy, baseline).median().zip(target)?;
        let claim =
            format!("{} uses {ratio:.3} times the CPU of {}, at most {target}", proxy.label(), baseline.label());
        Some(Verdict { met: ratio <= target, claim })
    });
    let verdicts = cpu.chain(rows.iter().filter_map(mirrored_as_labelled));
    verdicts.map(|Verdict { met, claim }| Verdict { met, claim: format!("{}: {claim}", case.name()) }).collect()
}

fn mirrored_as_labelled(row: &Row) -> Option<Verdict> {
    let Mirroring { answered, hung, scored } = row.mirroring?;
    let percent = |count: u64| 100.0 * count as f64 / row.figures.requests as f64;
    let near_rate = |count| (percent(count) / (100.0 * SHADOW_RATE) - 1.0).abs() <= 0.05;
    let (met, found) = match row.proxy {
        Proxy::Mirroring => (
            near_rate(answered) && near_rate(scored),
            format!("{:.2}% reached the reference and {:.2}% were scored", percent(answered), percent(scored)),
        ),
        Proxy::Hanging => (hung > 0 && scored == 0, format!("{hung} calls hung and {scored} were scored")),
        _ if answered == 0 => return None,
        _ => (false, format!("{answered} requests were mirrored with mirroring off")),
    };
    Some(Verdict { met, claim: format!("{}: {found}", row.proxy.label()) })
}

/// Empty unless both ran.
fn relative_cpu(rows: &[Row], proxy: Proxy, baseline: Proxy) -> Rounds {
    let cpu = |proxy| Some(&rows.iter().find(|row| row.proxy == proxy)?.figures.cpu);
    cpu(proxy).zip(cpu(baseline)).map(|(cpu, baseline)| cpu.relative_to(baseline)).unwrap_or_default()
}
