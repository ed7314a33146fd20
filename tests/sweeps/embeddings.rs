//! `embedding_similarity`, in sweeps and in shadow sampling.

use std::collections::HashSet;

use super::{fields, right_if};
use crate::support::*;

const SIMILAR: &str = "
    server.embedding_lane = 'sim:embed'
    lanes.'sim:embed'.price = { input = 1000.0, output = 0 }
    evals.same.graders = [{ kind = 'embedding_similarity' }]";

/// A wrong answer's cosine with a right one is 0.6.
fn embed(call: &Call) -> Reply {
    Reply::embeddings(call, |text| if text.starts_with("the answer") { vec![1.0, 0.0] } else { vec![3.0, 4.0] })
}

fn embedded(models: &Models) -> Vec<Value> {
    models.calls_to("embed").iter().flat_map(|call| call.json()["input"].as_array().unwrap().clone()).collect()
}

#[tokio::test]
async fn each_distinct_text_is_embedded_once_in_a_few_calls_and_is_paid_for_with_the_sweep() {
    let (models, gateway) = plain(SIMILAR).await;
    models.set("embed", embed);
    models.set("cheap", right_if(|row| row % 2 == 0));
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..200)).await, json!({"lanes": [CHEAP, MIDDLE]})).await;

    assert!((lane(&scorecard, CHEAP)["score"].as_f64().unwrap() - 0.8).abs() < 1e-9);
    assert_eq!([CHEAP, MIDDLE].map(|key| lane(&scorecard, key)["pass_rate"].clone()), [0.5, 1.0]);
    let texts = embedded(&models);
    assert_eq!((texts.len(), HashSet::<_>::from_iter(&texts).len()), (201, 201));
    assert!(models.calls_to("embed").len() <= 40);
    // Five words in each right answer, and three in the wrong one.
    assert_eq!([&scorecard["judge_cost"], &scorecard["billed_cost"]].map(money), ["1.003", "1.723"].map(usd));
}

#[tokio::test]
async fn a_text_that_cannot_be_embedded_costs_only_its_own_score() {
    let (models, gateway) = plain(SIMILAR).await;
    models.set("embed", |call| match call.json()["input"].to_string().contains("row 7") {
        true => Reply::error(400, "too_long", "Too long."),
        false => embed(call),
    });
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..10)).await, json!({"lanes": [CHEAP]})).await;
    assert_eq!(
        fields(lane(&scorecard, CHEAP), "score sample_size ungradeable"),
        json!([1.0, 9, {"embedding_failed": 1}])
    );
}

#[tokio::test]
async fn transcript_and_embedding_graders_score_mirrored_traffic() {
    let all = "[{ kind = 'embedding_similarity' }, { kind = 'wer' }, { kind = 'cer' }]";
    let (models, gateway) = routed(&SIMILAR.replace("[{ kind = 'embedding_similarity' }]", all)).await;
    models.set("embed", |_| Reply::error(500, "down", "Down."));
    gateway.drive_until("a failure is counted", async || gateway.skipped("embedding_failed").await > 0).await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");

    models.set("embed", embed);
    gateway.admit(CHEAP).await;
    let usage = gateway.list("/v1/usage").await;
    assert!(
        usage
            .iter()
            .any(|row| row["lane_key"] == "sim:embed" && row["purpose"] == "judge" && money(&row["cost"]) > usd("0"))
    );
    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
}
