//! Which graders apply, how they combine, and when there is no score.

use lanekeeper_graders::{Eval, Ungradeable};
use policy::Grade;
use serde_json::json;
use wire::{Answer, Ending};

use crate::{calls, eval, eval_of, grade, text};

const INVOICE: &str = r#"{"vendor":"Acme","total":20}"#;

fn invoice(lenient_json: bool) -> Eval {
    eval(json!({
        "output_schema": {"type": "object", "required": ["vendor"]},
        "lenient_json": lenient_json,
        "graders": [
            {"kind": "json_schema"},
            {"kind": "normalized_match", "field_path": "vendor"},
            {"kind": "numeric_tolerance", "field_path": "total", "weight": 2},
            {"kind": "tool_call", "weight": 9},
        ],
    }))
}

fn ended(ending: Ending, said: &str) -> Answer {
    Answer { ending, ..text(said) }
}

fn fenced(json: &str) -> String {
    format!("```json\n{json}\n```")
}

#[test]
fn the_score_is_the_weighted_mean_of_the_graders_that_apply() {
    let eval = invoice(false);
    let call = || calls(&[("pay", "{}")]);
    let saying = |said: &str| Answer { text: said.into(), ..call() };
    for (reference, answer, score) in [
        (text(INVOICE), text(r#"{"total":"$20.00","vendor":"ACME"}"#), 1.0),
        (text(INVOICE), text(r#"{"vendor":"Other","total":20}"#), 0.75),
        (text(INVOICE), text(r#"{"vendor":"Acme"}"#), 0.5),
        (text(r#"{"vendor":"Acme"}"#), text(INVOICE), 1.0),
        (text(r#"{"vendor":"Other"}"#), text(INVOICE), 0.5),
        (text(INVOICE), text(""), 0.0),
        (text(INVOICE), ended(Ending::Refused, INVOICE), 0.0),
        (text(INVOICE), ended(Ending::CutOff, r#"{"vendor":"Ac"#), 0.0),
        (text(INVOICE), ended(Ending::CutOff, INVOICE), 1.0),
        (text(INVOICE), saying(INVOICE), 0.0),
        (call(), text(INVOICE), 0.0),
        (saying("Paying now."), saying("One moment."), 1.0),
    ] {
        let graded = grade(&eval, &reference, &answer).unwrap();
        assert_eq!(graded.grade, Grade::new(score, score == 1.0), "{answer:?} against {reference:?}");
    }
}

#[test]
fn a_reference_that_cannot_be_trusted_gives_no_score() {
    let invoice = invoice(false);
    let with_easy = |grader| eval(json!({"graders": [{"kind": "regex", "pattern": "."}, grader]}));
    let field = with_easy(json!({"kind": "exact_match", "field_path": "a"}));
    let number = with_easy(json!({"kind": "numeric_tolerance", "extract": "A: (.+)"}));
    let set = with_easy(json!({"kind": "set_match"}));
    for (eval, reference, reason) in [
        (&invoice, ended(Ending::CutOff, INVOICE), "reference_cut_off"),
        (&invoice, ended(Ending::Refused, "No."), "reference_refused"),
        (&invoice, text(" \n"), "reference_empty"),
        (&invoice, text("Acme, 20"), "reference_not_json"),
        (&invoice, calls(&[("pay", "{")]), "reference_not_json"),
        (&invoice, text(&fenced(INVOICE)), "reference_fenced_json"),
        (&invoice, text(r#"{"total":20}"#), "reference_breaks_schema"),
        (&field, text("prose"), "reference_not_json"),
        (&field, text(&fenced(r#"{"a":1}"#)), "reference_fenced_json"),
        (&field, calls(&[("pay", "{}")]), "no_grader_applies"),
        (&number, text("18"), "reference_no_extract_match"),
        (&number, text("A: many"), "reference_wrong_type"),
        (&set, text("{}"), "reference_wrong_type"),
        (&eval_of(json!({"kind": "exact_match", "field_path": "a"})), text("{}"), "no_grader_applies"),
        (&eval_of(json!({"kind": "tool_call"})), text("Hello."), "no_grader_applies"),
    ] {
        assert_eq!(eval.expect(&reference).err().map(Ungradeable::as_str), Some(reason), "{reference:?}");
    }
}

#[test]
fn fenced_json_fails_and_is_flagged_unless_the_eval_is_lenient() {
    let (strict, lenient) = (invoice(false), invoice(true));
    for (answer, lenient_score) in [
        (fenced(INVOICE), 1.0),
        (format!("Here it is:\r\n```JSON\r\n{INVOICE}\r\n```\r\nAnything else?"), 1.0),
        (format!("````{INVOICE}````"), 1.0),
        (fenced(r#"{"vendor":"Acme","note":"```"}"#), 0.5),
        (fenced("[]"), 0.0),
        (fenced("{"), 0.0),
        (fenced(INVOICE).repeat(2), 0.0),
        (format!("```json\n{INVOICE}"), 0.0),
        (format!("Here it is: {INVOICE}"), 0.0),
    ] {
        let graded = grade(&strict, &text(INVOICE), &text(&answer)).unwrap();
        assert_eq!((graded.grade, graded.fenced_json), (Grade::ZERO, lenient_score > 0.0), "{answer}");
        let graded = grade(&lenient, &text(&fenced(INVOICE)), &text(&answer)).unwrap();
        assert_eq!((graded.grade.score, graded.fenced_json), (lenient_score, false), "{answer}");
    }
}

#[test]
fn without_an_expectation_a_tool_call_has_no_score_and_a_refusal_fails() {
    let eval = eval_of(json!({"kind": "contains", "value": "secret", "negate": true}));
    assert_eq!(eval.grade(&calls(&[("pay", "{}")]), None), Err(Ungradeable::UngradedToolCall));
    assert_eq!(eval.grade(&ended(Ending::Refused, "I cannot help."), None).unwrap().grade, Grade::ZERO);
}

#[test]
fn an_expectation_serves_only_evals_with_its_fingerprint() {
    let graders =
        [json!({"kind": "exact_match", "field_path": "a"}), json!({"kind": "exact_match", "field_path": "b"})];
    let answer = text(r#"{"a":1,"b":2}"#);
    let expectation = eval(json!({"graders": graders})).expect(&answer).unwrap();
    let reordered = eval(json!({"graders": [graders[1], graders[0]]}));
    assert!(reordered.grade(&answer, Some(&expectation)).unwrap().grade.passed);
    assert_eq!(reordered.grade(&answer, None), Err(Ungradeable::NoExpectation));
    assert_eq!(invoice(false).grade(&answer, Some(&expectation)), Err(Ungradeable::NoExpectation));
}

#[test]
fn an_expectation_names_the_field_paths_it_has() {
    let eval = eval(json!({"graders": [
        {"kind": "exact_match", "field_path": "vendor"},
        {"kind": "regex", "pattern": "A", "field_path": "vendor"},
        {"kind": "regex", "pattern": "2", "field_path": "totl"},
        {"kind": "tool_call", "field_path": "amount"},
    ]}));
    assert_eq!(Vec::from_iter(eval.field_paths()), ["amount", "totl", "vendor"]);
    assert_eq!(Vec::from_iter(eval.expect(&text(INVOICE)).unwrap().field_paths()), ["vendor"]);
    assert_eq!(Vec::from_iter(eval.expect(&calls(&[("pay", r#"{"amount":1}"#)])).unwrap().field_paths()), ["amount"]);
    assert_eq!(eval_of(json!({"kind": "regex", "pattern": "A", "field_path": "vendor"})).field_paths().count(), 0);
}
