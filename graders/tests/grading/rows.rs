//! Expectations that a dataset's row spells out.

use lanekeeper_graders::{Assertions, Cause, Embeddings, Eval, Expectation, Ungradeable};
use serde_json::{Value, json};

use crate::{calls, eval, eval_of, text};

fn outcome(eval: &Eval, expectation: &Expectation, answer: &str) -> (f64, bool) {
    let grade = eval.grade(&text(answer), Some(expectation)).unwrap().grade;
    (grade.score, grade.passed)
}

fn assertions(graders: Value) -> Assertions {
    Assertions::new(serde_json::from_value(graders).unwrap()).unwrap()
}

#[test]
fn any_acceptable_answer_will_do() {
    let eval = eval_of(json!({"kind": "normalized_match"}));
    let expectation = eval.expect_any(&[text("Season 11"), text("11")]).unwrap();
    for (answer, passed) in [("season 11", true), ("11", true), ("12", false), ("", false)] {
        assert_eq!(outcome(&eval, &expectation, answer), (f64::from(passed), passed), "{answer:?}");
    }
}

#[test]
fn fields_are_not_mixed_from_two_acceptable_answers() {
    let field = |path| json!({"kind": "exact_match", "field_path": path});
    let eval = eval(json!({"graders": [field("a"), field("b")]}));
    let expectation = eval.expect_any(&[text(r#"{"a":1,"b":1}"#), text(r#"{"a":2,"b":2}"#)]).unwrap();
    assert_eq!(outcome(&eval, &expectation, r#"{"a":1,"b":2}"#), (0.5, false));
}

#[test]
fn extract_is_not_applied_to_a_written_answer() {
    let eval = eval_of(json!({"kind": "exact_match", "extract": r"boxed\{(.*?)\}"}));
    assert_eq!(outcome(&eval, &eval.expect_any(&[text("3")]).unwrap(), r"so \boxed{3}"), (1.0, true));
}

#[test]
fn a_written_answer_need_not_fit_the_schema_but_the_lanes_must() {
    let graders = json!([{"kind": "json_schema"}, {"kind": "exact_match", "field_path": "a"}]);
    let eval = eval(json!({"output_schema": {"required": ["a", "b"]}, "graders": graders}));
    let expectation = eval.expect_any(&[text(r#"{"a":1}"#)]).unwrap();
    assert_eq!(outcome(&eval, &expectation, r#"{"a":1,"b":0}"#), (1.0, true));
    assert_eq!(outcome(&eval, &expectation, r#"{"a":1}"#), (0.5, false));
}

#[test]
fn a_written_tool_call_is_expected_as_one() {
    let eval = eval_of(json!({"kind": "tool_call"}));
    let expectation = eval.expect_any(&[calls(&[("f", r#"{"x":1}"#)])]).unwrap();
    assert!(eval.grade(&calls(&[("f", r#"{"x": 1.0}"#)]), Some(&expectation)).unwrap().grade.passed);
    assert_eq!(outcome(&eval, &expectation, "f(1)"), (0.0, false));
}

#[test]
fn a_rows_own_graders_join_the_evals() {
    let eval = eval_of(json!({"kind": "contains"}));
    let own = assertions(json!([{"kind": "regex", "pattern": "!$", "weight": 3}]));
    let both = eval.expect_any(&[text("Paris")]).unwrap().with(Some(own.clone()));
    assert_eq!(outcome(&eval, &both, "Paris!"), (1.0, true));
    assert_eq!(outcome(&eval, &both, "Paris"), (0.25, false));
    let parts = eval.assess(&text("Rome!"), Some(&both), &(), &[]).unwrap().parts;
    assert_eq!(
        Vec::from_iter(parts.iter().map(|(label, it)| (*label, it.score))),
        [("contains", 0.0), ("assertions", 1.0)]
    );
    assert_eq!(outcome(&eval, &eval.expect_only(own), "Rome!"), (1.0, true));
}

#[test]
fn a_rows_own_grader_must_say_what_it_looks_for() {
    let graders = serde_json::from_value(json!([{"kind": "exact_match"}])).unwrap();
    assert_eq!(Assertions::new(graders).unwrap_err().cause, Cause::NeedsExpectation);
}

struct Compass;

impl Embeddings for Compass {
    fn vector(&self, _: Option<&str>, text: &str) -> Option<&[f32]> {
        Some(match text {
            "north" => &[0.0, 2.0],
            "mostly north" => &[3.0, 4.0],
            "south" => &[0.0, -1.0],
            "nowhere" => &[0.0, 0.0],
            "up" => &[0.0, 1.0, 1.0],
            _ => return None,
        })
    }
}

#[test]
fn similarity_is_the_cosine_and_a_bad_vector_is_no_score() {
    let eval = eval_of(json!({"kind": "embedding_similarity", "min_similarity": 0.9}));
    let expectation = eval.expect(&text("north")).unwrap();
    let failed = Err(Ungradeable::EmbeddingFailed);
    for (answer, expected) in [
        ("north", Ok((1.0, true))),
        ("mostly north", Ok((0.8, false))),
        ("south", Ok((0.0, false))),
        (" ", Ok((0.0, false))),
        ("nowhere", failed),
        ("up", failed),
        ("unknown", failed),
    ] {
        let grade = eval.assess(&text(answer), Some(&expectation), &Compass, &[]).map(|it| it.graded.grade);
        assert_eq!(grade.map(|it| (it.score, it.passed)), expected, "{answer:?}");
    }
}
