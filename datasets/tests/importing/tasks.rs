//! From a row to a request.

use lanekeeper_datasets::Task;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::import;

fn request(prompt: Value, schema: Option<&str>, row: Value) -> Result<String, String> {
    let schema = schema.map(|schema| RawValue::from_string(schema.into()).unwrap());
    let task = Task::new(serde_json::from_value(prompt).unwrap(), schema)?;
    task.request(&import(json!({}), row.to_string()).unwrap().items[0]).map(|body| body.get().to_owned())
}

#[test]
fn a_prompt_turns_a_row_into_messages() {
    let user = |content: Value| json!({"role": "user", "content": content});
    let system = json!({"role": "system", "content": "Be brief."});
    let image = json!({"type": "image_url", "image_url": {"url": "data:,"}});
    let words = |text: &str| json!({"type": "text", "text": text});
    for (prompt, row, messages) in [
        (json!(null), json!({"input": "Q"}), json!([user("Q".into())])),
        (json!("Be brief."), json!({"input": "Q"}), json!([system, user("Q".into())])),
        (json!("<{{item.input}}>"), json!({"input": "{{ 1 + 1 }} & \""}), json!([user("<{{ 1 + 1 }} & \">".into())])),
        (
            json!("{{item.city}} {{n}}"),
            json!({"City": "Oslo", "n": {"a": true}}),
            json!([user("Oslo {\"a\":true}".into())]),
        ),
        (json!([system, user("{{item.input}}?".into())]), json!({"input": "Q"}), json!([system, user("Q?".into())])),
        (json!("{{item.input}}?"), json!({"input": [words("Q"), image]}), json!([user(json!([words("Q?"), image]))])),
        (json!("{{item.input}}?"), json!({"messages": [user("Q".into())]}), json!([user("Q".into())])),
    ] {
        let request: Value = serde_json::from_str(&request(prompt.clone(), None, row).unwrap()).unwrap();
        assert_eq!(request, json!({"messages": messages}), "{prompt}");
    }
}

#[test]
fn the_schema_goes_as_it_was_written_and_only_with_plain_text() {
    let schema = r#"{"properties":{"z":{},"a":{}}}"#;
    assert!(request(json!(null), Some(schema), json!({"input": "Q"})).unwrap().contains(schema));
    let whole = request(json!(null), Some(schema), json!({"messages": [{"role": "user", "content": "Q"}]}));
    assert!(!whole.unwrap().contains("response_format"));
}

#[test]
fn a_prompt_that_cannot_be_filled_in_says_why() {
    for (prompt, words) in [
        (json!(null), "it has only the fields `a`, `b`, so the eval needs a `prompt`"),
        (json!("{{item.c}}"), "the prompt uses `item.c`, and the row has only `a`, `b`"),
        (json!("{{item.expected}}"), "the prompt uses `item.expected`"),
        (json!("{{item.a"), "the template is not valid"),
        (json!("{% for x in range(9999) %}{% for y in range(9999) %}{{a}}{% endfor %}{% endfor %}"), "over the limit"),
        (json!("{% for x in range(999) %}{{a * 99999}}{% endfor %}"), "over the limit"),
    ] {
        let message = request(prompt, None, json!({"a": "x", "b": "y", "expected": "z"})).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}
