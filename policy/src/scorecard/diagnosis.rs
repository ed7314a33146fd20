//! What set off an alarm, told from how the lane and the reference now do on rows with known answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::reasons::{figure, summary};
use super::{Finding, Grades, Swept, Z_95, wilson};
use crate::{Bar, Rules};

/// How long live scores are set aside against a reference that would only set off the alarm again.
const EXCUSED_FOR: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Culprit {
    Lane,
    Reference,
    Traffic,
}

/// One lane's result on a dataset, and its last one from before the alarm.
#[derive(Debug, Clone, Copy)]
pub struct Showing<'a> {
    pub now: &'a Swept,
    pub before: Option<Grades>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis {
    pub culprit: Culprit,
    pub reason: String,
    /// For the lane's log. There is none unless the reference was at fault.
    pub evidence: Option<Swept>,
    /// The results are what the next diagnosis should compare with.
    pub is_new_normal: bool,
}

/// Marks a sweep that laid the alarms before it on the reference.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Acquittal {
    /// Live scores are ignored for this long after it.
    pub excused_for: Duration,
}

/// The error says why the results are too few to tell by. A route whose graders need no reference has none.
pub fn diagnose(lane: Showing<'_>, reference: Option<Showing<'_>>, rules: Rules) -> Result<Diagnosis, String> {
    let bar = rules.bar;
    lane.check("lane", rules)?;
    // A lane that fails by itself explains the alarm, whatever became of the reference.
    let is_plain = lane.is_below(bar) && (lane.dropped(bar) || lane.was_below(bar) != Some(true));
    let reference = match reference.map(|it| it.check("reference", rules).map(|()| it)).transpose() {
        Err(_) if is_plain => None,
        checked => checked?,
    };
    // Only this verdict readmits the lane, so chance alone must not give it.
    let fallen = reference.filter(|it| it.before.map_or(it.is_clearly_below(bar), |_| it.dropped(bar)));
    let of_reference = reference.map(|it| format!(", and the reference {}", it.describe(bar))).unwrap_or_default();
    let figures = format!("On the route's dataset the lane has {}{of_reference}.", lane.describe(bar));
    let stays_out = |culprit, finding: &str| Diagnosis {
        culprit,
        reason: format!("{finding} {figures} This sweep does not readmit the lane."),
        evidence: None,
        is_new_normal: culprit == Culprit::Traffic,
    };
    Ok(match fallen {
        Some(_) if is_plain => stays_out(Culprit::Lane, "The lane changed, and so did the reference."),
        Some(reference) => acquit(lane.now, reference.is_below(bar), &figures, rules),
        None if is_plain || lane.dropped(bar) => stays_out(Culprit::Lane, "The lane changed."),
        None => stays_out(Culprit::Traffic, "The traffic changed, since no model's results fell."),
    })
}

fn acquit(swept: &Swept, reference_is_below: bool, figures: &str, rules: Rules) -> Diagnosis {
    let (bar, finding) = (rules.bar, swept.finding(rules));
    let offset = swept.calibration.and_then(|it| it.offset_at(bar));
    let agreement = swept.calibration.and_then(|it| it.agreement.mean(bar.metric()));
    let would_recur = reference_is_below || agreement.is_some_and(|it| it + offset.unwrap_or(0.0) < bar.threshold());
    let outcome = match finding {
        Finding::Proven => "The lane returns.".to_owned(),
        _ => format!("The lane cannot return on these rows. {}", swept.reason(rules)),
    };
    let renewed = offset.map(|offset| format!(" Its agreement offset is now {offset:+.3}.")).unwrap_or_default();
    let excused = match would_recur && finding == Finding::Proven {
        true => {
            " Agreeing with this reference no longer shows quality, so the lane is not watched for an hour. Replace the reference."
        }
        false => "",
    };
    let acquittal = Some(Acquittal { excused_for: if would_recur { EXCUSED_FOR } else { Duration::ZERO } });
    Diagnosis {
        culprit: Culprit::Reference,
        reason: format!("The reference changed. {figures} {outcome}{renewed}{excused}"),
        // Even a sample's offset is better than one for a reference that is gone.
        evidence: (finding != Finding::Below).then(|| Swept { acquittal, screen: false, ..swept.clone() }),
        is_new_normal: !would_recur,
    }
}

impl Showing<'_> {
    fn check(&self, role: &str, rules: Rules) -> Result<(), String> {
        let (scored, lost, needed) = (self.now.grades.count, self.now.lost, rules.min_sample_size.max(1));
        if self.now.lost_too_many() {
            Err(format!("the {role} got no score on {lost} of {} rows", scored + lost))
        } else if scored < needed.into() {
            Err(format!("the {role} was scored on {scored} rows, and min_sample_size is {needed}"))
        } else {
            Ok(())
        }
    }

    fn is_below(&self, bar: Bar) -> bool {
        self.now.grades.mean(bar.metric()).is_some_and(|mean| mean < bar.threshold())
    }

    fn was_below(&self, bar: Bar) -> Option<bool> {
        Some(self.before?.mean(bar.metric())? < bar.threshold())
    }

    fn is_clearly_below(&self, bar: Bar) -> bool {
        let grades = self.now.grades;
        grades.mean(bar.metric()).is_some_and(|mean| wilson(mean, grades.count, Z_95).1 < bar.threshold())
    }

    /// By a two-proportion z-test. Scores between 0 and 1 vary no more than passes do, so it holds for them too.
    fn dropped(&self, bar: Bar) -> bool {
        let measure = |grades: Grades| Some((grades.mean(bar.metric())?, grades.count as f64));
        self.before.and_then(measure).zip(measure(self.now.grades)).is_some_and(|((was, earlier), (is, later))| {
            let pooled = (was * earlier + is * later) / (earlier + later);
            was - is > Z_95 * (pooled * (1.0 - pooled) * (1.0 / earlier + 1.0 / later)).sqrt()
        })
    }

    fn describe(&self, bar: Bar) -> String {
        let now = summary(self.now.grades.tally(bar.metric()), bar);
        match self.before.and_then(|before| before.mean(bar.metric())) {
            Some(before) => format!("{now} ({} before)", figure(before)),
            None => format!("{now} (never swept before, so held to {bar})"),
        }
    }
}
