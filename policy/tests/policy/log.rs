use super::*;

/// A life with good and bad spells, late scores, long gaps, reported alarms and absurd usage.
fn life(rng: &mut fastrand::Rng) -> Vec<Entry> {
    let (mut now, mut quality) = (START, 1.0);
    let entry = |id| {
        if rng.u32(..200) == 0 {
            quality = [0.3, 0.9, 1.0][rng.usize(..3)];
        }
        now = now + if rng.u32(..1000) == 0 { DAY * 31 } else { Duration::from_millis(rng.u64(..500)) };
        let passed = rng.f64() < quality;
        let sample = Sample {
            grade: Grade::new(if passed { 1.0 - rng.f64() / 50.0 } else { rng.f64() }, passed),
            usage: Usage::from([(); 9].map(|()| rng.u64(..) >> rng.u32(..64))).into(),
            latency_ms: rng.u32(..),
            reference: rng.bool().then_some(ReferenceId::of("1111")),
            reference_usage: rng.bool().then(|| Usage::from([rng.u64(..999); 9]).into()),
            blind: rng.u32(..20) == 0,
        };
        let evidence = if rng.u32(..700) == 0 { Evidence::Alarm } else { Evidence::Live(sample) };
        Entry { id, at: Timestamp::from_millis(now.millis() - rng.u64(..2000)), evidence }
    };
    (0..1000).map(entry).collect()
}

fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn log_of(passes: impl Iterator<Item = bool>) -> Log {
    let mut log = Log::default();
    for (passed, id) in passes.zip(0..) {
        log.push(Entry { id, ..live(START + Duration::from_secs(id), sample(passed)) });
    }
    log
}

#[test]
fn repeats_trims_and_restarts_never_change_the_fold() {
    for seed in 0..16 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let threshold = [0.0, 1e-320, 0.5, 0.8, 0.95, 1.0 - f64::EPSILON, 0.9, 0.7][seed as usize / 2];
        let rules = Rules::new(Bar::new([Metric::Score, Metric::PassRate][seed as usize % 2], threshold).unwrap());
        let (mut card, mut log) = (Scorecard::new(rules), Log::default());
        for entry in life(rng) {
            card.push(&entry);
            assert!(log.push(stored(&entry)) && !log.push(entry));
            if rng.u32(..100) == 0 {
                log.trim(rng.usize(..200), Some(rules));
                let mut restarted = Log::from_checkpoint(log.checkpoint().map(stored));
                assert!(log.iter().all(|entry| restarted.push(entry.clone())));
                log = restarted;
                assert_eq!(log.fold(rules), card, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_lane_starts_serving_only_by_a_proven_admission_and_stops_only_by_drift_or_age() {
    let mut changes = 0;
    for seed in 0..16 {
        let mut card = Scorecard::new(rules(0.8));
        for entry in life(&mut fastrand::Rng::with_seed(seed)) {
            let before = card.standing(entry.at).admitted();
            let transition = card.push(&entry);
            let after = card.standing(entry.at);
            assert_eq!(transition.is_some(), before != after.admitted(), "seed {seed}");
            if let Some(Transition::Admitted { .. }) = transition {
                assert!(after.sample_size >= 20 && after.score_lower_bound >= Some(0.8), "seed {seed}");
            }
            changes += usize::from(transition.is_some());
        }
    }
    assert!(changes > 30, "{changes}");
}

#[test]
fn other_rules_fold_only_the_entries_still_held() {
    let mut log = log_of((0..100).map(|_| true));
    log.trim(60, Some(rules(0.95)));
    log.trim(10, None);
    assert_eq!((log.len(), log.contains(69), log.contains(70)), (30, false, true));
    assert_eq!([0.95, 0.9].map(|bar| log.fold(rules(bar)).standing(START).sample_size), [100, 30]);
}

#[test]
fn history_is_bounded_and_keeps_a_brief_block() {
    let log = log_of((0..1000).map(|position| !(510..515).contains(&position)));
    let statuses: Vec<_> = log.history(rules(0.95), 5).iter().map(|point| point.status.as_str()).collect();
    assert_eq!(statuses, ["admitted", "admitted", "drifted", "admitted", "admitted"]);
    for max_points in [1, 7, 999, 5000] {
        let points = log.history(rules(0.95), max_points);
        assert!(points.len() <= max_points);
        assert_eq!(points.last().unwrap().at, START + Duration::from_secs(999));
    }
    assert!(log.history(rules(0.95), 0).is_empty() && Log::default().history(rules(0.95), 5).is_empty());
}

#[test]
fn an_entry_stays_small_and_keeps_its_stored_form() {
    assert!(size_of::<Entry>() <= 128);
    let json = r#"{"i":0,"t":1000000,"e":{"live":{"g":{"score":1.0,"passed":true},"u":[100,0,10,0,0,0],"l":50}}}"#;
    assert_eq!(serde_json::to_string(&live(START, sample(true))).unwrap(), json);
}
