//! Verdicts in plain words.

use std::time::Duration;

use super::{Finding, Phase, Scorecard, Swept, Tally};
use crate::{Bar, Metric, Rules};

pub(super) const NEVER_MEASURED: &str = "It has never been measured.";
pub(super) const EXCUSED: &str = " Its live scores are set aside for now, because the reference was found at fault.";
const BLIND: &str = "Too little of the route's traffic is known to be gradeable, so no lane is newly admitted.";

pub(super) fn admitted(tally: Tally, bar: Bar) -> String {
    let bound = figure(tally.lower_bound().unwrap_or_default());
    format!("It has proven that it clears {bar}: {}, with a lower bound of {bound}.", summary(tally, bar))
}

pub(super) fn drifted(run: Tally, bar: Bar) -> String {
    if run.count == 0 {
        return format!("A node saw it fall below {bar}, on scores that the node could not store.");
    }
    format!("It fell below {bar}: {} leading up to the alarm.", summary(run, bar))
}

pub(super) fn swept(swept: &Swept, rules: Rules) -> String {
    let (bar, tally) = (rules.bar, swept.grades.tally(rules.bar.metric()));
    if let Some(path) = &swept.unknown_field {
        return format!("No row of its sweep has the field_path `{path}`, which is probably a typo.");
    }
    let Some(mean) = tally.mean() else { return "No row of its sweep got a score.".to_owned() };
    let mut found = format!("Its {} gave {}", if swept.screen { "screen" } else { "sweep" }, summary(tally, bar));
    if swept.lost_too_many() {
        found += &format!(
            " (and {} with no answer or no grade, which count as 0 for admission)",
            counted(swept.lost, "row")
        );
    }
    let bound = figure(swept.lower_bound(bar.metric()).unwrap_or_default());
    match (swept.finding(rules), swept.rows_needed(rules)) {
        (Finding::Proven, _) => format!("{found}, with a lower bound of {bound}, which proves that it clears {bar}."),
        _ if mean < bar.threshold() => format!("{found}, which is below {bar}."),
        (_, Some(more)) => {
            format!(
                "{found}, which does not yet prove {bar}: at this level it needs about {}.",
                counted(more, "more row")
            )
        }
        (_, None) => format!("{found}, with a lower bound of {bound}; more rows like these would not prove {bar}."),
    }
}

pub(super) fn stale(max_age: Duration) -> String {
    let seconds = max_age.as_secs();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds.is_multiple_of(*length)).unwrap_or((1, "second"));
    format!("It had no score for {} (max_age), so its evidence was discarded.", counted(seconds / length, unit))
}

impl Scorecard {
    pub(super) fn reason(&self) -> String {
        let bar = self.rules.bar;
        let proof = || self.swept.as_ref().map_or_else(|| admitted(self.fresh(), bar), |it| swept(it, self.rules));
        let reason = match self.phase {
            Phase::Admitted if self.suspicious() => format!("{} Its latest scores are poor.", proof()),
            Phase::Admitted => proof(),
            Phase::Drifted(run) if self.shown_sweep().is_some() => format!("{} {}", drifted(run, bar), proof()),
            Phase::Unproven if self.shown_sweep().is_some() => proof(),
            Phase::Drifted(run) if self.blind || self.is_enough(self.audition.tally) => {
                format!("{} {}", drifted(run, bar), self.obstacle())
            }
            Phase::Drifted(run) => format!("{} It is blocked until fresh scores admit it.", drifted(run, bar)),
            Phase::Unproven => self.obstacle(),
        };
        self.with_caveat(reason)
    }

    /// Says so when a sweep found the reference wanting.
    pub(super) fn with_caveat(&self, reason: String) -> String {
        let bar = self.rules.bar;
        let mut relevant = self.calibrations.iter().filter(|it| self.reference.is_none_or(|used| used == it.reference));
        match relevant.find(|it| it.offset_at(bar).is_none()) {
            Some(calibration) => format!(
                "{reason} The reference is itself below the bar, with {}, so agreement with it is not corrected.",
                summary(calibration.reference_accuracy.tally(bar.metric()), bar)
            ),
            None => reason,
        }
    }

    /// What stands between an unadmitted lane and admission.
    fn obstacle(&self) -> String {
        let (bar, shown) = (self.rules.bar, self.shown());
        if !self.is_enough(shown) {
            let needed = self.rules.min_sample_size.max(1);
            return format!("It has {}, and min_sample_size is {needed}.", counted(shown.count, "sample"));
        }
        let summary = summary(shown, bar);
        if shown.mean().is_some_and(|mean| mean < bar.threshold()) {
            return format!("It is below {bar}, with {summary}.");
        }
        if self.blind {
            return format!("It has {summary}. {BLIND}");
        }
        let short = u64::from(self.rules.min_sample_size).saturating_sub(self.audition.tally.count);
        let outlook = match self.audition.forecast(self.live_bar()) {
            Some(more) => format!("at this level it needs about {}", counted(more.max(short), "more sample")),
            None => "that is too close to the bar to prove".to_owned(),
        };
        format!("It has {summary}, but is not yet proven to clear {bar}: {outlook}.")
    }
}

pub(super) fn summary(tally: Tally, bar: Bar) -> String {
    let metric = match bar.metric() {
        Metric::Score => "mean score",
        Metric::PassRate => "pass rate",
    };
    format!("a {metric} of {} over {}", figure(tally.mean().unwrap_or_default()), counted(tally.count, "sample"))
}

/// Rounded down, so that a mean just below the bar never reads as equal to it.
pub(super) fn figure(value: f64) -> String {
    format!("{:.3}", (value * 1000.0 + 1e-9).floor() / 1000.0)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
