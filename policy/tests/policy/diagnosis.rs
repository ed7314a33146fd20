//! Telling what set off an alarm, and what an acquittal does to a scorecard.

use super::sweeps::{grades, publish, swept};
use super::*;

/// Each side is how many of 200 rows it passes now, and did before.
fn diagnosed(lane: (u64, Option<u64>), reference: (u64, Option<u64>)) -> Diagnosis {
    let (own, other) = (swept(lane.0, 200), swept(reference.0, 200));
    let showing = |now, before: Option<u64>| Showing { now, before: before.map(|passed| grades(passed, 200)) };
    diagnose(showing(&own, lane.1), Some(showing(&other, reference.1)), rules(0.9)).unwrap()
}

#[test]
fn the_one_whose_results_fell_is_named() {
    for (lane, reference, culprit) in [
        ((150, None), (200, None), Culprit::Lane),
        ((175, Some(182)), (200, Some(200)), Culprit::Lane),
        ((186, Some(200)), (200, Some(200)), Culprit::Lane),
        ((100, Some(200)), (100, Some(200)), Culprit::Lane),
        ((200, None), (150, None), Culprit::Reference),
        ((200, Some(200)), (186, Some(200)), Culprit::Reference),
        ((200, None), (200, None), Culprit::Traffic),
        // Rows that were always hard, and a reference that is within chance of where it was.
        ((150, Some(152)), (160, Some(158)), Culprit::Traffic),
        ((200, Some(200)), (178, Some(182)), Culprit::Traffic),
        ((200, None), (178, None), Culprit::Traffic),
    ] {
        let diagnosis = diagnosed(lane, reference);
        assert_eq!(diagnosis.culprit, culprit, "{lane:?} {reference:?}: {}", diagnosis.reason);
        assert_eq!(diagnosis.evidence.is_some(), culprit == Culprit::Reference);
    }
}

#[test]
fn chance_alone_seldom_blames_the_reference() {
    let mut draws = (0..).map(scramble);
    let mut passes = |percent| draws.by_ref().take(200).filter(|draw| draw % 100 < percent).count() as u64;
    let mut run = || diagnosed((passes(98), Some(passes(98))), (passes(91), Some(passes(91)))).culprit;
    let blamed = (0..2000).filter(|_| run() == Culprit::Reference).count();
    assert!(blamed < 80, "{blamed} of 2000");
}

#[test]
fn too_few_scores_give_no_diagnosis() {
    let (good, few, lossy) = (swept(200, 200), swept(5, 5), Swept { lost: 50, ..swept(150, 150) });
    let of = |now| Showing { now, before: None };
    assert!(diagnose(of(&few), Some(of(&good)), rules(0.9)).unwrap_err().contains("min_sample_size"));
    assert!(diagnose(of(&good), Some(of(&lossy)), rules(0.9)).unwrap_err().contains("reference got no score on 50"));
}

#[test]
fn an_acquitted_lane_returns_despite_later_alarms_and_is_watched_again_after_an_hour() {
    let (mut card, minute) = (Scorecard::new(rules(0.9)), Duration::from_secs(60));
    publish(&mut card, START, swept(200, 200));
    assert_eq!(feed(&mut card, 20, START + minute, sample(false)).len(), 1);
    let evidence = Swept { since: START + minute * 2, ..diagnosed((200, None), (0, None)).evidence.unwrap() };
    feed(&mut card, 20, START + minute * 3, sample(false));

    let plain = Swept { acquittal: None, ..evidence.clone() };
    assert_eq!(publish(&mut card.clone(), START + minute * 4, plain), None);
    assert!(matches!(publish(&mut card, START + minute * 4, evidence), Some(Transition::Admitted { .. })));
    assert!(feed(&mut card, 100, START + HOUR, sample(false)).is_empty());
    assert!(card.standing(START + HOUR).reason.contains("set aside"));
    assert_eq!(feed(&mut card, 20, START + HOUR + minute * 4, sample(false)).len(), 1);
}
