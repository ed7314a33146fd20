//! Judges on mirrored traffic.

use super::*;

#[tokio::test]
async fn a_judge_admits_other_words_and_blocks_other_facts() {
    let (models, gateway) = routed(&judged_by(SCORER)).await;
    models.set("judge", fair);
    models.set("cheap", |call| Reply::text(format!("Well, {}!", right_answer(&call.prompt()))).tokens(1000, 100));
    gateway.admit(CHEAP).await;
    let asked = case(&models.calls_to("judge")[0]);
    assert_eq!(asked.expected, Some(right_answer(&asked.exhibits[0])));

    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
    eventually("judges' spend is shown apart, within the mirroring", async || {
        let spend = &gateway.route().await["spend"];
        usd("0") < money(&spend["judge"]) && money(&spend["judge"]) < money(&spend["shadow"])
    })
    .await;
}

#[tokio::test]
async fn criteria_need_no_reference_and_the_judge_spends_the_shadow_budget() {
    let labeler = "{ kind = 'model_labeler', lane = 'sim:judge', criteria = 'It is polite.' }";
    let (models, gateway) = routed(&(judged_by(labeler) + "routes.app.shadow_budget_per_hour = 0.05")).await;
    models.set("judge", fair);
    gateway.drive_until("the budget is spent", async || gateway.skipped("budget").await > 5).await;
    // The mirrored calls alone would have lasted for forty.
    assert!((1..=6).contains(&models.calls_to("judge").len()), "{:?}", models.called());
    assert_eq!(case(&models.calls_to("judge")[0]).expected, None);
}

#[tokio::test]
async fn a_judge_that_gives_no_verdict_proves_nothing_and_the_route_says_so() {
    let (models, gateway) = routed(&judged_by(SCORER)).await;
    models.set("judge", |_| Reply::text("Five stars for the purple giraffe."));
    gateway.drive_until("the route is blind", async || !gateway.events("shadow.blind").await.is_empty()).await;
    gateway.drive_until("failures are counted", async || gateway.skipped("judge_no_verdict").await > 0).await;

    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    let route = gateway.route().await.to_string();
    assert!(route.contains("The judge sim:judge gave no verdict"), "{route}");
    assert!(!route.contains("giraffe") && !gateway.log().contains("giraffe"));
}

#[tokio::test]
async fn a_new_version_of_the_judge_starts_fresh_scorecards() {
    let (models, mut gateway) = routed(&judged_by(SCORER)).await;
    models.set("judge", fair);
    gateway.admit(CHEAP).await;
    gateway.reload("lanes.'sim:judge'.version = 'next'").await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
}

#[tokio::test]
async fn a_batchs_quote_and_bill_include_the_verdicts_on_its_sample() {
    let (models, gateway) = routed(&judged_by(SCORER)).await;
    models.set("judge", fair);
    let quote = gateway.order(lines("q", 40, "app")).await.at("/v1/quotes/model").await.ok().json();
    assert!(money(&quote["pricing_estimate"]["judge_cost"]) > usd("0"), "{quote}");
    let batch = gateway.run_batch(lines("q", 40, "app")).await;
    let asked = Decimal::from(models.calls_to("judge").len());
    assert!(asked > usd("0") && money(&lane(&batch, JUDGE)["judge_cost"]) == usd("0.01") * asked, "{batch}");
}
