//! Notices when an eval does not describe a route's traffic, or the route gets no scores at all.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Timestamp, wilson};

const WINDOW: usize = 200;
const MAX_UNGRADEABLE: f64 = 0.1;
/// Until the window is full, the share is judged by bounds this wide. Twenty gradeable answers just satisfy them.
const EARLY_Z: f64 = 1.49;
const MIN_ANSWERS_TO_REPORT: usize = 10;
const DROUGHT: Duration = Duration::from_secs(3600);
/// On a quiet route, one unlucky request followed by an idle hour is no drought.
const MIN_DROUGHT_REQUESTS: u64 = 5;

/// One node's view of one route. A method that returns a reason does so once for each spell of blindness.
#[derive(Debug, Clone, Default)]
pub struct Blindness {
    gradeable: VecDeque<bool>,
    ungradeable: usize,
    reported: bool,
    drought: Option<Drought>,
}

#[derive(Debug, Clone, Copy)]
struct Drought {
    since: Timestamp,
    requests: u64,
    reported: bool,
}

impl Blindness {
    /// The value for [`Sample::blind`](crate::Sample::blind): true unless the traffic is known to be gradeable.
    /// It starts true, so a restart cannot let an admission through.
    pub fn blind(&self) -> bool {
        self.ungradeable_bounds().1 > MAX_UNGRADEABLE
    }

    /// Records whether the eval could grade against a reference answer. If the eval needs no reference, call it
    /// for each mirrored request all the same.
    pub fn answered(&mut self, gradeable: bool) -> Option<String> {
        if self.gradeable.len() == WINDOW && self.gradeable.pop_front() == Some(false) {
            self.ungradeable -= 1;
        }
        self.gradeable.push_back(gradeable);
        self.ungradeable += usize::from(!gradeable);

        let (ungradeable, answers) = (self.ungradeable, self.gradeable.len());
        // A share that hovers at the limit is one spell, not many.
        self.reported &= ungradeable as f64 > answers as f64 * MAX_UNGRADEABLE / 2.0;
        let certain = answers >= MIN_ANSWERS_TO_REPORT && self.ungradeable_bounds().0 > MAX_UNGRADEABLE;
        (certain && !std::mem::replace(&mut self.reported, true)).then(|| {
            format!(
                "{ungradeable} of the reference's last {answers} answers could not be graded, so the eval does not \
                 describe this traffic. No lane is newly admitted while that share is over a tenth."
            )
        })
    }

    /// Records a sampled request that ought to lead to a score.
    pub fn sampled(&mut self, now: Timestamp) -> Option<String> {
        let drought = self.drought.get_or_insert(Drought { since: now, requests: 0, reported: false });
        let (requests, length) = (drought.requests, now.since(drought.since));
        drought.requests += 1;
        let dry = length >= DROUGHT && requests >= MIN_DROUGHT_REQUESTS;
        (dry && !std::mem::replace(&mut drought.reported, true)).then(|| {
            let minutes = length.as_secs() / 60;
            format!(
                "{requests} requests were sampled in {minutes} minutes and none gave a score, so drift would go unseen."
            )
        })
    }

    /// Records that one of the route's lanes got a score.
    pub fn scored(&mut self) {
        self.drought = None;
    }

    fn ungradeable_bounds(&self) -> (f64, f64) {
        let answers = self.gradeable.len();
        let share = self.ungradeable as f64 / answers.max(1) as f64;
        if answers == WINDOW { (share, share) } else { wilson(share, answers as u64, EARLY_Z) }
    }
}
