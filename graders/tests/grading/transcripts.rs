//! `wer` and `cer`.

use lanekeeper_graders::Ungradeable;
use policy::Grade;
use serde_json::{Value, json};

use crate::{eval_of, text};

fn grade(kind: &str, max_error_rate: f64, expected: &str, answer: &str) -> Grade {
    let eval = eval_of(json!({"kind": kind, "max_error_rate": max_error_rate}));
    eval.grade(&text(answer), Some(&eval.expect_any(&[text(expected)]).unwrap())).unwrap().grade
}

#[test]
fn the_score_is_one_less_the_error_rate() {
    for (kind, expected, answer, score, passed) in [
        ("wer", "send it by Friday", " send  it by Friday\n", 1.0, true),
        ("wer", "send it by Friday", "send it by friday", 0.75, true),
        ("wer", "send it by Friday", "send Friday", 0.5, false),
        ("wer", "no", "no no no no", 0.0, false),
        ("wer", "", "", 1.0, true),
        ("wer", "", "thanks for watching", 0.0, false),
        ("cer", "über", "uber", 0.75, true),
        ("cer", "über", "", 0.0, false),
    ] {
        assert_eq!(grade(kind, 0.25, expected, answer), Grade { score, passed }, "{kind} of {answer:?}");
    }
}

#[test]
fn length_is_bounded_on_both_sides() {
    assert_eq!(grade("cer", 0.5, "aa", &"ab".repeat(1 << 20)), Grade::ZERO);
    let too_long = eval_of(json!({"kind": "cer"})).expect(&text(&"a".repeat(100_001)));
    assert_eq!(too_long.unwrap_err(), Ungradeable::ReferenceTooLong);
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_error_rates_match_jiwer() {
    let vectors =
        std::fs::read_to_string(std::env::var("LANEKEEPER_DATA").unwrap() + "/vectors/wer-cer.jsonl").unwrap();
    assert_eq!(vectors.lines().count(), 118);
    for line in vectors.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let [expected, answer] = ["reference", "hypothesis"].map(|side| vector[side].as_str().unwrap());
        for kind in ["wer", "cer"] {
            let score = (1.0 - vector[kind].as_f64().unwrap()).max(0.0);
            assert!((grade(kind, 0.0, expected, answer).score - score).abs() < 1e-12, "{kind} of {line}");
        }
    }
}
