//! Filtering and paging a sweep's rows, and choosing the key that pays for it.

use crate::support::*;

const ADMIN: &str = "admin-secret-0123456789abcdef";
const LIMITED: &str = "limited-secret-0123456789abcdef";

#[tokio::test]
async fn rows_are_filtered_by_outcome_and_paged_by_offset_or_cursor() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |call| if row_of(call).is_multiple_of(70) { wrong(call) } else { right(call) });
    models.set("middle", |call| match row_of(call) {
        140 => wrong(call),
        199 => Reply::error(400, "context_length_exceeded", "too long"),
        _ => right(call),
    });
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..250)).await, json!({"lanes": [CHEAP, MIDDLE]})).await;
    let items = format!("/v1/sweeps/{}/items", scorecard["sweep_id"].as_str().unwrap());
    let cases: [(&str, &[usize], u64); 8] = [
        ("offset=199&limit=3", &[199, 200, 201], 250),
        ("offset=250", &[], 250),
        ("filter=failures", &[0, 70, 140, 199, 210], 5),
        ("filter=failures&offset=1&limit=2", &[70, 140], 5),
        ("filter=failures&after=140", &[199, 210], 5),
        ("filter=failures&lane=sim:middle", &[140, 199], 2),
        ("filter=regressions&lane=sim:middle", &[0, 70, 210], 3),
        ("filter=unscored", &[199], 1),
    ];
    for (query, numbers, total) in cases {
        let page = gateway.report(&format!("{items}?{query}")).await;
        let rows = page["data"].as_array().unwrap();
        let ids = Vec::from_iter(rows.iter().map(|row| row["customer_item_id"].clone()));
        assert_eq!(ids, Vec::from_iter(numbers.iter().map(|number| format!("r{number}"))), "{query}");
        assert_eq!(page["total"], total, "{query}");
        for (row, number) in rows.iter().zip(numbers) {
            assert_eq!(lane(row, CHEAP)["passed"], number % 70 != 0, "{query}: {row}");
        }
    }
    for query in ["filter=regressions", "lane=sim:cheap", "filter=failures&lane=sim:best"] {
        gateway.get(&format!("{items}?{query}")).await.assert_error(400, "invalid_field");
    }
}

#[tokio::test]
async fn a_filter_follows_a_running_sweep() {
    let (models, gateway) = plain("").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("cheap", move |call| if row_of(call) == 2 { wrong(call).after(held.opened()) } else { wrong(call) });
    let sweep = gateway.start_sweep(&gateway.dataset(rows(0..3)).await, json!({"lanes": [CHEAP]})).await;
    let failures = async || gateway.report(&format!("/v1/sweeps/{sweep}/items?filter=failures")).await["total"].take();
    eventually("two rows have failed", async || failures().await == 2).await;
    latch.open();
    gateway.final_scorecard(&sweep).await;
    assert_eq!(failures().await, 3);
}

#[tokio::test]
async fn an_admin_chooses_the_key_that_pays_and_sees_what_is_left_of_the_budget() {
    let keys = r#"
        orgs.default.monthly_budget = 10.0
        keys.admin = { secret_env = "ADMIN_KEY", admin = true }
        keys.limited = { secret_env = "LIMITED_KEY", admin = true, models = ["sim:cheap"] }
        keys.research = { secret_env = "RESEARCH_KEY", project = "lab" }
        keys.stranger = { secret_env = "STRANGER_KEY", org = "other" }
    "#;
    let (models, research) = (Models::start().await, "research-secret-0123456789abcdef");
    let config = Config::new(&models).with(keys).env("ADMIN_KEY", ADMIN).env("LIMITED_KEY", LIMITED);
    let mut gateway =
        config.env("RESEARCH_KEY", research).env("STRANGER_KEY", "stranger-0123456789abcdef").start().await;
    gateway.use_key(ADMIN);
    let listed = gateway.get("/v1/keys").await.ok();
    assert!(!listed.text().contains("secret") && !listed.text().contains("stranger"), "{listed:?}");
    let current = Vec::from_iter(gateway.list("/v1/keys").await.iter().map(|key| json!([key["name"], key["current"]])));
    assert_eq!(json!(current), json!([["admin", true], ["limited", false], ["research", false]]));
    gateway.get("/v1/keys").key(research).await.assert_error(403, "admin_key_required");

    let dataset = gateway.dataset(rows(0..5)).await;
    gateway.sweep(&dataset, json!({"lanes": [BEST], "key": "research"})).await;
    let usage = gateway.report("/v1/usage?group_by=key,project").await;
    assert_eq!((&usage["data"][0]["key"], &usage["data"][0]["project"]), (&json!("research"), &json!("lab")));
    assert_eq!((money(&usage["cost"]), money(&usage["budget_left"])), (usd("0.06"), usd("9.94")));
    assert_eq!(gateway.get("/v1/usage").key(research).await.ok().json()["budget_left"], Value::Null);

    let as_key = |key| json!({"lanes": [BEST], "key": key});
    gateway.try_sweep(&dataset, as_key("stranger")).await.assert_error(404, "key_not_found");
    gateway.try_sweep(&dataset, as_key("limited")).await.assert_error(403, "model_not_allowed");
    gateway.use_key(LIMITED);
    gateway.try_sweep(&dataset, as_key("admin")).await.assert_error(400, "invalid_field");
}
