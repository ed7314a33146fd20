//! What is mirrored, what counts as evidence, and that clients never notice.

use crate::support::*;

/// Keeps the reference off the request path while `best` serves.
const SEPARATE_REFERENCE: &str = r#"routes.app.reference = "sim:middle""#;

fn weather(city: &str) -> Reply {
    Reply::tool_calls([("weather", json!({"city": city}).to_string())])
}

#[tokio::test]
async fn mirrored_calls_are_not_streamed_and_leave_nothing_stored() {
    let (models, gateway) = routed("").await;
    let fields = json!({"stream": true, "stream_options": {"include_usage": true}, "store": true,
        "metadata": {"a": "b"}, "temperature": 0.25});
    eventually("a request is mirrored", async || {
        gateway.chat("app").with(fields.clone()).await.ok();
        !models.calls_to("cheap").is_empty()
    })
    .await;
    let call = &models.calls_to("cheap")[0];
    let body = call.json();
    assert!(!call.stream && body["store"] != true && body["temperature"] == 0.25, "{body}");
    assert!(body.get("stream_options").is_none() && body.get("metadata").is_none(), "{body}");
    assert_eq!(models.calls_to("best")[0].json()["store"], true);
}

#[tokio::test]
async fn a_failing_reference_changes_no_answer_and_gives_no_score() {
    let failures: [fn(&Call) -> Reply; 3] = [
        |_| Reply::error(500, "server_error", "something broke"),
        |call| right(call).break_after(1, Break::Reset),
        |_| Reply::error(200, "overloaded", "try later"),
    ];
    for failure in failures {
        let (models, gateway) = routed(SEPARATE_REFERENCE).await;
        models.set("middle", failure);
        gateway.drive_until("the failures are counted", async || gateway.skipped("reference_failed").await >= 3).await;
        assert_eq!(gateway.chat("app").prompt("this").await.content(), right_answer("this"));
        assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
    }
}

#[tokio::test]
async fn a_hanging_reference_holds_up_no_answer_and_unseats_no_lane() {
    let (models, gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    models.set("best", |_| Reply::hang());
    models.forget_calls();
    for index in 0..200 {
        let prompt = format!("prompt {index}");
        let response = gateway.chat("app").prompt(&prompt).stream(index % 2 == 0).await;
        assert_eq!((response.served(), response.content()), ((CHEAP, "passed"), right_answer(&prompt)));
    }
    eventually("the reference was asked", async || !models.calls_to("best").is_empty()).await;
}

#[tokio::test]
async fn a_reference_cut_off_by_its_token_limit_gives_no_score() {
    let (models, gateway) = routed("").await;
    models.set("best", |call| right(call).finish_reason("length"));
    let skips =
        async || gateway.route().await["shadow"]["skipped"].as_object().unwrap().values().map(count).sum::<u64>();
    gateway.drive_until("the skips are counted", async || skips().await >= 20).await;
    assert_eq!(count(&gateway.standing(CHEAP).await["sample_size"]), 0);
}

#[tokio::test]
async fn a_challengers_outage_is_not_a_score() {
    let (models, gateway) = routed("").await;
    models.set("cheap", |_| Reply::error(503, "overloaded", "try later"));
    gateway.drive_until("the failures are counted", async || gateway.skipped("lane_failed").await >= 3).await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
}

#[tokio::test]
async fn repeats_of_one_question_or_conversation_are_mirrored_once() {
    let conversation = |turns: usize| {
        let role = |turn: usize| if turn.is_multiple_of(2) { "user" } else { "assistant" };
        (0..=2 * turns).map(|turn| json!({"role": role(turn), "content": format!("turn {turn}")})).collect::<Value>()
    };
    for kind in ["same body", "same header", "continued"] {
        let (models, gateway) = routed("").await;
        for turns in 0..80 {
            let request = match kind {
                "same body" => gateway.chat("app").prompt("an easy one"),
                "same header" => gateway.chat("app").header("x-lanekeeper-conversation", "one"),
                _ => gateway.chat("app").with(json!({"messages": conversation(turns)})),
            };
            request.await.ok();
        }
        eventually(&format!("{kind} counts as a repeat"), async || gateway.skipped("repeat").await >= 35).await;
        assert!(models.calls_to("cheap").len() <= 1, "{kind}");
    }
}

#[tokio::test]
async fn restricted_requests_and_tools_that_run_at_the_provider_are_never_mirrored() {
    let cases = [
        ("restricted", json!({"privacy_tier": "restricted"})),
        ("provider_tools", json!({"web_search_options": {}})),
        ("provider_tools", json!({"tools": [{"type": "function", "function": {"name": "f"}}, {"type": "mcp"}]})),
    ];
    for (reason, fields) in cases {
        let (models, gateway) = routed("").await;
        for index in 0..40 {
            gateway.chat("app").prompt(&format!("private {index}")).with(fields.clone()).await.ok();
        }
        eventually(&format!("{reason} is counted"), async || gateway.skipped(reason).await >= 15).await;
        // Later requests being scored shows that the queue has passed the private ones.
        gateway.drive_to_samples(CHEAP, 1).await;
        assert_eq!(models.calls().iter().filter(|call| call.prompt().starts_with("private")).count(), 40, "{fields}");
    }
}

#[tokio::test]
async fn restricted_wins_over_a_requests_own_shadow_sampling() {
    let (models, gateway) = plain("").await;
    let sampled = json!({"shadow_sampling": {"eval_id": "same", "rate": 1.0, "lane": BEST}});
    gateway.chat(CHEAP).with(sampled.clone()).with(json!({"privacy_tier": "restricted"})).await.ok();
    gateway.chat(CHEAP).with(sampled).prompt("public").await.ok();
    eventually("one is graded", async || gateway.scorecard("same", CHEAP).await["sample_size"] == 1).await;
    assert_eq!(models.calls_to("best").iter().map(Call::prompt).collect::<Vec<_>>(), ["public"]);
}

#[tokio::test]
async fn streamed_tool_call_turns_are_graded() {
    let (models, gateway) = routed(r#"evals.same.graders = [{ kind = "tool_call" }]"#).await;
    let fields = json!({"stream": true, "tools": [{"type": "function", "function": {"name": "weather"}}]});
    models.set("best", |_| weather("Oslo"));
    for (city, status) in [("Oslo", "admitted"), ("Lima", "drifted")] {
        models.set("cheap", move |_| weather(city));
        eventually(&format!("the lane is {status}"), async || {
            gateway.chat("app").with(fields.clone()).await.ok();
            gateway.standing(CHEAP).await["status"] == status
        })
        .await;
    }
}

#[tokio::test]
async fn an_eval_that_misses_much_of_the_traffic_admits_nobody_and_says_so() {
    let (models, gateway) = routed("").await;
    let mostly_tools =
        |call: &Call| if call.prompt().ends_with(['0', '3', '7']) { right(call) } else { weather("Oslo") };
    models.set("best", mostly_tools);
    models.set("cheap", mostly_tools);
    gateway.drive_to_samples(CHEAP, 40).await;
    gateway.drive_until("it is told", async || !gateway.events("shadow.blind").await.is_empty()).await;
    assert_eq!(gateway.event("shadow.blind").await["route"], "app");
    assert_eq!(gateway.standing(CHEAP).await["status"], "insufficient_samples");
}

#[tokio::test]
async fn a_reference_that_disagrees_with_itself_is_reported() {
    let (models, gateway) = routed("").await;
    models.set("best", |call| if call.stream { right(call) } else { wrong(call) });
    models.set("cheap", wrong);
    eventually("self-agreement is reported", async || {
        gateway.chat("app").stream(true).await.ok();
        gateway.route().await["reference_self_agreement"] == 0.0
    })
    .await;
}

#[tokio::test]
async fn mirroring_stops_at_its_hourly_budget_and_traffic_does_not() {
    let (models, gateway) = routed("routes.app.shadow_budget_per_hour = 0.005").await;
    gateway.drive_until("the budget is spent", async || gateway.skipped("budget").await >= 10).await;
    models.forget_calls();
    gateway.drive_until("more are skipped", async || gateway.skipped("budget").await >= 50).await;
    assert!(models.calls_to("cheap").is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stuck_reference_fills_a_bounded_queue_and_memory_stays_flat() {
    const BODY_KIB: usize = 256;
    const REQUESTS: usize = 600;
    let (models, gateway) = routed(&format!("{SEPARATE_REFERENCE}\nlimits.shadow_queue_bytes = 2097152")).await;
    models.set("middle", |_| Reply::hang());
    models.set("best", |_| Reply::text("fine"));
    let padding = "x".repeat(BODY_KIB << 10);
    let resident_kib_after = async |requests: std::ops::Range<usize>| {
        for index in requests {
            let body = format!(r#"{{"model":"app","messages":[{{"role":"user","content":"{index} {padding}"}}]}}"#);
            gateway.post(CHAT, body).await.ok();
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
        status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let warm = resident_kib_after(0..100).await;
    let grown = resident_kib_after(100..100 + REQUESTS).await.saturating_sub(warm);
    // Half of the requests are sampled, so keeping them all would take twice this.
    assert!(grown < REQUESTS * BODY_KIB / 4, "grew by {grown} KiB");
    eventually("the overflow is counted", async || gateway.skipped("queue_full").await >= 200).await;
}

#[tokio::test]
async fn open_mirrored_calls_count_against_the_shadow_budget() {
    // A call to the challenger costs $0.0012.
    let (models, gateway) = routed("routes.app.shadow_budget_per_hour = 0.006").await;
    models.set("cheap", |_| Reply::hang());
    gateway.drive_until("the budget refuses mirrors", async || gateway.skipped("budget").await >= 10).await;
    assert!((1..=5).contains(&models.calls_to("cheap").len()), "{:?}", models.called());
}
