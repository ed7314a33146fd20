//! A case's results: a table, and whether each row was what it claims to be and met its target.

use lanekeeper_benches::{
    table::{Rounds, Table, cell},
    verdict::Verdict,
};

use crate::{
    case::Case,
    contender::{Proxy, SHADOW_RATE},
    figures::Figures,
};

const MIB: f64 = 1024.0 * 1024.0;
/// The most CPU per request in each set-up, as a multiple of plain Lanekeeper's.
const SET_UP_TARGETS: [(Proxy, f64); 3] = [(Proxy::Redis, 1.03), (Proxy::Crowded, 1.05), (Proxy::Mirroring, 1.15)];
const MIRRORED_P99_TARGET: f64 = 1.1;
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

pub(crate) fn table(case: &Case, rows: &[Row]) -> Table {
    let mut table = Table::new(if case.is_streamed { &STREAM_HEADINGS } else { &REQUEST_HEADINGS });
    for Row { proxy, figures, memory, .. } in rows {
        let ratio = relative(rows, *proxy, Proxy::Nginx, |figures| &figures.cpu);
        let quartiles = ratio.quartiles().map_or_else(|| cell(None, 0), |(low, high)| format!("{low:.2}–{high:.2}"));
        let mut cells =
            vec![proxy.label().to_owned(), cell(figures.cpu.median(), 1), cell(ratio.median(), 2), quartiles];
        if !case.is_streamed {
            let speeds = [&figures.requests_per_second, &figures.busy, &figures.p50, &figures.p99];
            cells.extend(speeds.map(|rounds| cell(rounds.median(), 0)));
        }
        cells.push(cell(memory.map(|bytes| bytes as f64 / MIB), 0));
        table.row(cells);
    }
    table
}

pub(crate) fn verdicts(case: &Case, rows: &[Row]) -> Vec<Verdict> {
    let peers = [Proxy::VllmRouter, Proxy::Smg, Proxy::Litellm].map(|peer| (peer, case.gateway_target));
    let peers = case.nginx_target.map(|target| (Proxy::Nginx, target)).into_iter().chain(peers);
    let targets = peers
        .map(|(peer, target)| (Proxy::Lanekeeper, peer, target))
        .chain(SET_UP_TARGETS.map(|(proxy, target)| (proxy, Proxy::Lanekeeper, target)));
    let cpu = targets.filter_map(|(proxy, baseline, target)| {
        let ratio = relative(rows, proxy, baseline, |figures| &figures.cpu).median()?;
        Some(Verdict::at_most(&format!("CPU of {} over {}", proxy.label(), baseline.label()), ratio, target))
    });
    let p99 = relative(rows, Proxy::Mirroring, Proxy::Lanekeeper, |figures| &figures.p99).median();
    let p99 = p99.map(|ratio| Verdict::at_most("p99 with mirroring over p99 without", ratio, MIRRORED_P99_TARGET));
    let verdicts = cpu.chain(p99).chain(rows.iter().filter_map(mirrored_as_labelled));
    verdicts.map(|Verdict { met, claim }| Verdict { met, claim: format!("{}: {claim}", case.name) }).collect()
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
fn relative(rows: &[Row], proxy: Proxy, baseline: Proxy, figure: fn(&Figures) -> &Rounds) -> Rounds {
    let of = |proxy| Some(figure(&rows.iter().find(|row| row.proxy == proxy)?.figures));
    of(proxy).zip(of(baseline)).map(|(rounds, baseline)| rounds.relative_to(baseline)).unwrap_or_default()
}
