//! What decides to block a serving lane: the gate, or a simpler rule to compare it with.

use std::collections::VecDeque;

use policy::{
    Bar, Candidate, Entry, Evidence, Grade, Metric, Money, Plan, Price, Rate, Rates, Rules, Sample, Scorecard,
    Standing, Terms, Timestamp, Transition, Usage, Z_95, plan, wilson,
};

use crate::BAR;

const SHADOW_RATE: f64 = 0.05;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Block when the lower bound over the last `window` scores is below the bar.
    Wilson {
        window: usize,
    },
    Alarm {
        alert_rate: f64,
    },
}

pub(crate) enum Judge {
    Wilson { window: usize, scores: VecDeque<bool>, passes: u64 },
    Alarm { card: Box<Scorecard>, alert_rate: f64, rate: Rate },
}

impl Judge {
    /// A judge that has seen `history` scores of this quality, and lets the lane serve.
    pub(crate) fn serving(rule: Rule, history: usize, quality: f64, now: Timestamp, rng: &mut fastrand::Rng) -> Self {
        loop {
            let mut judge = match rule {
                Rule::Wilson { window } => Self::Wilson { window, scores: VecDeque::new(), passes: 0 },
                Rule::Alarm { alert_rate } => {
                    Self::Alarm { card: Box::new(scorecard()), alert_rate, rate: rate(SHADOW_RATE) }
                }
            };
            for _ in 0..history {
                judge.record(rng.f64() < quality, now);
            }
            if judge.serves(now) {
                judge.replan(now);
                return judge;
            }
        }
    }

    pub(crate) fn rate(&self) -> Rate {
        match self {
            Self::Wilson { .. } => rate(SHADOW_RATE),
            Self::Alarm { rate, .. } => *rate,
        }
    }

    /// Takes a score, and says whether it blocks the lane.
    pub(crate) fn blocks(&mut self, passed: bool, at: Timestamp) -> bool {
        let Self::Alarm { card, .. } = self else {
            self.record(passed, at);
            return !self.serves(at);
        };
        let was_suspicious = card.suspicious();
        let transition = card.push(&entry(passed, at));
        // Nothing else changes the plan of a route whose only lane is serving.
        if card.suspicious() != was_suspicious {
            self.replan(at);
        }
        matches!(transition, Some(Transition::Drifted { .. }))
    }

    fn record(&mut self, passed: bool, at: Timestamp) {
        match self {
            Self::Alarm { card, .. } => drop(card.push(&entry(passed, at))),
            Self::Wilson { window, scores, passes } => {
                scores.push_back(passed);
                *passes += u64::from(passed);
                if scores.len() > *window {
                    *passes -= u64::from(scores.pop_front() == Some(true));
                }
            }
        }
    }

    fn serves(&self, now: Timestamp) -> bool {
        match self {
            Self::Wilson { scores, passes, .. } => wilson_clears(*passes, scores.len() as u64),
            Self::Alarm { card, .. } => card.standing(now).admitted(),
        }
    }

    fn replan(&mut self, now: Timestamp) {
        if let Self::Alarm { card, alert_rate, rate } = self {
            *rate = plan_for(&[&card.standing(now)], *alert_rate, now).rate;
        }
    }
}

pub(crate) fn wilson_clears(passes: u64, samples: u64) -> bool {
    wilson(passes as f64 / samples as f64, samples, Z_95).0 >= BAR
}

#[expect(clippy::expect_used, reason = "the bar is a constant")]
pub(crate) fn scorecard() -> Scorecard {
    Scorecard::new(Rules::new(Bar::new(Metric::PassRate, BAR).expect("the bar is in range")))
}

pub(crate) fn entry(passed: bool, at: Timestamp) -> Entry {
    let grade = Grade::new(f64::from(passed), passed);
    let sample = Sample {
        grade,
        usage: Usage::default().into(),
        latency_ms: 0,
        reference_usage: None,
        reference: None,
        blind: false,
    };
    Entry { id: 0, at, evidence: Evidence::Live(sample) }
}

/// The plan of a route whose lanes are given cheapest first.
pub(crate) fn plan_for(standings: &[&Standing], alert_rate: f64, now: Timestamp) -> Plan {
    let price =
        |output| Price { base: Rates { output: Money::from_femto(output), ..Rates::default() }, ..Price::default() };
    let prices: Vec<Price> = (1..).map(price).take(standings.len()).collect();
    let candidates: Vec<Candidate> = (prices.iter().zip(standings))
        .map(|(price, standing)| Candidate { price, standing, is_reference: false, is_fallback: false, blocked: false })
        .collect();
    let (shadow_rate, alert_rate) = (rate(SHADOW_RATE), rate(alert_rate));
    plan(
        &candidates,
        &Terms { fallback: None, max_p95_latency: None, max_share: Rate::ONE, shadow_rate, alert_rate },
        now,
    )
}

fn rate(share: f64) -> Rate {
    Rate::new(share).unwrap_or_default()
}
