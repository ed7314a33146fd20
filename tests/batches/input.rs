//! Batch files, as people save them and as they get them wrong.

use super::*;

#[tokio::test]
async fn a_bom_crlf_blank_lines_or_no_final_newline_change_nothing() {
    let (_models, gateway) = plain("").await;
    let clean = lines("é", 3, CHEAP);
    let blank_lines = format!("\n \n{}", clean.replace('\n', "\n\n"));
    for file in [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), blank_lines, clean.trim_end().to_owned()] {
        let results = gateway.results(&gateway.run_batch(&file).await).await;
        assert_eq!(Vec::from_iter(results.keys()), ["é-0", "é-1", "é-2"], "{file:?}");
        assert_eq!(outcomes(&results), json!({"200": 3}));
    }
}

#[tokio::test]
async fn bad_lines_fail_the_batch_with_their_numbers_and_nothing_is_sent() {
    let (models, gateway) = plain("").await;
    let good = line("a", CHEAP).to_string();
    let other = |from, to| line(&format!("with {to}"), CHEAP).to_string().replace(from, to);
    let file = [good.clone(), String::new(), "{oops".into(), good.clone(), other("chat/", ""), other("model", "x")];
    let order = gateway.order(file.join("\n")).await;
    let refusal = order.clone().at("/v1/quotes/model").await;
    refusal.assert_error(400, "invalid_json_line");
    assert!(refusal.text().contains("Line 3"), "{refusal:?}");

    let batch = gateway.ended(&order.await.ok().json()).await;
    let errors = batch["errors"]["data"].as_array().unwrap().iter().map(|error| json!([error["line"], error["code"]]));
    let expected =
        json!([[3, "invalid_json_line"], [4, "duplicate_custom_id"], [5, "url_mismatch"], [6, "invalid_request"]]);
    assert_eq!((&batch["status"], errors.collect::<Value>()), (&json!("failed"), expected));
    assert_eq!(models.calls().len(), 0);
    gateway.event("batch.failed").await;
}

#[tokio::test]
async fn a_file_that_is_empty_or_not_utf8_says_so() {
    let (_models, gateway) = plain("").await;
    let utf16 = format!("\u{feff}{}", lines("a", 1, CHEAP)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, cause) in [(Vec::new(), "no requests"), (b"\n\n".to_vec(), "no requests"), (utf16, "save it as UTF-8")] {
        let batch = gateway.run_batch(file).await;
        assert!(batch["errors"]["data"][0]["message"].as_str().unwrap().contains(cause), "{batch}");
    }
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_vllms_example_batch_runs() {
    let file = crate::shared_data::read("files/vllm-openai-batch.jsonl");
    for overlay in ["", NATIVE] {
        let (_models, gateway) = plain(overlay).await;
        assert_eq!(outcomes(&gateway.results(&gateway.run_batch(&file).await).await), json!({"200": 2}));
    }
}

#[tokio::test]
async fn a_line_with_no_messages_or_a_gate_field_outside_its_body_is_refused() {
    let (_models, gateway) = plain("").await;
    let mut misplaced = line("b", CHEAP);
    misplaced["min_score"] = 0.9.into();
    let batch = gateway.run_batch(format!("{}{misplaced}", lines("a", 1, CHEAP).replace("messages", "prompt"))).await;
    let errors = batch["errors"]["data"].as_array().unwrap().iter().map(|error| json!([error["line"], error["param"]]));
    assert_eq!(errors.collect::<Value>(), json!([[1, "body.messages"], [2, "min_score"]]));
}
