//! Judges that look at images and videos.

use super::*;

const GENERATIONS: &str = "/v1/images/generations";
const CRITERIA: &str = "{ kind = 'model_labeler', lane = 'sim:judge', criteria = 'It shows what was asked for.' }";
const PAINTERS: &str = "
    lanes.'sim:painter'.price = { input = 0, output = 0, per_unit = 0.04 }
    lanes.'sim:sketcher'.price = { input = 0, output = 0, per_unit = 0.01 }\n";
/// The start of a PNG, and of a JPEG.
const GOOD: &str = "iVBORw0KGgo=";
const BAD: &str = "/9j/4AAQ";

fn image(base64: &str) -> Reply {
    Reply::json(json!({"created": 1, "data": [{"b64_json": base64, "url": null}]}).to_string())
}

/// It passes an answer whose last attachment is the good one.
fn critic(call: &Call) -> Reply {
    let case = case(call);
    case.verdict(f64::from(case.media.last().unwrap().ends_with(GOOD)), "I looked.")
}

#[tokio::test]
async fn a_sweep_makes_images_for_a_judge_to_score() {
    let (models, gateway) =
        plain(&(judged_by(CRITERIA) + PAINTERS + "evals.same.prompt = 'Draw {{item.input}}'")).await;
    models.set("judge", critic);
    models.set("painter", |_| image(GOOD));
    models.set("sketcher", |call| image(if call.json()["prompt"] == "Draw a cat" { GOOD } else { BAD }));
    let dataset =
        gateway.dataset(vec![json!({"input": {"input": "a cat", "size": "256x256"}}), json!({"input": "a dog"})]).await;
    let sweep = json!({"lanes": ["sim:painter", "sim:sketcher"], "endpoint": GENERATIONS});
    let scorecard = gateway.sweep(&dataset, sweep.clone()).await;

    assert_eq!(["sim:painter", "sim:sketcher"].map(|key| lane(&scorecard, key)["score"].clone()), [1.0, 0.5]);
    assert_eq!(money(&lane(&scorecard, "sim:painter")["billed_cost"]), usd("0.08"));
    let asked = json!({"model": "painter", "prompt": "Draw a cat", "size": "256x256"});
    assert!(models.calls_to("painter").iter().any(|call| call.uri.path() == GENERATIONS && call.json() == asked));
    let media = json!([{"kind": "image", "url": format!("data:image/jpeg;base64,{BAD}")}]);
    assert_eq!(lane(&gateway.sweep_items(&scorecard, "").await[1], "sim:sketcher")["media"], media);
    assert_eq!(
        fields(lane(&gateway.sweep(&dataset, sweep).await, "sim:sketcher"), "score reused_item_count"),
        json!([0.5, 2])
    );

    let selected = gateway.try_sweep(&dataset, json!({"lanes": ["auto:cheapest_2"], "endpoint": GENERATIONS})).await;
    assert_eq!(selected.json()["error"]["param"], "lanes");
}

#[tokio::test]
async fn a_route_for_images_is_gated_by_a_judge_that_sees_the_references_image_too() {
    let route = "routes.app = { lanes = ['sim:sketcher'], reference = 'sim:painter', fallback = 'sim:painter' }";
    let (models, gateway) = routed(&(judged_by(SCORER) + PAINTERS + route)).await;
    models.set("judge", critic);
    models.set("painter", |_| Reply::json(json!({"data": [{"url": "https://images.example/a.png"}]}).to_string()));
    let drawn = std::cell::Cell::new(0);
    for (base64, status) in [(GOOD, "admitted"), (BAD, "drifted")] {
        models.set("sketcher", move |_| image(base64));
        eventually(status, async || {
            let prompt = format!("cat {}", drawn.replace(drawn.get() + 1));
            gateway.post(GENERATIONS, json!({"model": "app", "prompt": prompt}).to_string()).await.ok();
            gateway.standing("sim:sketcher").await["status"] == status
        })
        .await;
    }
    let asked = case(&models.calls_to("judge")[0]);
    assert_eq!(asked.media, ["https://images.example/a.png".to_owned(), format!("data:image/png;base64,{GOOD}")]);
    assert!(asked.exhibits[0].starts_with("cat "), "{asked:?}");
}

#[tokio::test]
async fn the_judge_of_an_edit_sees_the_image_that_was_uploaded() {
    let route = "routes.app = { lanes = ['sim:sketcher'], reference = 'sim:painter', fallback = 'sim:painter' }";
    let (models, gateway) = routed(&(judged_by(CRITERIA) + PAINTERS + route)).await;
    models.set("judge", critic);
    ["painter", "sketcher"].into_iter().for_each(|model| models.set(model, |_| image(GOOD)));
    eventually("an edit is judged", async || {
        let body = form(&[("model", "app"), ("prompt", "Add a hat")], ("image", b"\xff\xd8\xff\xe0\x00\x10"));
        gateway.post("/v1/images/edits", body).multipart().await.ok();
        !models.calls_to("judge").is_empty()
    })
    .await;
    let asked = case(&models.calls_to("judge")[0]);
    assert_eq!((&*asked.exhibits[0], &asked.media[0]), ("Add a hat", &format!("data:image/jpeg;base64,{BAD}")));
}

#[tokio::test]
async fn a_video_goes_only_to_a_judge_that_is_declared_to_take_video() {
    let (models, mut gateway) = plain(&judged_by(CRITERIA)).await;
    models.set("judge", critic);
    let videos = json!([{"type": "video_url", "video_url": {"url": format!("data:video/mp4;base64,{GOOD}")}}]);
    let completion = json!({"choices": [{"message": {"content": null, "videos": videos}, "finish_reason": "stop"}]});
    models.set("cheap", move |_| Reply::json(completion.to_string()));
    let dataset = gateway.dataset(rows(0..1)).await;
    let scorecard = gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await;
    assert_eq!(fields(lane(&scorecard, CHEAP), "score ungradeable"), json!([null, {"judge_failed": 1}]));
    assert!(scorecard["judges"][0]["last_error"].as_str().unwrap().contains("`accepts`"), "{scorecard}");
    assert!(models.calls_to("judge").is_empty());

    gateway.reload("lanes.'sim:judge'.accepts = ['text', 'video']").await;
    assert_eq!(lane(&gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await, CHEAP)["score"], 1.0);
}
