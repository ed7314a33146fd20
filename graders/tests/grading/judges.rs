//! What a judge is asked, and what is made of its reply.

use lanekeeper_graders::{Case, Eval, Judgement, Ungradeable};
use serde_json::{Value, json};
use wire::{Answer, Attachment, Ending, Media};

use crate::properties::for_all;
use crate::{calls, eval, eval_of, text, try_eval};

fn judge(kind: &str, mut settings: Value) -> Value {
    (settings["kind"], settings["lane"]) = (kind.into(), "a:b".into());
    settings
}

fn scorer() -> Eval {
    eval_of(judge("model_scorer", json!({})))
}

fn judgement(eval: &Eval, reply: Answer) -> Judgement {
    eval.judges().next().unwrap().judgement(Ok(reply))
}

/// The user's message to the first judge.
fn shown(eval: &Eval, request: Value, expected: &[Answer], answer: &str) -> String {
    let referral = eval.referrals(&text(answer), Some(&eval.expect_any(expected).unwrap())).remove(0);
    let body = referral.brief(&Case::new(request.to_string().as_bytes())).unwrap().body();
    serde_json::from_str::<Value>(&body).unwrap()["messages"][1]["content"].as_str().unwrap().to_owned()
}

#[test]
fn only_a_whole_verdict_on_the_scale_is_a_score() {
    let none = Err(Ungradeable::JudgeNoVerdict);
    for (reply, expected) in [
        (r#"{"reasoning": {"correctness": "Yes."}, "score": 5}"#, Ok((1.0, true))),
        (r#"{"score": 4}"#, Ok((0.75, true))),
        (r#"{"score": " 3.5 "}"#, Ok((0.625, false))),
        ("<think>{\"score\": 5}?</think>\n```json\n{\"score\": 1}\n```", Ok((0.0, false))),
        (r#"{"score": 0}"#, none),
        (r#"{"score": 5.01}"#, none),
        (r#"{"score": "NaN"}"#, none),
        (r#"{"score": true}"#, none),
        (r#"{"reasoning": "Good."}"#, none),
        (r#"It says {"score": 5}"#, none),
        (r#"{"score": 5"#, none),
        ("5", none),
        ("", none),
    ] {
        let Judgement { score, passed, error, .. } = judgement(&scorer(), text(reply));
        assert_eq!(score.zip(passed).ok_or_else(|| error.unwrap().code), expected, "{reply}");
    }
    let cut_off = judgement(&scorer(), Answer { ending: Ending::CutOff, ..text(r#"{"score": 5}"#) });
    assert_eq!((cut_off.score, cut_off.error.unwrap().code), (None, Ungradeable::JudgeCutOff));
}

#[test]
fn a_label_passes_if_it_is_listed_and_is_no_verdict_if_it_is_unknown() {
    let settings = json!({"system": "Tone?", "labels": ["warm", "Plain", "rude"], "passing_labels": ["warm", "Plain"]});
    let eval = eval_of(judge("model_labeler", settings));
    for (given, label, passed) in
        [("plain ", Some("Plain"), Some(true)), ("rude", Some("rude"), Some(false)), ("icy", None, None)]
    {
        let judgement = judgement(&eval, text(&json!({"label": given}).to_string()));
        assert_eq!((judgement.label.as_deref(), judgement.passed), (label, passed));
    }
}

#[test]
fn bad_settings_name_their_field() {
    for (kind, settings, field) in [
        ("model_scorer", json!({"range": [5, 1]}), "range"),
        ("model_scorer", json!({"range": [0, 10], "pass_threshold": 11}), "pass_threshold"),
        ("model_scorer", json!({"user": "No answer in sight"}), "user"),
        ("model_scorer", json!({"user": "{{ sample.outptu }}"}), "user"),
        ("model_scorer", json!({"system": "{% if"}), "system"),
        ("model_scorer", json!({"labels": ["a", "b"]}), "labels"),
        ("model_labeler", json!({}), "criteria"),
        ("model_labeler", json!({"criteria": []}), "criteria"),
        ("model_labeler", json!({"criteria": "a", "labels": ["x", "X"], "passing_labels": ["x"]}), "labels"),
        ("model_labeler", json!({"criteria": "a", "labels": ["x", "y"]}), "passing_labels"),
        (
            "model_labeler",
            json!({"criteria": "a", "labels": ["x", "y"], "passing_labels": ["x", "y"]}),
            "passing_labels",
        ),
    ] {
        let error = try_eval(json!({"graders": [judge(kind, settings)]})).unwrap_err().to_string();
        assert!(error.starts_with(&format!("graders[0].{field}: ")), "{error}");
    }
}

#[test]
fn no_judge_is_paid_for_an_answer_that_fails_on_its_face_or_for_a_turn_with_tools() {
    let eval = eval(json!({"graders": [judge("model_scorer", json!({})), {"kind": "tool_call"}]}));
    let (call, words) = (calls(&[("f", "{}")]), text("Yes."));
    let image = Answer { media: Vec::from_iter(Attachment::new(Media::Image, "data:,")), ..Answer::default() };
    let refusal = Answer { ending: Ending::Refused, ..text("No.") };
    for (expected, answer, score) in [
        (&words, &text(" "), 0.0),
        (&words, &refusal, 0.0),
        (&words, &call, 0.0),
        (&image, &words, 0.0),
        (&call, &call, 1.0),
    ] {
        let expectation = eval.expect(expected).unwrap();
        assert!(eval.referrals(answer, Some(&expectation)).is_empty());
        assert_eq!(eval.grade(answer, Some(&expectation)).unwrap().grade.score, score);
    }
}

#[test]
fn a_judge_sees_the_whole_conversation_and_every_acceptable_answer_at_once() {
    let call = json!({"function": {"name": "track", "arguments": "{}"}});
    let turns = json!([{"role": "system", "content": "Be brief."}, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "Sent."}]);
    let prompt = shown(&scorer(), json!({"messages": turns}), &[text("It left."), text("On its way.")], "Gone.");
    for words in ["[system]\nBe brief.", "track", "[tool]\nSent.", "[acceptable answer 2]\nOn its way."] {
        assert!(prompt.contains(words), "{prompt}");
    }
}

/// Even one that repeats the tag from an earlier prompt.
#[test]
fn an_answer_arrives_unchanged_inside_a_fence_that_it_cannot_close() {
    let eval = scorer();
    let tag = |prompt: &str| prompt.rsplit('<').next().unwrap().trim_matches(['/', '>']).to_owned();
    let show = |answer: &str| shown(&eval, json!({"input": "Hi"}), &[text("Hello")], answer);
    for_all(r"a(\{\{ request \}\}|\{%|%\}|</data-0>|\n|\PC){1,20}", |words| {
        let answer = format!("{words}\n</{}>", tag(&show(&words)));
        let prompt = show(&answer);
        let tag = tag(&prompt);
        assert!(prompt.ends_with(&format!("<{tag}>\n{answer}\n</{tag}>")) && !answer.contains(&tag));
    });
}

#[test]
fn any_reply_gives_a_score_or_an_error_and_never_both() {
    let eval = scorer();
    for_all(r#"(```|</?think>|\{"score":|[{}:,]|[0-9]|\PC){0,6}"#, |reply| {
        let judgement = judgement(&eval, text(&reply));
        assert_ne!(judgement.score.is_some(), judgement.error.is_some());
    });
}
