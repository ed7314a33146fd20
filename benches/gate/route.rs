//! One route with one serving lane, a request at a time.

use std::collections::VecDeque;

use policy::{Questions, Timestamp, sampled};

use crate::HEALTHY;
use crate::drift::Scenario;
use crate::judge::Judge;

pub(crate) struct Route {
    scenario: Scenario,
    judge: Judge,
    questions: Questions,
    /// Scores that wait for the reference: the request that each is for, and whether it passed.
    in_flight: VecDeque<(u64, bool)>,
    k: u64,
    pub(crate) mirrored: u64,
}

impl Route {
    /// A route somewhere in its life, whose lane has been healthy so far.
    pub(crate) fn healthy(scenario: Scenario, rng: &mut fastrand::Rng) -> Self {
        let k = rng.u64(..1 << 40);
        let judge = Judge::serving(scenario.rule, scenario.history, HEALTHY, scenario.time_of(k), rng);
        Self { scenario, judge, questions: Questions::default(), in_flight: VecDeque::new(), k, mirrored: 0 }
    }

    /// Serves one request from a lane of this quality, and says whether the lane is then blocked.
    pub(crate) fn serve(&mut self, quality: f64) -> bool {
        self.k += 1;
        if sampled(self.k, self.judge.rate()) {
            self.mirror(quality);
        }
        let wait = self.scenario.reference_seconds * self.scenario.requests_per_second;
        let ready = self.in_flight.pop_front_if(|(k, _)| *k + wait <= self.k);
        ready.is_some_and(|(k, passed)| self.judge.blocks(passed, self.scenario.time_of(k)))
    }

    fn mirror(&mut self, quality: f64) {
        let request = self.scenario.traffic.request(self.k);
        if self.scenario.remembers_questions {
            let (question, now) = (request.question(), self.scenario.time_of(self.k));
            if !self.questions.is_new(&question, now) {
                return;
            }
            self.questions.remember(&question, now);
        }
        self.mirrored += 1;
        self.in_flight.push_back((self.k, request.passes(quality)));
    }
}

impl Scenario {
    fn time_of(&self, k: u64) -> Timestamp {
        Timestamp::from_millis(k * 1000 / self.requests_per_second)
    }
}
