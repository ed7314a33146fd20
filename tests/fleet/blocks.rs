//! An operator's blocks.

use super::*;

#[tokio::test]
async fn a_block_and_its_lifting_reach_every_node_and_are_told_once() {
    let (_models, _redis, nodes) = admitted_fleet::<3>("routes.app.alert_rate = 0.5").await;
    for (verb, status, served) in [("block", 409, (BEST, "fallback")), ("unblock", 200, (CHEAP, "passed"))] {
        tokio::join!(order(&nodes[0], verb, CHEAP), order(&nodes[1], verb, CHEAP)).0.ok();
        assert_eq!(nodes[0].chat(CHEAP).await.status, status);
        all_answer(&nodes, CHEAP, status).await;
        for node in &nodes {
            assert_eq!(node.chat("app").await.served(), served);
        }
        assert_eq!(nodes[2].events(&format!("lane.{verb}ed")).await.len(), 1);
    }
    assert_eq!(nodes[2].events("route.fallback").await.len(), 1);
    order(&nodes[0], "block", "sim:chaep").await.assert_error(404, "lane_not_found");
}

#[tokio::test]
async fn after_redis_is_emptied_the_latest_orders_stand_whichever_node_restores_first() {
    let (models, redis, mut nodes) = fleet::<2>("").await;
    order(&nodes[1], "block", CHEAP).await.ok();
    nodes[1].stop(Signal::TERM).await;
    all_answer(&nodes[..1], CHEAP, 409).await;
    order(&nodes[0], "unblock", CHEAP).await.ok();
    order(&nodes[0], "block", MIDDLE).await.ok();

    nodes[0].signal(Signal::STOP);
    redis.command::<()>(&["FLUSHALL"]);
    nodes[1].start_again().await;
    nodes[0].signal(Signal::CONT);
    all_answer(&nodes, MIDDLE, 409).await;
    all_answer(&nodes, CHEAP, 200).await;
    let [newcomer] = start(&on_redis(&models, &redis.url())).await;
    newcomer.chat(MIDDLE).await.assert_error(409, "lane_blocked");
}
