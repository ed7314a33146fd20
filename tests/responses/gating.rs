//! Responses are gated, mirrored, priced and batched as chat is.

use super::*;

async fn drive_to(gateway: &Gateway, lane: &str, status: &str) {
    eventually(status, async || {
        gateway.respond("app").stream(fastrand::bool()).await.ok();
        gateway.standing(lane).await["status"] == status
    })
    .await;
}

#[tokio::test]
async fn a_lane_of_either_kind_is_admitted_and_blocked_on_responses() {
    for (lane, model) in [(CHEAP, "cheap"), (CHAT_ONLY, "m")] {
        let models = Models::start().await;
        let gateway = config(&models).route("app", &format!("lanes = ['{lane}']")).start().await;
        drive_to(&gateway, lane, "admitted").await;
        let answer = gateway.respond("app").await;
        assert_eq!((answer.served(), answer.header("x-lanekeeper-cost")), ((lane, "passed"), Some("0.0012")));
        models.set(model, wrong);
        drive_to(&gateway, lane, "drifted").await;
        let copies = Vec::from_iter(models.calls_to("best").into_iter().filter(|call| call.json()["store"] == false));
        assert!(!copies.is_empty() && copies.iter().all(|call| !call.stream));
    }
}

#[tokio::test]
async fn a_plain_proxy_changes_no_byte_and_a_stream_is_priced_by_its_last_event() {
    let (models, gateway) = start("").await;
    let whole = r#"{"id": "resp_1", "output": [], "usage": {"input_tokens": 1000, "output_tokens": 100}}"#;
    models.set("best", move |call| if call.stream { right(call) } else { Reply::json(whole) });
    let body = r#"{"input": "\u00e9", "model": "best", "previous_response_id": "resp_0", "new": 1.0}"#;
    assert_eq!(gateway.post(RESPONSES, body).await.text(), whole);
    assert_eq!(models.last_call().body, body);
    assert_eq!(gateway.respond(BEST).stream(true).await.events().last().unwrap()["response"]["id"], "resp_simulated");
    assert_eq!(gateway.usage(BEST, 2, "cost").await, usd("0.024"));
}

#[tokio::test]
async fn failover_ends_at_the_first_content_and_a_break_after_it_is_an_error_event() {
    let (models, gateway) = admitted("").await;
    models.set("cheap", |call| right(call).break_after(3, Break::Close));
    let answer = gateway.respond("app").stream(true).await;
    assert_eq!((answer.served().0, answer.text().matches("event: response.created").count()), (MIDDLE, 1));

    models.set("best", |call| right(call).break_after(5, Break::End));
    let broken = gateway.respond(BEST).stream(true).await;
    broken.assert_stream_failed();
    assert_eq!(broken.events().last().unwrap()["sequence_number"], 5);
    models.set("best", |_| {
        Reply::json(r#"{"id": "r", "status": "failed", "output": [], "error": {"message": "it broke"}}"#)
    });
    assert_eq!(gateway.respond(BEST).await.error().0, 502);
}

#[tokio::test]
async fn a_batch_of_responses_runs_natively_or_translated_and_refuses_lines_that_go_on() {
    let (models, gateway) = start("providers.sim.batch = 'native'").await;
    let line = |name: &str, body: Value| {
        format!("{}\n", json!({"custom_id": name, "method": "POST", "url": RESPONSES, "body": body}))
    };
    let run = async |file: String| {
        gateway.ended(&gateway.order(file).await.with(json!({"endpoint": RESPONSES})).await.ok().json()).await
    };
    let lanes = [BEST, CHAT_ONLY, "anthropic:m"];
    let batch = run(lanes.map(|lane| line(lane, json!({"model": lane, "input": lane}))).concat()).await;
    let results = gateway.list(&format!("/v1/batches/{}/results", id(&batch))).await;
    assert_eq!((results.len(), models.called()), (3, vec!["m".to_owned(); 2]), "{batch}");
    for result in &results {
        let text = &result["response"]["body"]["output"][0]["content"][0]["text"];
        assert_eq!(*text, right_answer(result["custom_id"].as_str().unwrap()), "{result}");
    }

    let earlier = gateway.respond(CHAT_ONLY).await.ok().json();
    let refused = run(line("a", json!({"model": CHAT_ONLY, "input": "a", "previous_response_id": id(&earlier)}))).await;
    assert_eq!(refused["errors"]["data"][0]["param"], "body.previous_response_id", "{refused}");
}
