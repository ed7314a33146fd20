//! Sweeps and screens as evidence, the agreement offset, and the frontier.

use super::*;

const REFERENCE: &str = "7777";

pub(super) fn grades(passed: u64, rows: u64) -> Grades {
    let mut grades = Grades::default();
    (0..rows).for_each(|row| grades.push(sample(row < passed).grade));
    grades
}

pub(super) fn swept(passed: u64, rows: u64) -> Swept {
    Swept { grades: grades(passed, rows), since: START, ..Swept::default() }
}

fn screen(passed: u64, rows: u64) -> Swept {
    Swept { screen: true, ..swept(passed, rows) }
}

/// Out of 1,000 rows.
fn calibrated(right: u64, agreeing: u64, reference_right: u64) -> Swept {
    let [accuracy, agreement, reference_accuracy] = [right, agreeing, reference_right].map(|it| grades(it, 1000));
    let calibration = Calibration { reference: ReferenceId::of(REFERENCE), accuracy, agreement, reference_accuracy };
    Swept { calibration: Some(calibration), ..swept(right, 1000) }
}

pub(super) fn publish(card: &mut Scorecard, at: Timestamp, swept: Swept) -> Option<Transition> {
    card.push(&Entry { id: 0, at, evidence: Evidence::Sweep(Box::new(swept)) })
}

fn after(bar: f64, sweeps: impl IntoIterator<Item = Swept>) -> Scorecard {
    let mut card = Scorecard::new(rules(bar));
    for (swept, second) in sweeps.into_iter().zip(0..) {
        publish(&mut card, START + Duration::from_secs(second), swept);
    }
    card
}

/// Live scores against `reference`, of which `percent` agree, evenly spread.
fn agree(card: &mut Scorecard, reference: &str, percent: u64, count: u64) {
    for k in 0..count {
        let sample = sample((k + 1) * percent / 100 > k * percent / 100);
        card.push(&live(START + HOUR, Sample { reference: Some(ReferenceId::of(reference)), ..sample }));
    }
}

#[test]
fn a_sweep_admits_on_its_lower_bound() {
    for (swept, status, words) in [
        (swept(73, 73), Status::Admitted, "proves that it clears"),
        (swept(72, 72), Status::BelowMinScore, "about 1 more row."),
        (swept(5, 5), Status::InsufficientSamples, "about 68 more rows"),
        (swept(90, 100), Status::BelowMinScore, "is below min_pass_rate 0.95"),
        (Swept { lost: 5, ..swept(95, 95) }, Status::Admitted, "proves"),
        (Swept { lost: 6, ..swept(94, 94) }, Status::BelowMinScore, "6 rows with no answer"),
        (Swept { unknown_field: Some("totl".into()), ..swept(99, 99) }, Status::InsufficientSamples, "`totl`"),
    ] {
        let standing = after(0.95, [swept]).standing(START);
        assert_eq!((standing.status, standing.basis), (status, Some(Basis::Sweep)), "{}", standing.reason);
        assert!(standing.reason.contains(words), "{}", standing.reason);
    }
}

#[test]
fn only_a_conclusive_result_unseats_a_lane() {
    for (second, unseated) in [
        (swept(94, 100), true),
        (swept(96, 100), false),
        (screen(23, 25), false),
        (screen(20, 25), true),
        (Swept { lost: 100, ..swept(0, 0) }, false),
        (Swept { lost: 50, ..swept(50, 50) }, false),
    ] {
        let mut card = after(0.95, [swept(100, 100)]);
        let before = card.clone();
        let transition = publish(&mut card, START + HOUR, second);
        assert_eq!(matches!(transition, Some(Transition::Unseated { .. })), unseated);
        assert_eq!(card.standing(START + HOUR).admitted(), !unseated);
        assert_eq!(card == before, !unseated);
    }
}

#[test]
fn late_scores_and_old_answers_overturn_nothing() {
    let mut card = Scorecard::new(rules(0.9));
    publish(&mut card, START + HOUR, swept(100, 100));
    assert!(feed(&mut card, 100, START, sample(false)).is_empty());

    feed(&mut card, 100, START + HOUR * 2, sample(false));
    assert_eq!(publish(&mut card, START + HOUR * 3, swept(200, 200)), None, "some answers predate the alarm");
    let fresh = Swept { since: START + HOUR * 3, ..swept(200, 200) };
    assert!(matches!(publish(&mut card, START + HOUR * 3, fresh), Some(Transition::Admitted { .. })));
}

#[test]
fn repeating_a_sweep_from_reused_answers_neither_calms_the_alarm_nor_renews_the_evidence() {
    let mut card = after(0.9, [swept(100, 100)]);
    publish(&mut card, START + DAY * 29, swept(101, 101));
    assert_eq!(card.standing(START + DAY * 30).status, Status::Stale);

    let mut card = after(0.9, [swept(100, 100)]);
    feed(&mut card, 2, START + HOUR, sample(false));
    publish(&mut card, START, swept(100, 100));
    assert!(card.suspicious());
}

#[test]
fn live_agreement_is_held_to_the_bar_less_the_offset() {
    let rows = || [calibrated(900, 820, 950)];
    let mut card = after(0.87, rows());
    agree(&mut card, REFERENCE, 82, 5000);
    let standing = card.standing(START + HOUR);
    assert_eq!((standing.status, standing.basis), (Status::Admitted, Some(Basis::CorrectedAgreement)));
    assert!((standing.score.unwrap() - 0.9).abs() < 1e-9);

    let mut card = after(0.87, rows());
    agree(&mut card, "8888", 82, 5000);
    let standing = card.standing(START + HOUR);
    assert_eq!((standing.status, standing.basis), (Status::Drifted, Some(Basis::Agreement)));
}

#[test]
fn the_offset_has_limits() {
    let few_rows = Calibration { agreement: grades(80, 99), ..calibrated(900, 820, 950).calibration.unwrap() };
    for (sweeps, offset) in [
        (vec![calibrated(900, 700, 950)], Some(0.1)),
        (vec![calibrated(700, 950, 950)], Some(-0.25)),
        (vec![calibrated(900, 850, 550)], None),
        (vec![Swept { calibration: Some(few_rows), ..swept(90, 99) }], None),
        (vec![calibrated(900, 850, 950), calibrated(910, 890, 950)], Some(0.02)),
        (vec![calibrated(900, 850, 950), Swept { screen: true, ..calibrated(910, 890, 950) }], Some(0.05)),
    ] {
        let mut card = after(0.6, sweeps);
        agree(&mut card, REFERENCE, 100, 20);
        assert_eq!(card.standing(START + HOUR).offset.map(|it| (it * 100.0).round() / 100.0), offset);
    }
    let admission = publish(&mut Scorecard::new(rules(0.6)), START, calibrated(900, 850, 550)).unwrap();
    assert!(admission.reason().contains("The reference is itself below the bar"));
}

#[test]
fn the_frontier_is_the_undominated_lanes_cheapest_first() {
    let mut rng = fastrand::Rng::with_seed(1);
    for size in (0..12).cycle().take(500) {
        let lanes = Vec::from_iter((0..size).map(|_| (rng.i128(0..5), rng.u8(0..6).checked_sub(1))));
        let frontier =
            pareto_frontier(lanes.iter().map(|&(cost, score)| (Money::from_femto(cost), score.map(f64::from))));
        assert!(frontier.is_sorted_by_key(|&lane| lanes[lane].0));
        for (position, lane) in lanes.iter().enumerate() {
            let beaten = lanes.iter().any(|other| other != lane && other.0 <= lane.0 && other.1 >= lane.1);
            assert_eq!(frontier.contains(&position), lane.1.is_some() && !beaten, "{lanes:?}");
        }
    }
}
