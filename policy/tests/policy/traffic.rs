//! Which requests give evidence, and what a route concludes when too few do.

use super::*;

#[test]
fn sampling_keeps_its_rate_from_any_count_and_on_any_stride() {
    let (low, high) = (Rate::new(0.05).unwrap(), Rate::new(0.5).unwrap());
    for start in [0, 1 << 53, u64::MAX - 1_000_000] {
        for stride in [1, 2, 10, 20, 64] {
            let requests = || (0..10_000).map(|n| start + n * stride);
            assert!(requests().filter(|&k| sampled(k, low)).count().abs_diff(500) <= 10, "{start} {stride}");
            assert!(
                requests()
                    .all(|k| sampled(k, Rate::ONE) && !sampled(k, Rate::ZERO) && sampled(k, low) <= sampled(k, high))
            );
        }
    }
}

#[test]
fn mirrored_requests_fall_on_both_sides_of_max_share() {
    let (rate, share) = (Rate::new(0.05).unwrap(), Rate::new(0.3).unwrap());
    assert!((0..100_000).filter(|&k| within_share(k, share)).count().abs_diff(30_000) <= 10);
    assert!((0..100_000).filter(|&k| within_share(k, share) && sampled(k, rate)).count().abs_diff(1500) <= 30);
}

#[test]
fn repeats_and_continuations_are_skipped_for_ten_minutes() {
    let question = |body, conversation, prefixes: &[u64]| Question { body, conversation, prefixes: prefixes.to_vec() };
    let mut questions = Questions::default();
    questions.remember(&question(1, Some(7), &[10, 11, 12]), START);
    for (why, asked, new) in [
        ("same body", question(1, None, &[]), false),
        ("same conversation", question(2, Some(7), &[20]), false),
        ("continues it", question(2, None, &[10, 11, 12, 13, 14]), false),
        ("shares its examples", question(2, Some(8), &[10, 11, 22]), true),
        ("same messages, other tools", question(2, None, &[10, 11, 12]), true),
        ("equal hashes of different things", question(7, Some(12), &[1, 2]), true),
    ] {
        assert_eq!(questions.is_new(&asked, START + Duration::from_secs(599)), new, "{why}");
        assert!(questions.is_new(&asked, START + Duration::from_secs(600)), "{why}");
    }
}

#[test]
fn a_flood_of_questions_pushes_out_only_the_oldest() {
    let question = |n| Question { body: n, conversation: Some(n), prefixes: vec![n] };
    let mut questions = Questions::default();
    for n in 0..38_001 {
        questions.remember(&question(n), START);
    }
    assert!(questions.is_new(&question(0), START));
    assert!((19_000..38_001).all(|n| !questions.is_new(&question(n), START)));
}

#[test]
fn admission_waits_until_the_traffic_is_known_to_be_gradeable() {
    let mut blindness = Blindness::default();
    for _ in 0..20 {
        assert!(blindness.blind());
        assert_eq!(blindness.answered(true), None);
    }
    assert!(!blindness.blind());
}

#[test]
fn blindness_is_over_a_tenth_ungradeable_and_is_reported_once_a_spell() {
    let mut blindness = Blindness::default();
    for (one_in, blind, reports) in
        [(10, false, 0), (8, true, 1), (10, false, 0), (8, true, 0), (999, false, 0), (2, true, 1)]
    {
        let reported = (1..=400).filter_map(|n| blindness.answered(n % one_in != 0)).count();
        assert_eq!((blindness.blind(), reported), (blind, reports), "one in {one_in}");
    }
}

#[test]
fn the_first_few_ungradeable_answers_are_not_reported() {
    let mut blindness = Blindness::default();
    let (answers, reason) = (1..50).find_map(|n| Some((n, blindness.answered(false)?))).unwrap();
    assert_eq!(answers, 10);
    assert!(reason.starts_with("10 of the reference's last 10 answers"));
}

#[test]
fn an_hour_of_sampling_with_no_score_is_reported_once() {
    let mut blindness = Blindness::default();
    for start in [START, START + DAY] {
        let reports: Vec<u32> =
            (0..180).filter(|&minute| blindness.sampled(start + HOUR / 60 * minute).is_some()).collect();
        assert_eq!(reports, [60]);
        blindness.scored();
    }
    assert_eq!([0, 1].map(|day| blindness.sampled(START + DAY * (2 + day))), [None, None]);
}

#[test]
fn the_reference_gets_fifty_turns_a_week_and_its_disagreement_is_explained() {
    let mut agreement = SelfAgreement::default();
    for turn in 0..50 {
        assert!(agreement.wants_more(START));
        assert_eq!(agreement.verdict(rules(0.95).bar).is_some(), turn >= 20);
        agreement.took_turn(START);
        agreement.record(Grade::new(1.0, turn % 5 != 0));
    }
    assert_eq!([6, 7].map(|days| agreement.wants_more(START + DAY * days)), [false, true]);
    assert_eq!([Metric::PassRate, Metric::Score].map(|metric| agreement.mean(metric)), [Some(0.8), Some(1.0)]);
    assert!(agreement.verdict(rules(0.95).bar).unwrap().contains("0.800"));
    assert_eq!(agreement.verdict(rules(0.7).bar), None);
}

#[test]
fn a_batch_sample_is_exact_and_has_one_row_from_each_stretch() {
    for (rows, count) in [(0, 0), (1, 1), (7, 7), (100, 5), (1001, 50), (1_000_000, 500), (u32::MAX, 3)] {
        let sample: Vec<u64> = lanekeeper_policy::sample_rows(rows, count).map(u64::from).collect();
        assert_eq!(sample.len(), count as usize);
        let edge = |stretch: u64| stretch * u64::from(rows) / u64::from(count);
        assert!(
            (0..).zip(&sample).all(|(stretch, row)| (edge(stretch)..edge(stretch + 1)).contains(row)),
            "{sample:?}"
        );
    }
    assert_eq!(lanekeeper_policy::sample_rows(3, 9).count(), 3);
}

#[test]
fn a_batch_sample_does_not_lock_onto_rows_that_repeat_with_its_stride() {
    let mut seen = [0; 10];
    lanekeeper_policy::sample_rows(10_000, 1000).for_each(|row| seen[row as usize % 10] += 1);
    assert!(seen.iter().all(|count| (95..=105).contains(count)), "{seen:?}");
}
