//! Each tool's rows.

use graders::{Eval, EvalSpec, GraderKind, GraderSpec};
use serde_json::json;
use wire::Answer;

use crate::{import, items, refused};

#[test]
fn each_format_gives_its_input_and_answers_whether_named_or_not() {
    let chat = json!([{"role": "user", "content": "Q"}]);
    let text = json!({"input": "Q"});
    for (format, row, input, expected) in [
        ("openai_evals", json!({"item": {"question": "Q", "ground_truth": "A"}}), &text, &["A"][..]),
        ("openai_evals", json!({"input": chat, "ideal": ["A", "B"]}), &json!({"messages": chat}), &["A", "B"]),
        ("braintrust", json!({"_xact_id": "1", "input": {"topic": "Q"}, "expected": ["A"]}), &text, &[r#"["A"]"#]),
        ("langsmith", json!({"inputs": {"question": "Q"}, "outputs": {"answer": "A"}}), &text, &["A"]),
        ("langsmith", json!({"inputs": {"messages": chat}, "outputs": null}), &json!({"messages": chat}), &[]),
        ("inspect", json!({"input": "Q", "target": [1, "one"], "id": 7}), &text, &["1", "one"]),
        ("inspect", json!({"input": "Q", "target": ""}), &text, &[]),
        (
            "inspect",
            json!({"input": "Q", "choices": ["x", "y"], "target": "B"}),
            &json!({"input": "Q\n\nA) x\nB) y\n\nReply with only the letter of your choice."}),
            &["B"],
        ),
        (
            "openai_batch",
            json!({"custom_id": "a", "url": "/v1/chat/completions", "body": {"model": "m", "messages": chat, "seed": 1}}),
            &json!({"messages": chat, "seed": 1}),
            &[],
        ),
        ("jsonl", json!({"prompt": "Q", "expected": 18}), &text, &["18"]),
        ("promptfoo", json!({"vars": {"topic": "Q"}}), &text, &[]),
        ("items", json!({"customer_item_id": "a", "input": text, "expected_output": {"a": 1}}), &text, &[r#"{"a":1}"#]),
    ] {
        for options in [json!({"source_format": format}), json!({})] {
            let imported = import(options.clone(), row.to_string()).unwrap();
            assert_eq!(json!(imported.source_format), format, "{row}");
            assert_eq!(&items(options, row.to_string())[0]["input"], input, "{row}");
            assert_eq!(Vec::from_iter(imported.items[0].expected().into_iter().map(|it| it.text)), expected, "{row}");
        }
    }
}

#[test]
fn rows_are_found_in_lists_wrappers_and_flattened_tables() {
    let row = r#"{"input": "Q", "expected": "A"}"#;
    let expected = json!([{"customer_item_id": "row-0", "input": {"input": "Q"}, "expected_output": "A"}]);
    for (format, file) in [
        ("jsonl", format!("[\n{row}\n]")),
        ("braintrust", format!(r#"{{"events": [{row}], "cursor": null}}"#)),
        ("braintrust", "input,expected\nQ,A".into()),
        ("langsmith", "input_input,output_answer\nQ,A".into()),
    ] {
        assert_eq!(items(json!({"source_format": format}), &file), expected, "{file}");
    }
}

#[test]
fn digits_and_key_order_survive() {
    let file =
        r#"{"input":{"messages":[{"role":"user","content":"Q"}],"z":1.0,"a":2},"expected":12345678901234567890123}"#;
    let item = import(json!({}), file).unwrap().items.remove(0);
    assert_eq!(item.expected()[0].text, "12345678901234567890123");
    assert_eq!(item.input.unwrap().get(), r#"{"messages":[{"role":"user","content":"Q"}],"z":1.0,"a":2}"#);
}

#[test]
fn a_bad_row_is_named_by_its_index() {
    let good = r#"{"id": "a", "input": "Q"}"#;
    for (format, bad, words) in [
        ("jsonl", r#"{"input": "Q",}"#, "not valid JSON"),
        ("jsonl", "[1]", "it is not a JSON object"),
        ("jsonl", r#"{"input": " "}"#, "its input is empty"),
        ("jsonl", r#"{"input": [1]}"#, "a list as the input"),
        ("jsonl", good, "its id `a` is also that of row index 0"),
        ("jsonl", r#"{"prompt": "Q", "question": "Q"}"#, "`prompt`, `question` could each be meant"),
        ("openai_evals", r#"{"ideal": "A"}"#, "neither `item` nor `input`"),
        ("inspect", r#"{"input": "Q", "setup": "make"}"#, "needs a sandbox"),
        ("braintrust", r#"{"expected": "A"}"#, "no `input`"),
    ] {
        let error = import(json!({"source_format": format}), format!("{good}\n\n{bad}\n")).unwrap_err();
        assert_eq!((error.row, error.line), (Some(1), Some(3)), "{error}");
        assert!(error.cause.contains(words), "{error}");
    }
}

#[test]
fn promptfoo_assertions_become_graders() {
    let eval =
        Eval::new(EvalSpec { graders: vec![GraderSpec::new(GraderKind::ExactMatch)], ..EvalSpec::default() }).unwrap();
    for (cell, right, wrong) in [
        ("Note: a.b", "Note: a.b", "Note: a.b!"),
        ("not-equals: a.b", "axb", "a.b"),
        ("contains: {{city}}", "in Oslo", "in oslo"),
        ("not-icontains:sorry", "Yes", "SORRY"),
        ("starts-with:A", "AB", "BA"),
        (r#"contains-any: "1,000", x"#, "1,000", "1 000"),
        ("icontains-all:a,b", "BA", "a"),
        (r"regex:^\d+$", "12", "12a"),
        ("is-json", "[1]", "[1"),
    ] {
        let file = format!("city,__expected\nOslo,\"{}\"", cell.replace('"', "\"\""));
        let item = import(json!({}), file).unwrap().items.remove(0);
        let expectation = eval.expect_only(item.assertions().unwrap().unwrap());
        let passes = |text: &str| {
            eval.grade(&Answer { text: text.into(), ..Answer::default() }, Some(&expectation)).unwrap().grade.passed
        };
        assert_eq!((passes(right), passes(wrong)), (true, false), "{cell}");
    }
}

#[test]
fn an_assertion_that_cannot_be_a_grader_refuses_its_row_unless_it_may_be_skipped() {
    for cell in ["javascript:true", "fn:1", "python:1", "file://check.py", "llm-rubric:kind", "regex:(?=a)", "cost(1)"]
    {
        let file = format!("q,__expected1,__expected2\na,b,\nc,d,{cell}");
        refused(json!({}), &file, "row index 1 (line 3): its `");
        let imported = import(json!({"skip_unsupported_assertions": true}), &file).unwrap();
        assert_eq!((imported.skipped_assertions[0].row, imported.items[1].graders.len()), (Some(1), 1), "{cell}");
    }
}

#[test]
fn a_promptfoo_config_brings_its_prompt_and_defaults() {
    let tests = "defaultTest:\n  assert: [{type: contains, value: a, transform: 'JSON.parse(output).x'}]\ntests:\n  - vars: {item: no}\n";
    let item = &items(json!({}), format!("prompts: ['Say {{{{item}}}}']\n{tests}"))[0];
    assert_eq!(item["input"], json!({"input": "Say no"}));
    assert_eq!(item["graders"], json!([{"kind": "contains", "value": "a", "field_path": "x"}]));
    refused(json!({}), format!("prompts: [a, b]\n{tests}"), "the file has 2 prompts");
    refused(json!({}), format!("prompts: ['file://p.txt']\n{tests}"), "not written in it");
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_real_eval_files_import() {
    let read =
        |name: &str| std::fs::read(format!("{}/files/{name}", std::env::var("LANEKEEPER_DATA").unwrap())).unwrap();
    for (name, format, rows, graders, skipped) in [
        ("openai-evals-invoice-due-date.jsonl", "openai_evals", 21, 0, 0),
        ("openai-evals-fuzzy-match.jsonl", "openai_evals", 3, 0, 0),
        ("promptfoo-simple-csv.csv", "promptfoo", 4, 4, 0),
        ("promptfoo-csv-metadata.csv", "promptfoo", 3, 3, 0),
        ("promptfoo-json-output.yaml", "promptfoo", 2, 3, 2),
        ("vllm-openai-batch.jsonl", "openai_batch", 2, 0, 0),
    ] {
        let imported = import(json!({"skip_unsupported_assertions": skipped > 0}), read(name)).unwrap();
        let found = imported.items.iter().map(|item| item.graders.len()).sum::<usize>();
        assert_eq!(json!(imported.source_format), format);
        assert_eq!((imported.items.len(), found, imported.skipped_assertion_count), (rows, graders, skipped), "{name}");
    }
    refused(json!({}), read("promptfoo-json-output.yaml"), "row index 0: its `javascript` assertion is code");
}

#[test]
fn a_restricted_row_stays_restricted_in_every_format() {
    let body = json!({"model": "m", "messages": [{"role": "user", "content": "Q"}]});
    for (format, mut row) in [
        ("openai_evals", json!({"item": {"question": "Q"}})),
        ("braintrust", json!({"input": "Q", "expected": "A"})),
        ("langsmith", json!({"inputs": {"question": "Q"}})),
        ("promptfoo", json!({"vars": {"topic": "Q"}})),
        ("openai_batch", json!({"custom_id": "a", "url": "/v1/chat/completions", "body": body})),
    ] {
        row["privacy_tier"] = "restricted".into();
        assert_eq!(
            items(json!({"source_format": format}), row.to_string())[0]["privacy_tier"],
            "restricted",
            "{format}"
        );
    }
}

#[test]
fn a_cell_that_happens_to_be_a_known_name_does_not_make_its_row_the_header() {
    let error = import(json!({}), "Frage,Antwort\nq1,1\nq2,question\nb,2\n").err().unwrap();
    assert!(error.to_string().contains("Frage"), "{error}");
}

#[test]
fn the_fields_that_only_a_prompt_would_send_are_known() {
    let imported = import(json!({}), "question,context,answer,metadata\nwho?,Bob did,Bob,x\n").unwrap();
    assert_eq!(Vec::from_iter(imported.items[0].other_fields()), ["context"]);
}

#[test]
fn a_quote_that_would_be_dropped_from_a_cell_is_refused() {
    let error = import(json!({}), "input,expected\n\"He said \"hi\" ok\",1\n").err().unwrap();
    assert!(error.to_string().contains("written twice"), "{error}");
    let kept = items(json!({}), "input,expected\n\"He said \"\"hi\"\" ok\",1\n5\" pipe,2\n");
    assert_eq!([&kept[0]["input"]["input"], &kept[1]["input"]["input"]], ["He said \"hi\" ok", "5\" pipe"]);
}
