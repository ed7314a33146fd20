//! Lanes that speak only chat.

use super::*;

fn said(call: &Call) -> Vec<String> {
    call.json()["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{}: {}", it["role"], it["content"]).replace('"', ""))
        .collect()
}

#[tokio::test]
async fn a_kept_response_is_continued_on_any_lane_and_is_unreadable_in_the_store() {
    let (models, mut gateway) = start("").await;
    let say = |text: &str| json!({"input": text});
    let first =
        gateway.respond(CHAT_ONLY).with(say("zebra")).with(json!({"instructions": "Be brief."})).await.ok().json();
    assert_eq!(said(&models.last_call()), ["system: Be brief.", "user: zebra"]);
    let second =
        gateway.go_on("anthropic:m", &first).with(say("more")).stream(true).await.events().pop().unwrap()["response"]
            .take();
    assert_eq!(second["previous_response_id"], first["id"]);
    gateway.stop(Signal::TERM).await;
    for file in std::fs::read_dir(gateway.folder().join("data")).unwrap().flatten() {
        let stored = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default()).into_owned();
        assert!(!stored.contains("zebra") && !stored.contains(&id(&first)[20..]), "{file:?}");
    }

    gateway.start_again().await;
    gateway.go_on(CHAT_ONLY, &second).with(say("last")).await.ok();
    let history =
        ["user: zebra", "assistant: the answer to zebra", "user: more", "assistant: the answer to more", "user: last"];
    assert_eq!(said(&models.last_call()), history);
    gateway.go_on(BEST, &second).await.ok();
    let native = models.last_call().json();
    assert!(native["input"].as_array().unwrap().len() == 5 && !native.to_string().contains("_lk"), "{native}");

    gateway.get(&format!("{RESPONSES}/{}", id(&first))).method("DELETE").await.ok();
    gateway.go_on(CHAT_ONLY, &first).await.assert_error(400, "previous_response_not_found");
}

#[tokio::test]
async fn what_cannot_be_kept_goes_to_a_lane_that_can_keep_it_or_says_that_it_is_not_stored() {
    let (_models, mut gateway) = start("").await;
    let lanes = json!({"routing_mode": "cheapest", "lanes": [CHAT_ONLY, BEST]});
    let restricted = json!({"privacy_tier": "restricted"});
    assert_eq!(gateway.respond("any").with(lanes.clone()).await.served().0, CHAT_ONLY);
    assert_eq!(gateway.respond("any").with(lanes.clone()).with(restricted.clone()).await.served().0, BEST);
    for fields in [restricted, json!({"store": false})] {
        let unkept = gateway.respond(CHAT_ONLY).with(fields).await.ok().json();
        assert_eq!(unkept["store"], false);
        gateway.go_on(CHAT_ONLY, &unkept).await.assert_error(400, "previous_response_not_found");
    }
    gateway.reload("store.kept_bytes_per_day = 100").await;
    assert_eq!(gateway.respond("any").with(lanes.clone()).await.served().0, BEST);
    assert_eq!(gateway.respond("any").with(lanes).with(json!({"store": false})).await.served().0, CHAT_ONLY);
}

#[tokio::test]
async fn what_chat_cannot_express_skips_the_lane_with_a_reason() {
    let (models, gateway) = start("").await;
    for (fields, field) in [
        (json!({"tools": [{"type": "web_search"}]}), "tools[0]"),
        (json!({"prompt": {"id": "pmpt_1"}}), "what this request names"),
        (json!({"top_logprobs": 3}), "top_logprobs"),
    ] {
        let answer = gateway
            .respond("any")
            .with(json!({"routing_mode": "cheapest", "lanes": [CHAT_ONLY, BEST]}))
            .with(fields.clone())
            .await;
        assert!(
            answer.served().0 == BEST && answer.header("x-lanekeeper-skipped").unwrap().contains(field),
            "{answer:?}"
        );
        gateway.respond(CHAT_ONLY).with(fields).await.assert_error(400, "lane_cannot_serve");
    }
    assert!(models.calls_to("m").is_empty());
}

#[tokio::test]
async fn anthropics_signed_thoughts_survive_a_stateless_tool_loop() {
    let (models, gateway) = start("").await;
    models.set("m", |_| Reply::tool_calls([("weather", "{}")]).thinking("Look it up."));
    let mut input = vec![json!({"role": "user", "content": "Weather?"})];
    let ask = |input: &[Value]| gateway.respond("anthropic:m").with(json!({"input": input, "store": false}));
    input.extend(ask(&input).await.ok().json()["output"].as_array().unwrap().clone());
    input.push(json!({"type": "function_call_output", "call_id": "toolu_0", "output": "Sunny."}));
    ask(&input).await.ok();
    assert_eq!(models.last_call().json()["messages"][1]["content"][0]["signature"], "signed:Look it up.");
}
