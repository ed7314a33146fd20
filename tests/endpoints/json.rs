use super::*;

#[tokio::test]
async fn each_endpoint_is_priced_by_what_it_reports() {
    let (_models, gateway) = start(r#"lanes."sim:writer".price = { input = 1.0, output = 2.0 }"#).await;
    let cases = [
        ("embeddings", json!({"model": "embed", "input": "a"}), "0.0010"),
        ("completions", json!({"model": "writer", "prompt": "a"}), "0.0012"),
        ("images/generations", json!({"model": "painter", "prompt": "a"}), "0.0485"),
        ("images/generations", json!({"model": "good-ear", "prompt": "a"}), "0.0010"),
    ];
    for (path, body, cost) in cases {
        let response = gateway.post(&format!("/v1/{path}"), body.to_string()).await.ok();
        assert_eq!((response.header("x-lanekeeper-cost"), response.served().1), (Some(cost), "ungated"), "{path}");
    }

    let streamed = json!({"model": "painter", "prompt": "a", "stream": true});
    assert_eq!(gateway.post("/v1/images/generations", streamed.to_string()).await.ok().events().len(), 2);
    assert_eq!(gateway.usage("sim:painter", 2, "cost").await, usd("0.097"));

    let streamed = json!({"model": "writer", "prompt": "a", "stream": true});
    assert!(!gateway.post("/v1/completions", streamed.to_string()).await.ok().text().contains("prompt_tokens"));
    assert_eq!(gateway.usage("sim:writer", 2, "cost").await, usd("0.0024"));
}

#[tokio::test]
async fn speech_is_relayed_as_it_arrives_and_priced_by_the_character() {
    let (models, gateway) = start("").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("voice", move |_| Reply::raw("audio/mpeg", ["first", "second"]).pause_after(1, held.opened()));
    let speak = || gateway.post("/v1/audio/speech", r#"{"model":"voice","input":"héllo","voice":"a"}"#);
    let mut open = speak().open().await;
    open.read_until("first").await;
    latch.open();
    let response = open.finish().await.ok();
    assert_eq!((response.text(), response.header("content-type")), ("firstsecond", Some("audio/mpeg")));
    assert_eq!(gateway.usage("sim:voice", 1, "cost").await, usd("0.0001"));

    // A lane that charges by the token is told none, so the call's cost is unknown and not zero.
    gateway.post("/v1/audio/speech", r#"{"model":"painter","input":"a"}"#).await.ok();
    assert_eq!(gateway.usage("sim:painter", 1, "unpriced").await, 1.into());
}

#[tokio::test]
async fn embeddings_never_move_to_another_model() {
    let route = "[routes.all]\nmatch.model = 'embed'\neval = 'same'\nmin_score = 0.5\nlanes = ['sim:cheap']
        reference = 'sim:best'\nfallback = 'sim:best'\nshadow_rate = 0.5";
    let (models, gateway) = start(route).await;
    let embed = || gateway.post("/v1/embeddings", r#"{"model":"embed","input":"a"}"#);
    for _ in 0..4 {
        assert_eq!(embed().await.ok().served(), ("sim:embed", "ungated"));
    }
    models.set("embed", |_| Reply::error(500, "down", "down"));
    assert_eq!(embed().await.status, 500);
    let refused = embed().with(json!({"routing_mode": "cheapest", "lanes": [CHEAP]})).await;
    assert_eq!((refused.status, &refused.json()["error"]["param"]), (400, &json!("routing_mode")));
    assert_eq!(models.called(), ["embed"; 5]);

    // Nor does chat move to a model that cannot chat, however cheap it looks.
    assert_eq!(gateway.chat("x").with(json!({"routing_mode": "cheapest"})).await.ok().served().0, CHEAP);
}

#[tokio::test]
async fn a_request_with_no_model_is_sent_without_one() {
    let (models, gateway) = start("").await;
    for (path, body) in [("/v1/moderations", r#"{"input": "a"}"#), ("/v1/images/generations", r#"{"prompt": "a"}"#)] {
        gateway.post(path, body).await.ok();
        assert_eq!(models.last_call().body, body);
    }
    gateway.post("/v1/embeddings", r#"{"input": "a"}"#).await.assert_error(400, "missing_model");
}

#[tokio::test]
async fn an_answer_that_is_cut_short_or_is_no_answer_is_an_error() {
    let (models, gateway) = start("").await;
    let paint = |stream| gateway.post("/v1/images/generations", r#"{"model":"painter"}"#).stream(stream);
    models.set("painter", |call| as_openai(call).break_after(1, Break::End));
    paint(true).await.assert_stream_failed();
    models.set("painter", |_| Reply::error(200, "moderation_blocked", "no"));
    assert_eq!(paint(false).await.status, 502);
    models.set("ear", |_| Reply::raw("text/html", ["<p>Sign in</p>"]));
    assert_eq!(gateway.post(TRANSCRIPTIONS, form(&[("model", "ear")], ("file", b"a"))).multipart().await.status, 502);
}

#[tokio::test]
async fn an_image_edit_cannot_name_a_file_of_another_owner() {
    let models = Models::start().await;
    let keys = "keys = { a = { secret_env = 'A', org = 'a' }, b = { secret_env = 'B', org = 'b' } }";
    let mut gateway = Config::new(&models).with(keys).env("A", "secret-a").env("B", "secret-b").start().await;
    gateway.use_key("secret-a");
    for body in [json!({"images": [{"file_id": "file-x"}]}), json!({"mask": {"file_id": "file-x"}})] {
        assert_eq!(gateway.post("/v1/images/edits", body.to_string()).await.status, 404);
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn embeddings_run_as_a_batch_in_both_ways() {
    for way in ["calls", "native"] {
        let (models, gateway) = start(&format!("providers.sim.batch = '{way}'")).await;
        let line =
            |id, url| json!({"custom_id": id, "method": "POST", "url": url, "body": {"model": "embed", "input": "a"}});
        let order = async |lines: [Value; 2]| {
            let request = gateway.order(format!("{}\n{}\n", lines[0], lines[1])).await;
            gateway.ended(&request.with(json!({"endpoint": "/v1/embeddings"})).await.ok().json()).await
        };
        let batch = order([line("a", "/v1/embeddings"), line("b", "/v1/embeddings")]).await;
        assert_eq!((&batch["endpoint"], money(&batch["actual_cost"])), (&json!("/v1/embeddings"), usd("0.002")));
        assert_eq!(gateway.results(&batch).await["b"]["response"]["body"]["data"][0]["embedding"][1], -2);
        assert_eq!(models.calls().is_empty(), way == "native");

        let mixed = order([line("a", "/v1/embeddings"), line("b", "/v1/moderations")]).await;
        let error = &mixed["errors"]["data"][0];
        assert_eq!((&error["code"], &error["line"]), (&json!("url_mismatch"), &json!(2)));
    }
}
