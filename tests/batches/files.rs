//! The Files and Uploads API.

use store::testing::{RedisOptions, RedisServer};

use super::*;

const TWO_ORGS: &str = r#"
    keys.a = { secret_env = "KEY_A", org = "a" }
    keys.b = { secret_env = "KEY_B", org = "b" }
"#;
const KEY_A: &str = "secret-a-0123456789abcdef";
const KEY_B: &str = "secret-b-0123456789abcdef";

fn blobs(gateway: &Gateway) -> usize {
    std::fs::read_dir(gateway.folder().join("data/files/default")).unwrap().count()
}

#[tokio::test]
async fn a_plain_list_has_inputs_and_outputs_and_a_delete_removes_the_bytes() {
    let (_models, gateway) = plain("").await;
    let batch = gateway.run_batch(lines("a", 1, CHEAP)).await;
    let [input, output] = ["input_file_id", "output_file_id"].map(|field| batch[field].as_str().unwrap());
    let cases = [
        ("", vec![output, input]),
        ("?order=asc", vec![input, output]),
        ("?purpose=batch&limit=1", vec![input]),
        (&format!("?after={output}"), vec![input]),
    ];
    for (query, expected) in cases {
        assert_eq!(
            Vec::from_iter(gateway.list(&format!("/v1/files{query}")).await.iter().map(id)),
            expected,
            "{query}"
        );
    }
    for file in gateway.list("/v1/files").await {
        assert_eq!(count(&file["expires_at"]) - count(&file["created_at"]), 30 * 86_400);
        let path = format!("/v1/files/{}", id(&file));
        assert_eq!(gateway.get(&path).method("DELETE").await.ok().json()["deleted"], true);
        gateway.get(&format!("{path}/content")).await.assert_error(404, "file_not_found");
    }
    assert_eq!(gateway.list(&format!("/v1/batches/{}/results", id(&batch))).await.len(), 0);
    eventually("no bytes are left", async || blobs(&gateway) == 0).await;
}

#[tokio::test]
async fn a_batch_outlives_its_input_file() {
    let (models, gateway) = plain(NATIVE).await;
    models.provider.batch_api().script(sim::BatchScript { stall_after: Some(0), ..Default::default() });
    let batch = gateway.start_batch(lines("a", 2, CHEAP)).await;
    gateway.get(&format!("/v1/files/{}", batch["input_file_id"].as_str().unwrap())).method("DELETE").await.ok();
    models.provider.batch_api().script(Default::default());
    assert_eq!(gateway.ended(&batch).await["request_counts"]["completed"], 2);
}

#[tokio::test]
async fn a_bad_upload_is_refused_and_leaves_no_bytes() {
    let (_models, gateway) = plain("").await;
    let with = |fields: &[(&str, &str)], name| gateway.post("/v1/files", form(fields, (name, b"x"))).multipart();
    let cases = [
        (with(&[], "file"), "invalid_field"),
        (with(&[("purpose", "batch")], "other"), "invalid_field"),
        (with(&[("purpose", "batch"), ("expires_after[seconds]", "1")], "file"), "invalid_field"),
        (gateway.post("/v1/files", "{}"), "invalid_body"),
        (gateway.post("/v1/files", "no boundary here").multipart(), "invalid_body"),
    ];
    for (request, code) in cases {
        request.await.assert_error(400, code);
    }
    assert_eq!(blobs(&gateway), 0);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_file_is_never_in_memory_whole() {
    const MIB: usize = 1 << 20;
    let (_models, gateway) = plain("").await;
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let (before, content) =
        (peak(), format!("{}{}", lines("a", 1, CHEAP), format!("{}\n", " ".repeat(MIB)).repeat(160)));
    let batch = gateway.run_batch(&content).await;
    let download = gateway.get(&format!("/v1/files/{}/content", batch["input_file_id"].as_str().unwrap())).await.ok();
    assert!(download.body == content.as_bytes() && batch["request_counts"]["completed"] == 1);
    assert!(peak() - before < 100 * MIB, "{} MiB", (peak() - before) / MIB);
}

#[tokio::test]
async fn an_upload_joins_its_parts_in_the_order_named_and_checks_them() {
    let (_models, gateway) = plain("").await;
    let new = json!({"filename": "a.jsonl", "purpose": "batch", "bytes": 3, "mime_type": "text/jsonl"});
    let path = format!("/v1/uploads/{}", id(&gateway.post("/v1/uploads", new.to_string()).await.ok().json()));
    let add = |data: &str| gateway.post(&format!("{path}/parts"), form(&[], ("data", data.as_bytes()))).multipart();
    let (second, first) = (add("c").await.ok().json(), add("ab").await.ok().json());
    let complete = |parts: &[&str], md5| {
        gateway.post(&format!("{path}/complete"), json!({"part_ids": parts, "md5": md5}).to_string())
    };
    let (parts, md5) = ([id(&first), id(&second)], "900150983cd24fb0d6963f7d28e17f72");
    for (parts, md5) in [(&parts[..1], md5), (&["part_none"], md5), (&parts, "0")] {
        complete(parts, md5).await.assert_error(400, "invalid_field");
    }
    let file = complete(&parts, md5).await.ok().json()["file"].take();
    assert_eq!(gateway.get(&format!("/v1/files/{}/content", id(&file))).await.text(), "abc");
    add("d").await.assert_error(409, "upload_not_pending");
    gateway.post(&format!("{path}/cancel"), "").await.assert_error(409, "upload_not_pending");
}

#[tokio::test]
async fn other_purposes_go_to_the_provider_and_only_their_owner_may_name_them() {
    let models = Models::start().await;
    let mut gateway = Config::new(&models).with(TWO_ORGS).env("KEY_A", KEY_A).env("KEY_B", KEY_B).start().await;
    gateway.use_key(KEY_A);
    let file = gateway.upload("user_data", "a contract").await.ok().json();
    assert_eq!(models.provider.batch_api().files()[id(&file)], "a contract");
    assert_eq!(gateway.list("/v1/files").await, std::slice::from_ref(&file));

    let path = format!("/v1/files/{}", id(&file));
    let messages =
        json!({"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": id(&file)}}]}]});
    let chat = json!({"model": CHEAP, "messages": messages["messages"]}).to_string();
    let requests = [
        gateway.get(&format!("{path}/content")),
        gateway.post(CHAT, chat.replace("file_id", r"file\u005fid")),
        gateway.post(CHAT, chat),
        gateway.post("/v1/batches", json!({"items": [{"customer_item_id": "a", "input": messages}]}).to_string()),
        gateway.get(&path).method("DELETE"),
    ];
    for request in requests {
        assert_eq!(request.clone().key(KEY_B).await.error().1, "file_not_found");
        request.await.ok();
    }
    assert_eq!(models.provider.batch_api().files().len(), 0);
}

#[tokio::test]
async fn on_redis_files_need_a_shared_place_and_persistence_and_an_outage_is_a_503() {
    let (models, shared) = (Models::start().await, tempfile::tempdir().unwrap());
    let forgetful =
        RedisServer::start_with(RedisOptions { config: vec!["appendonly no".into()], ..Default::default() });
    let mut durable = RedisServer::start();
    let files_url = format!("store.files_url = 'file://{}'", shared.path().display());
    let on = |redis: &RedisServer, overlay| {
        Config::new(&models).with(&format!("store.redis_url = '{}'", redis.url())).with(overlay)
    };
    for (config, cause) in [(on(&durable, ""), "files_url"), (on(&forgetful, &files_url), "persistence")] {
        let gateway = config.start().await;
        let items = json!({"items": [{"customer_item_id": "a", "input": "x"}]});
        for response in [gateway.upload("batch", "x").await, gateway.post("/v1/batches", items.to_string()).await] {
            response.assert_error(501, "files_not_configured");
            assert!(
                response.text().contains(cause) && response.header("x-should-retry") == Some("false"),
                "{response:?}"
            );
        }
    }
    let gateway = on(&durable, &files_url).start().await;
    let order = gateway.order(lines("a", 1, CHEAP)).await;
    durable.kill();
    order.await.assert_error(503, "store_unavailable");
}
