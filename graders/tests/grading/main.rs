//! The crate through its public API, in one binary so that it links once.

#![cfg(test)]

mod judges;
mod kinds;
mod limits;
mod properties;
mod replay;
mod rows;
mod settings;
mod transcripts;
mod turns;

use lanekeeper_graders::{Eval, EvalError, Graded, Ungradeable};
use serde_json::{Value, json};
use wire::{Answer, ToolCall};

fn try_eval(spec: Value) -> Result<Eval, EvalError> {
    Eval::new(serde_json::from_value(spec).unwrap())
}

fn eval(spec: Value) -> Eval {
    try_eval(spec).unwrap()
}

fn eval_of(grader: Value) -> Eval {
    eval(json!({ "graders": [grader] }))
}

fn text(text: &str) -> Answer {
    Answer { text: text.to_owned(), ..Answer::default() }
}

fn calls(calls: &[(&str, &str)]) -> Answer {
    let tool_calls = calls.iter().map(|&(name, arguments)| ToolCall { name: name.into(), arguments: arguments.into() });
    Answer { tool_calls: tool_calls.collect(), ..Answer::default() }
}

fn grade(eval: &Eval, reference: &Answer, answer: &Answer) -> Result<Graded, Ungradeable> {
    eval.grade(answer, Some(&eval.expect(reference)?))
}

fn passes(eval: &Eval, reference: &str, answer: &str) -> bool {
    grade(eval, &text(reference), &text(answer)).unwrap().grade.passed
}

fn passes_unaided(eval: &Eval, answer: &str) -> bool {
    eval.grade(&text(answer), None).unwrap().grade.passed
}

/// Each case is the reference's text, the lane's, and whether the lane passes.
#[track_caller]
fn check(grader: Value, cases: &[(&str, &str, bool)]) {
    let eval = eval_of(grader);
    for &(reference, answer, passed) in cases {
        let grade = grade(&eval, &text(reference), &text(answer)).map(|it| (it.grade.score, it.grade.passed));
        assert_eq!(grade, Ok((f64::from(passed), passed)), "{answer:?} against {reference:?}");
    }
}
