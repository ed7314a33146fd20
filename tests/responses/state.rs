//! State that a provider holds.

use store::testing::RedisServer;

use super::*;

#[tokio::test]
async fn a_later_turn_goes_to_the_lane_that_holds_it_and_is_labelled_truthfully() {
    let (models, gateway) = routed("").await;
    let early = gateway.respond("app").await.ok().json();
    gateway.admit(CHEAP).await;
    assert_eq!(gateway.go_on("app", &early).await.served(), (BEST, "fallback"));
    let continued = |call: &Call| call.json()["previous_response_id"] == "resp_simulated";
    assert!(models.calls_to("best").iter().any(continued));

    let late = gateway.respond("app").stream(true).await.events().pop().unwrap()["response"].take();
    assert_eq!(gateway.go_on("app", &late).await.served(), (CHEAP, "passed"));
    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
    assert_eq!(gateway.go_on("app", &late).await.served(), (CHEAP, "ungated"));
    gateway.post("/v1/lanes/block", json!({"lane": CHEAP, "reason": "bad"}).to_string()).await.ok();
    assert_eq!(gateway.go_on("app", &late).await.served(), (BEST, "fallback"));
}

#[tokio::test]
async fn state_is_found_from_any_node_and_after_a_restart() {
    let (models, other, redis) = (Models::start().await, Models::start().await, RedisServer::start());
    let config = config(&models).with(&format!(
        "store.redis_url = '{}'\nproviders.far.base_url = '{}'\nlanes.'far:m'.price = {{ input = 1.0, output = 2.0 }}",
        redis.url(),
        other.provider.base_url()
    ));
    let (mut first, second) = tokio::join!(config.clone().start(), config.clone().start());
    let (held, kept) = (first.respond("far:m").await.ok().json(), first.respond(CHAT_ONLY).await.ok().json());
    second.go_on(CHAT_ONLY, &kept).await.ok();
    first.stop(Signal::TERM).await;
    first.start_again().await;
    other.set("", |_| Reply::json(r#"{"id": "resp_simulated", "object": "response"}"#));
    for node in [&first, &second] {
        let path = format!("{RESPONSES}/{}", id(&held));
        assert_eq!(node.report(&path).await["id"], held["id"]);
        assert_eq!(other.last_call().uri.path(), "/v1/responses/resp_simulated");
        node.go_on("far:m", &held).await.ok();
        node.go_on(BEST, &held).await.assert_error(400, "lane_cannot_serve");
        assert_eq!(node.report(&format!("{RESPONSES}/{}", id(&kept))).await, kept);
    }
}

#[tokio::test]
async fn another_organization_can_use_no_id_with_or_without_its_seal() {
    let (models, gateway) = shared().await;
    models.set("best", |call| right(call).thinking("cipher"));
    let (held, kept) = (gateway.respond(BEST).await.ok().json(), gateway.respond(CHAT_ONLY).await.ok().json());
    models.forget_calls();
    let tampered = id(&held).replace("simulated", "someone");
    for name in [id(&held), id(&kept), "resp_simulated", &tampered] {
        gateway.go_on(BEST, &json!({"id": name})).key(THEIRS).await.assert_error(400, "previous_response_not_found");
        for (method, rest) in [("GET", ""), ("DELETE", ""), ("GET", "/input_items"), ("POST", "/cancel")] {
            gateway
                .get(&format!("{RESPONSES}/{name}{rest}"))
                .method(method)
                .key(THEIRS)
                .await
                .assert_error(404, "not_found");
        }
    }
    let reference = |item: &Value| json!([{"type": "item_reference", "id": item["id"]}]);
    for input in [reference(&held["output"][1]), reference(&kept["output"][0]), json!([held["output"][0]])] {
        gateway.respond(BEST).with(json!({"input": input})).key(THEIRS).await.assert_error(404, "not_found");
    }
    let search = json!({"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]});
    gateway.respond(BEST).with(search).await.assert_error(403, "passthrough_not_allowed");
    let file = json!({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]});
    gateway.respond(BEST).with(file).await.assert_error(404, "file_not_found");
    assert!(models.calls().is_empty());

    gateway.respond(BEST).with(json!({"input": held["output"]})).await.ok();
    let sent = models.last_call().json()["input"].take();
    assert_eq!(json!([sent[0]["id"], sent[0]["encrypted_content"], sent[1]["id"]]), json!(["rs_0", "cipher", "msg_0"]));
}

#[tokio::test]
async fn a_conversation_and_its_items_are_sealed_for_their_owner() {
    let (models, gateway) = shared().await;
    models.set("", |call| match call.uri.path().ends_with("/items") {
        true => Reply::json(r#"{"data": [{"id": "msg_1"}], "last_id": "msg_1"}"#),
        false => Reply::json(r#"{"id": "conv_1"}"#),
    });
    let conversation = gateway.post("/v1/conversations", "{}").await.ok().json();
    let items = format!("/v1/conversations/{}/items", id(&conversation));
    let page = gateway.report(&items).await;
    gateway.report(&format!("{items}?limit=1&after={}", page["last_id"].as_str().unwrap())).await;
    assert_eq!(models.last_call().uri, "/v1/conversations/conv_1/items?limit=1&after=msg_1");
    gateway.get(&format!("{items}/{}", id(&page["data"][0]))).method("DELETE").await.ok();
    assert_eq!(models.last_call().uri, "/v1/conversations/conv_1/items/msg_1");
    gateway.get(&items).key(THEIRS).await.assert_error(404, "not_found");

    let turn = gateway.respond(BEST).with(json!({"conversation": {"id": id(&conversation)}}));
    turn.clone().await.ok();
    assert_eq!(models.last_call().json()["conversation"], "conv_1");
    turn.key(THEIRS).await.assert_error(404, "not_found");
}

#[tokio::test]
async fn a_background_response_is_charged_once_when_it_ends_and_can_be_resumed() {
    let (models, mut gateway) = routed("").await;
    let queued = r#"{"id": "resp_1", "status": "queued", "output": []}"#;
    ["best", ""].into_iter().for_each(|model| models.set(model, move |_| Reply::json(queued)));
    let response = gateway.respond("app").with(json!({"background": true})).await.ok().json();
    gateway.stop(Signal::TERM).await;

    let done = r#"{"id": "resp_1", "status": "completed", "output": [], "usage": {"input_tokens": 1000, "output_tokens": 100}}"#;
    models.set("", move |call| match call.uri.query() {
        Some(_) => Reply::events([format!("data: {{\"type\": \"response.completed\", \"response\": {done}}}\n\n")]),
        None => Reply::json(done),
    });
    gateway.start_again().await;
    let resumed =
        gateway.get(&format!("{RESPONSES}/{}?stream=true&starting_after=3", id(&response))).await.ok().events();
    assert_eq!(Vec::from_iter(resumed.iter().map(|event| &event["response"]["id"])), [&response["id"]]);
    assert_eq!(gateway.usage(BEST, 1, "cost").await, usd("0.012"));
    assert_eq!((gateway.usage(BEST, 1, "requests").await, models.calls_to("cheap").len()), (1.into(), 0));
}

#[tokio::test]
async fn compacting_is_charged_and_counting_is_not() {
    let (models, gateway) = routed("").await;
    models.set("best", |_| Reply::json(r#"{"output": [], "usage": {"input_tokens": 1000, "output_tokens": 100}}"#));
    for action in ["input_tokens", "compact"] {
        gateway.respond("app").at(&format!("{RESPONSES}/{action}")).await.ok();
        assert_eq!(models.last_call().uri.path(), format!("{RESPONSES}/{action}"));
    }
    assert_eq!(gateway.usage(BEST, 1, "cost").await, usd("0.012"));
}
