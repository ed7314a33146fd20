//! Laws that hold for any input, checked on seeded random ones.

use proptest::{
    collection::{btree_map, btree_set, vec},
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::{calls, eval, eval_of, grade, passes, passes_unaided, text, try_eval};

pub(crate) fn for_all<S: Strategy>(strategy: S, law: impl Fn(S::Value)) {
    let config = Config { cases: 500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let holds = |value| {
        law(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, holds).unwrap();
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[ab]", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn any_answer() -> impl Strategy<Value = String> {
    prop_oneof![".{0,12}", r#"(```|[-−$%*.,eE0-9²\[\]{}":a ]){0,10}"#, any_json().prop_map(|it| it.to_string())]
}

#[test]
fn a_reference_passes_against_itself_and_any_answer_gets_a_score() {
    let kinds = ["exact_match", "normalized_match", "numeric_tolerance", "contains", "set_match", "tool_call"];
    let evals = Vec::from_iter(kinds.into_iter().flat_map(|kind| {
        [json!({"kind": kind}), json!({"kind": kind, "field_path": "a"}), json!({"kind": kind, "extract": r"(\S*)"})]
            .map(eval_of)
    }));
    for_all((any_answer(), any_answer()), |(reference, answer)| {
        let turns = [(text(&reference), text(&answer)), (calls(&[("f", &reference)]), calls(&[("f", &answer)]))];
        for (eval, (reference, answer)) in evals.iter().flat_map(|eval| turns.iter().map(move |turn| (eval, turn))) {
            let Ok(expectation) = eval.expect(reference) else { continue };
            assert!(eval.grade(reference, Some(&expectation)).unwrap().grade.passed);
            let grade = eval.grade(answer, Some(&expectation)).unwrap().grade;
            assert_eq!(grade.passed, grade.score == 1.0);
        }
    });
}

#[test]
fn json_is_what_serde_json_accepts() {
    let eval = eval(json!({"output_schema": true, "graders": [{"kind": "json_schema"}]}));
    for_all((any_json(), any::<prop::sample::Index>(), r#"[\[\]{},:"0.+ -]?"#), |(json, at, damage)| {
        let mut written = json.to_string();
        written.insert_str(written.floor_char_boundary(at.index(written.len() + 1)), &damage);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&written).is_ok();
        assert_eq!(passes_unaided(&eval, &written), is_json, "{written}");
    });
}

#[test]
fn layout_never_changes_json() {
    let eval = eval_of(json!({"kind": "exact_match"}));
    for_all(vec(any_json(), 0..3).prop_map(Value::from), |json| {
        assert!(passes(&eval, &format!("{json}"), &format!("{json:#}")));
    });
}

#[test]
fn a_tolerance_in_cents_agrees_with_integer_arithmetic() {
    let money =
        |cents: i128| format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100);
    for_all((any::<i64>(), -6..=6_i128, 0..=5_u8), |(cents, off, allowed)| {
        let eval = eval_of(json!({"kind": "numeric_tolerance", "absolute_tolerance": f64::from(allowed) / 100.0}));
        let cents = i128::from(cents);
        assert_eq!(passes(&eval, &money(cents), &money(cents + off)), off.abs() <= allowed.into());
    });
}

#[test]
fn normalizing_never_makes_different_numbers_equal() {
    let eval = eval_of(json!({"kind": "normalized_match"}));
    let numbers = || r"-?1([ .]?1){0,2}";
    for_all((numbers(), numbers()), |(left, right)| assert_eq!(passes(&eval, &left, &right), left == right));
}

#[test]
fn f1_is_the_harmonic_mean_of_precision_and_recall() {
    let eval = eval_of(json!({"kind": "set_match"}));
    for_all((btree_set(0..9_u8, 1..6), btree_set(0..9_u8, 1..6)), |(expected, answered)| {
        let shared = expected.intersection(&answered).count() as f64;
        let f1 = 2.0 / (answered.len() as f64 / shared + expected.len() as f64 / shared);
        let reversed = json!(Vec::from_iter(answered.iter().rev()));
        let graded = grade(&eval, &text(&json!(expected).to_string()), &text(&reversed.to_string())).unwrap();
        assert!((graded.grade.score - f1).abs() < 1e-12);
    });
}

#[test]
fn any_path_is_accepted_or_refused_by_name() {
    for_all(r#"[aé0.\[\]"$]{0,8}"#, |path| {
        match try_eval(json!({"graders": [{"kind": "exact_match", "field_path": path}]})) {
            Ok(eval) => assert_eq!(Vec::from_iter(eval.field_paths()), [&path]),
            Err(error) => assert_eq!(error.field, "field_path"),
        }
    });
}
