//! What users write: datasets, evals, configs, and the words in them.

use std::path::Path;

use config::catalogue::Tokens;
use datasets::{Import, Task};
use graders::{Case, Eval};
use policy::Money;
use wire::responses::{Seal, Token};
use wire::{Answer, ToolCall};

use crate::parts;

pub(crate) fn dataset(file: &[u8]) {
    let (Ok(imported), Ok(task)) = (Import::default().file(file), Task::new(None, None)) else { return };
    assert!(!imported.items.is_empty());
    for item in &imported.items {
        let _ = (task.request(item), task.image_request(item), task.case(item));
    }
}

/// The parts are an eval, the reference's answer and the lane's. Every score is from 0 to 1.
pub(crate) fn grading(input: &[u8]) {
    let [spec, reference, answer] = Vec::from_iter(parts(input))[..] else { return };
    let Ok(Ok(eval)) = serde_json::from_slice(spec).map(Eval::new) else { return };
    let said = |text: &[u8]| Answer { text: String::from_utf8_lossy(text).into(), ..Answer::default() };
    let called = |text: &[u8]| {
        let call = ToolCall { name: "tool".into(), arguments: String::from_utf8_lossy(text).into() };
        Answer { tool_calls: vec![call], ..Answer::default() }
    };
    for (reference, answer) in [(said(reference), said(answer)), (called(reference), called(answer))] {
        let expectation = eval.expect(&reference).ok();
        let graded = eval.grade(&answer, expectation.as_ref());
        assert!(graded.iter().all(|graded| (0.0..=1.0).contains(&graded.grade.score)), "{graded:?}");
        for referral in eval.referrals(&answer, expectation.as_ref()) {
            let _ = referral.brief(&Case::new(reference.text.as_bytes()));
        }
        eval.judges().for_each(|judge| drop(judge.judgement(Ok(answer.clone()))));
    }
}

/// No error shows a variable's value.
pub(crate) fn config(file: &[u8]) {
    const SECRET: &str = "\u{1f511}-secret";
    // A config can name any file as a schema.
    let Some(text) = str::from_utf8(file).ok().filter(|text| !text.contains("/dev") && !text.contains(SECRET)) else {
        return;
    };
    let variable = |name: &str| Some(if name.len().is_multiple_of(5) { SECRET } else { name }.to_owned());
    if let Err(error) = config::Config::parse(text, Path::new("nowhere"), &variable) {
        assert!(!error.to_string().contains(SECRET));
    }
}

pub(crate) fn words(word: &[u8]) {
    let word = String::from_utf8_lossy(word);
    let _ = (Token::parse(&word), Seal::parse(&word), word.parse::<Tokens>());
    if let Ok(money) = word.parse::<Money>() {
        assert_eq!(money.to_string().parse().ok(), Some(money));
    }
}
