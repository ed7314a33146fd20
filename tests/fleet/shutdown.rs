//! SIGTERM.

use tokio::net::TcpStream;

use super::*;

/// Only a gateway that wrongly waits out a setting this long makes a test give up.
const FOREVER: &str = "'1h'";

async fn unready(node: &Gateway) {
    eventually("the readiness probe fails", async || node.get("/readyz").await.status == 503).await;
}

#[tokio::test]
async fn during_drain_delay_a_node_is_unready_but_accepts_and_a_second_signal_ends_it() {
    let (_models, mut node) = plain(&format!("server.drain_delay = {FOREVER}")).await;
    node.get("/readyz").await.ok();
    node.signal(Signal::TERM);
    unready(&node).await;
    node.get("/healthz").await.ok();
    for _ in 0..3 {
        assert_eq!(node.chat(CHEAP).await.ok().header("connection"), Some("close"));
    }
    assert!(node.stop(Signal::TERM).await.success());
    node.start_again().await;
    assert_eq!(requests_booked(&[node]).await, 3);
}

#[tokio::test]
async fn an_open_stream_finishes_its_score_and_spend_are_stored_and_the_node_exits_at_once() {
    let (models, _redis, [mut node, other]) = fleet(&format!("server.drain_timeout = {FOREVER}")).await;
    let rest = Latch::default();
    let held = rest.clone();
    models.set("middle", move |call| right(call).pause_after(2, held.opened()));
    let sampling = json!({"shadow_sampling": {"eval_id": "same", "rate": 1.0, "lane": BEST}});
    let stream = node.chat(MIDDLE).with(sampling).stream(true).open().await;
    let _idle = TcpStream::connect(node.address).await.unwrap();

    node.signal(Signal::TERM);
    eventually("the node stops accepting", async || TcpStream::connect(node.address).await.is_err()).await;
    rest.open();
    assert!(stream.finish().await.content().starts_with("the answer"));
    assert!(node.exit().await.success());
    assert_eq!(other.usage(MIDDLE, 1, "cost").await, usd("0.0024"));
    eventually("the score arrives", async || other.scorecard("same", MIDDLE).await["sample_size"] == 1).await;
}

#[tokio::test]
async fn a_stream_that_outlasts_drain_timeout_is_closed_and_still_charged() {
    let (models, mut node) = plain("server.drain_timeout = '100ms'").await;
    models.set("cheap", |call| right(call).pause_after(2, std::future::pending()));
    let _stream = node.chat(CHEAP).stream(true).open().await;
    assert!(node.stop(Signal::TERM).await.success());
    node.start_again().await;
    assert!(node.usage(CHEAP, 1, "cost").await > Decimal::ZERO);
}
