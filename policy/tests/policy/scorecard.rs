use super::*;

fn admitted() -> Scorecard {
    let mut card = Scorecard::new(rules(0.95));
    feed(&mut card, 500, START, sample(true));
    card
}

#[test]
fn values_out_of_range_are_refused_or_clamped() {
    for value in [-0.1, 1.5, f64::NAN, f64::INFINITY] {
        assert!(Bar::new(Metric::Score, value).unwrap_err().to_string().starts_with("min_score must be"));
        assert_eq!(Rate::new(value), None);
    }
    assert_eq!(Bar::new(Metric::Score, 1.0), Err(BarError::Perfect(Metric::Score)));
    assert!(serde_json::from_str::<Bar>(r#"["score",1.0]"#).is_err());
    assert_eq!([f64::NAN, -1.0, 0.5, 2.0].map(|score| Grade::new(score, true).score), [0.0, 0.0, 0.5, 1.0]);
}

#[test]
fn a_perfect_lane_needs_73_samples_for_wilson_and_88_live() {
    assert!(wilson(1.0, 72, Z_95).0 < 0.95 && wilson(1.0, 73, Z_95).0 >= 0.95);
    let mut card = Scorecard::new(rules(0.95));
    for (more, status, reason) in [
        (0, Status::NoScorecard, "never been measured"),
        (19, Status::InsufficientSamples, "19 samples, and min_sample_size is 20"),
        (1, Status::BelowMinScore, "about 68 more samples"),
        (67, Status::BelowMinScore, "about 1 more sample."),
        (1, Status::Admitted, "clears min_pass_rate 0.95: a pass rate of 1.000 over 88 samples"),
    ] {
        let transitions = feed(&mut card, more, START, sample(true));
        let standing = card.standing(START);
        assert_eq!((standing.status, transitions.len()), (status, usize::from(status == Status::Admitted)));
        assert_eq!(standing.promising, status == Status::BelowMinScore);
        assert!(standing.reason.contains(reason), "{}", standing.reason);
        assert_eq!(serde_json::to_value(status).unwrap(), status.as_str());
    }
}

#[test]
fn a_bar_reads_its_own_metric() {
    let near_miss = Sample { grade: Grade::new(0.9, false), ..sample(true) };
    for (metric, admitted) in [(Metric::Score, true), (Metric::PassRate, false)] {
        let mut card = Scorecard::new(Rules::new(Bar::new(metric, 0.7).unwrap()));
        feed(&mut card, 100, START, near_miss);
        assert_eq!(card.standing(START).admitted(), admitted);
    }
}

#[test]
fn a_bar_of_zero_still_needs_the_minimum_sample() {
    let transitions = feed(&mut Scorecard::new(rules(0.0)), 1000, START, sample(false));
    assert!(matches!(transitions[..], [(20, Transition::Admitted { .. })]), "{transitions:?}");
}

#[test]
fn a_drop_is_suspected_then_blocked_and_explained_until_the_lane_recovers() {
    let mut card = admitted();
    assert!(feed(&mut card, 1, START, sample(false)).is_empty());
    assert!(card.standing(START).suspicious && card.standing(START).admitted());

    let transitions = feed(&mut card, 4, START, sample(false));
    assert!(matches!(transitions[..], [(4, Transition::Drifted { .. })]), "{transitions:?}");
    assert!(transitions[0].1.reason().contains("a pass rate of 0.000 over 5 samples"));

    for (more, score, sample_size) in [(19, 0.0, 5), (1, 1.0, 20)] {
        feed(&mut card, more, START, sample(true));
        let standing = card.standing(START);
        assert_eq!(
            (standing.status, standing.score, standing.sample_size),
            (Status::Drifted, Some(score), sample_size)
        );
    }
    assert!(matches!(feed(&mut card, 100, START, sample(true))[..], [(68, Transition::Admitted { .. })]));
    assert_eq!(card.standing(START).skip_level, 0);
}

#[test]
fn a_poor_lane_is_reported_as_poor_and_its_past_does_not_hold_it_back() {
    let mut card = Scorecard::new(rules(0.95));
    assert!(feed(&mut card, 200, START, sample(false)).is_empty());
    let standing = card.standing(START);
    assert_eq!((standing.status, standing.score, standing.sample_size), (Status::BelowMinScore, Some(0.0), 200));
    assert_eq!([0, 1, 4, 5, 300].map(|hours| card.standing(START + HOUR * hours).skip_level), [5, 4, 1, 0, 0]);
    assert!(matches!(feed(&mut card, 100, START, sample(true))[..], [(88, _)]));
}

#[test]
fn late_scores_cannot_overturn_an_alarm() {
    let mut card = admitted();
    feed(&mut card, 5, START + HOUR, sample(false));
    let blocked = card.clone();
    feed(&mut card, 500, START, sample(true));
    assert_eq!(card, blocked);
}

#[test]
fn a_reported_alarm_counts_only_if_it_is_later_than_the_last() {
    let alarm = |at| Entry { id: 0, at, evidence: Evidence::Alarm };
    let mut card = admitted();
    assert!(matches!(card.push(&alarm(START + HOUR)), Some(Transition::Drifted { .. })));
    assert_eq!(card.standing(START + HOUR).score, None);
    feed(&mut card, 100, START + HOUR * 2, sample(true));
    for (hours, drifts) in [(0, false), (1, false), (3, true)] {
        assert_eq!(card.push(&alarm(START + HOUR * hours)).is_some(), drifts);
    }
}

#[test]
fn evidence_goes_stale_at_max_age_and_a_new_score_does_not_revive_it() {
    let (mut card, expiry) = (admitted(), START + DAY * 30);
    assert!(card.standing(Timestamp::from_millis(expiry.millis() - 1)).admitted());
    let stale = card.standing(expiry);
    assert_eq!((stale.status, stale.score, stale.stale_at), (Status::Stale, None, Some(expiry)));
    assert!(stale.reason.contains("30 days"));

    feed(&mut card, 1, expiry, sample(true));
    feed(&mut card, 100, START, sample(true));
    let standing = card.standing(expiry);
    assert_eq!((standing.status, standing.sample_size), (Status::InsufficientSamples, 1));
}

#[test]
fn blind_scores_never_admit_but_can_block() {
    let blind = |passed| Sample { blind: true, ..sample(passed) };
    let mut card = Scorecard::new(rules(0.95));
    assert!(feed(&mut card, 500, START, blind(true)).is_empty());
    let standing = card.standing(START);
    assert_eq!((standing.status, standing.promising), (Status::InsufficientSamples, false));
    assert_eq!(feed(&mut card, 1, START, sample(true)).len(), 1);
    assert!(matches!(feed(&mut card, 5, START, blind(false))[..], [(5, Transition::Drifted { .. })]));
}

#[test]
fn latency_and_tokens_follow_recent_samples() {
    let mut card = Scorecard::new(rules(0.95));
    let (usage, reference_usage) =
        (Usage::from([200, 50, 0, 30, 0, 0, 0, 0, 0]).into(), Some(Usage::from([200, 0, 0, 90, 0, 0, 0, 0, 0]).into()));
    feed(&mut card, 100, START, Sample { latency_ms: 900, usage, reference_usage, ..sample(true) });
    for (more, p95) in [(94, 900), (1, 50)] {
        feed(&mut card, more, START, Sample { usage: Usage::default().into(), ..sample(true) });
        assert_eq!(card.standing(START).p95_latency, Some(Duration::from_millis(p95)));
    }
    let standing = card.standing(START);
    assert_eq!(
        standing.profile,
        Some(Profile {
            input_tokens: 200.0,
            cached_share: 0.25,
            output_tokens: 30.0,
            samples: 100,
            ..Profile::default()
        })
    );
    assert_eq!(standing.reference_profile.unwrap().output_tokens, 90.0);
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_wilson_bounds_match_statsmodels() {
    let folder = std::env::var("LANEKEEPER_DATA").expect("LANEKEEPER_DATA is set");
    let vectors = std::fs::read_to_string(format!("{folder}/vectors/wilson.jsonl")).unwrap();
    assert_eq!(vectors.lines().count(), 204);
    for line in vectors.lines() {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let [successes, trials, confidence, low, high] =
            ["successes", "trials", "confidence", "low", "high"].map(|field| row[field].as_f64().unwrap());
        let quantiles = [(0.8, 1.2815516), (0.9, 1.6448536), (0.95, Z_95), (0.99, 2.5758293)];
        let (_, z) = quantiles.into_iter().find(|(level, _)| *level == confidence).expect(line);
        let bounds = wilson(successes / trials, trials as u64, z);
        assert!((bounds.0 - low).abs() < 1e-7 && (bounds.1 - high).abs() < 1e-7, "{line}: {bounds:?}");
    }
}
