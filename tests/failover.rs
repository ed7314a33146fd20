//! When a lane fails: who takes over, and which failures cool it.

use crate::support::*;

fn down(_: &Call) -> Reply {
    Reply::error(500, "server_error", "something broke")
}

fn rate_limited(_: &Call) -> Reply {
    Reply::error(429, "rate_limit_exceeded", "slow down")
}

fn retry_after(response: &Response) -> u64 {
    assert_eq!(response.error().0, 429, "{response:?}");
    response.header("retry-after").expect("no Retry-After").parse().unwrap()
}

#[tokio::test]
async fn a_failing_lane_hands_over_to_the_next_admitted_lane_and_then_the_fallback() {
    let (models, gateway) = admitted("").await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    models.set("cheap", down);
    assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));
    models.set("middle", down);
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert_eq!(models.called(), ["cheap", "cheap", "middle", "cheap", "middle", "best"]);
}

#[tokio::test]
async fn an_unproven_lane_never_takes_over() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    models.set("best", down);
    assert_eq!(gateway.chat("app").await.error().0, 500);
    assert!(models.calls_to("cheap").is_empty());
}

#[tokio::test]
async fn any_failure_before_the_first_content_is_hidden_from_the_client() {
    const ROLE: &str = "data: {\"id\":\"failed\",\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\"}}]}\n\n";
    let failures: [fn(&Call) -> Reply; 4] = [
        |call| right(call).break_after(1, Break::End),
        |call| right(call).break_after(1, Break::Reset),
        |_| Reply::error(200, "overloaded", "failed"),
        |_| Reply::events([ROLE, "data: {\"error\":{\"message\":\"failed\"}}\n\n"]),
    ];
    let (models, gateway) = admitted("").await;
    for failure in failures {
        models.set("cheap", failure);
        for stream in [false, true] {
            let response = gateway.chat("app").prompt("this").stream(stream).await;
            assert_eq!(response.served(), (MIDDLE, "passed"));
            assert_eq!(response.content(), right_answer("this"));
            assert!(!response.text().contains("failed"), "{response:?}");
        }
        // A success keeps the failures from adding up to a cool-down.
        models.set("cheap", right);
        assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    }
}

#[tokio::test]
async fn a_lane_that_times_out_hands_over() {
    let (models, gateway) = admitted(r#"providers.sim.first_byte_timeout = "2s""#).await;
    models.set("cheap", |_| Reply::hang());
    assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));
}

#[tokio::test]
async fn after_content_a_failure_is_shown_and_no_other_lane_is_called() {
    let (models, gateway) = admitted("").await;
    models.set("cheap", |call| right(call).break_after(2, Break::Close));
    gateway.chat("app").stream(true).await.assert_stream_failed();
    assert_eq!(models.called(), ["cheap"]);
}

#[tokio::test]
async fn three_server_errors_in_a_row_cool_a_lane() {
    let (models, gateway) = admitted("").await;
    models.set("cheap", down);
    for _ in 0..3 {
        assert_eq!(gateway.health(CHEAP).await, "healthy");
        assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));
    }
    // The first pause is short, and on a busy machine may be over before the next request.
    gateway
        .drive_until("the lane is left alone", async || {
            let called = models.called();
            models.forget_calls();
            called == ["middle"] && gateway.health(CHEAP).await == "cooling"
        })
        .await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "admitted");
}

#[tokio::test]
async fn a_lane_that_is_rate_limited_or_out_of_credit_cools_at_once() {
    let refusals: [fn(&Call) -> Reply; 4] = [
        |call| rate_limited(call).header("retry-after", "60"),
        |_| Reply::error(402, "payment_required", "Insufficient credits"),
        |_| Reply::error(429, "insufficient_quota", "You exceeded your current quota"),
        |_| Reply::error(400, "invalid_request_error", "You have reached your specified API usage limits."),
    ];
    for refusal in refusals {
        let (models, gateway) = admitted("").await;
        models.set("cheap", refusal);
        for _ in 0..2 {
            assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));
        }
        assert_eq!(models.called(), ["cheap", "middle", "middle"]);
    }
}

#[tokio::test]
async fn a_cooled_lane_returns_once_its_retry_after_has_passed() {
    let (models, gateway) = admitted("").await;
    models.set("cheap", |call| rate_limited(call).header("retry-after", "1"));
    assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));
    models.set("cheap", right);
    eventually("the lane serves again", async || gateway.chat("app").await.served() == (CHEAP, "passed")).await;
    assert_eq!(gateway.health(CHEAP).await, "healthy");
}

#[tokio::test]
async fn when_every_lane_has_asked_for_a_pause_the_client_is_told_and_none_is_called() {
    let (models, gateway) = admitted("").await;
    for model in ["cheap", "middle", "best"] {
        models.set(model, |call| rate_limited(call).header("retry-after", "60"));
    }
    for _ in 0..3 {
        assert!((1..=60).contains(&retry_after(&gateway.chat("app").await)));
    }
    assert_eq!(models.called(), ["cheap", "middle", "best"]);
}

#[tokio::test]
async fn a_429_has_retry_after_even_when_the_providers_had_none() {
    let (models, gateway) = plain("").await;
    models.set("cheap", rate_limited);
    assert!(retry_after(&gateway.chat(CHEAP).await) >= 1);
}

#[tokio::test]
async fn a_rejected_request_goes_straight_to_the_fallback_and_cools_nothing() {
    let (models, gateway) = admitted("").await;
    for status in [400, 422, 400, 422] {
        models.set("cheap", move |_| Reply::error(status, "context_length_exceeded", "too long"));
        assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    }
    assert_eq!(models.called(), ["cheap", "best"].repeat(4));
    assert_eq!(gateway.health(CHEAP).await, "healthy");
}

#[tokio::test]
async fn a_clients_own_mistake_comes_back_as_it_is_and_cools_nothing() {
    let (models, gateway) = admitted("").await;
    for model in ["cheap", "best"] {
        models.set(model, |_| Reply::error(400, "invalid_value", "temperature is out of range"));
    }
    for _ in 0..5 {
        gateway.chat("app").await.assert_error(400, "invalid_value");
    }
    assert_eq!([gateway.health(CHEAP).await, gateway.health(BEST).await], ["healthy"; 2]);
}

#[tokio::test]
async fn an_outage_is_not_multiplied_by_retries() {
    const REQUESTS: usize = 300;
    let (models, gateway) = admitted("").await;
    for model in ["cheap", "middle", "best"] {
        models.set(model, down);
    }
    for _ in 0..REQUESTS {
        assert!(gateway.chat("app").await.error().0 >= 500);
    }
    assert!(models.calls().len() < 2 * REQUESTS, "{} calls", models.calls().len());
}

#[tokio::test]
async fn a_lane_that_keeps_failing_is_named_in_its_routes_warnings_until_it_answers() {
    let (models, gateway) = admitted("").await;
    models.set("cheap", |_| Reply::error(404, "model_not_found", "retired"));
    for _ in 0..3 {
        gateway.chat("app").await.ok();
    }
    let warning = "The last 3 calls to sim:cheap from this node failed: it answered 404 Not Found.";
    assert_eq!(gateway.route().await["warnings"], json!([warning]));
    assert_eq!(gateway.logged("call failed").len(), 1);
    models.set("cheap", right);
    gateway.chat("app").await.ok();
    assert_eq!(gateway.route().await["warnings"], json!([]));
}
