//! A key of one organization can read or change nothing of another's. Every endpoint has a row in [`ENDPOINTS`].

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::*;

/// Part of the name of everything that the owner has, and of nothing that the stranger has.
const MARK: &str = "acme";
pub(crate) const OWNER: &str = "owner-secret-0123456789abcdef";
pub(crate) const MEMBER: &str = "member-secret-0123456789abcdef";
const STRANGER: &str = "stranger-secret-0123456789abcdef";

const ORGS: &str = r#"
    keys.acme-key = { secret_env = "OWNER_KEY", org = "acme", admin = true, project = "acme-project" }
    keys.acme-member = { secret_env = "MEMBER_KEY", org = "acme" }
    keys.stranger = { secret_env = "STRANGER_KEY", org = "other", admin = true }
    evals.acme-eval = { org = "acme", graders = [{ kind = "exact_match" }] }
    evals.same.org = "other"
    lanes."sim:stuck".price = { input = 50.0, output = 50.0 }
"#;

/// What the stranger, an admin of their own organization, gets by sending the owner's request.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    /// Success, with none of what the owner sees there.
    OwnView,
    /// This error, where the owner succeeds.
    Refused(u16),
    /// Success, as a change to the stranger's own organization.
    OwnChange,
    /// Success, with what is the same for everyone.
    Common,
}
use Outcome::*;

/// The method and pattern in the router, a path to ask for, a body, and the outcome.
/// `$name` in a path or a body stands for the id that [`furnish`] gives under that name.
#[rustfmt::skip]
pub(crate) const ENDPOINTS: &[(&str, &str, &str, Outcome)] = &[
    ("GET /metrics", "/metrics", "", OwnView),
    ("GET /openapi.json", "/openapi.json", "", Common),
    ("GET /v1/models", "/v1/models", "", OwnView),
    ("GET /v1/models/{*id}", "/v1/models/acme-route", "", Refused(404)),
    ("GET /v1/lanes", "/v1/lanes", "", OwnView),
    ("GET /v1/lanes", "/v1/lanes?catalogue=true&provider=openai&search=gpt-5.4&min_context=128k", "", Common),
    ("GET /v1/routes", "/v1/routes", "", OwnView),
    ("GET /v1/routes/{*name}", "/v1/routes/acme-route", "", Refused(404)),
    ("GET /v1/evals/{id}/scorecard", "/v1/evals/acme-eval/scorecard", "", Refused(404)),
    ("GET /v1/events", "/v1/events", "", OwnView),
    ("GET /v1/events", "/v1/events?route=acme-route", "", OwnView),
    ("GET /v1/history", "/v1/history?route=acme-route", "", Refused(404)),
    ("GET /v1/keys", "/v1/keys", "", OwnView),
    ("GET /v1/usage", "/v1/usage", "", OwnView),
    ("GET /v1/usage", "/v1/usage?key=acme-key&project=acme-project&route=acme-route", "", OwnView),
    ("POST /v1/lanes/block", "/v1/lanes/block", r#"{"lane": "sim:cheap", "reason": "theirs"}"#, OwnChange),
    ("POST /v1/lanes/unblock", "/v1/lanes/unblock", r#"{"lane": "sim:middle"}"#, OwnChange),
    ("GET /v1/responses/{id}", "/v1/responses/$response", "", Refused(404)),
    ("GET /v1/responses/{id}/input_items", "/v1/responses/$response/input_items", "", Refused(404)),
    ("POST /v1/responses/{id}/cancel", "/v1/responses/$response/cancel", "", Refused(404)),
    ("DELETE /v1/responses/{id}", "/v1/responses/$response", "", Refused(404)),
    ("GET /v1/conversations/{id}", "/v1/conversations/$conversation", "", Refused(404)),
    ("POST /v1/conversations/{id}", "/v1/conversations/$conversation", "{}", Refused(404)),
    ("DELETE /v1/conversations/{id}", "/v1/conversations/$conversation", "", Refused(404)),
    ("GET /v1/conversations/{id}/items", "/v1/conversations/$conversation/items", "", Refused(404)),
    ("POST /v1/conversations/{id}/items", "/v1/conversations/$conversation/items", "{}", Refused(404)),
    ("GET /v1/conversations/{id}/items/{item}", "/v1/conversations/$conversation/items/$conversation", "", Refused(404)),
    ("DELETE /v1/conversations/{id}/items/{item}", "/v1/conversations/$conversation/items/$conversation", "", Refused(404)),
    ("POST /v1/conversations", "/v1/conversations", "{}", OwnChange),
    ("POST /v1/responses/input_tokens", "/v1/responses/input_tokens", GOING_ON, Refused(400)),
    ("POST /v1/responses/compact", "/v1/responses/compact", GOING_ON, Refused(400)),
    ("GET /v1/files", "/v1/files", "", OwnView),
    ("GET /v1/files/{id}", "/v1/files/$input", "", Refused(404)),
    ("GET /v1/files/{id}/content", "/v1/files/$input/content", "", Refused(404)),
    ("GET /v1/files/{id}/content", "/v1/files/$output/content", "", Refused(404)),
    ("GET /v1/batches", "/v1/batches", "", OwnView),
    ("GET /v1/batches/{id}", "/v1/batches/$batch", "", Refused(404)),
    ("GET /v1/batches/{id}/results", "/v1/batches/$batch/results", "", Refused(404)),
    ("POST /v1/batches/{id}/cancel", "/v1/batches/$cancelled/cancel", "", Refused(404)),
    ("POST /v1/batches", "/v1/batches", ORDER, Refused(404)),
    ("POST /v1/quotes/model", "/v1/quotes/model", ORDER, Refused(404)),
    ("POST /v1/quotes/model", "/v1/quotes/model", INLINE, OwnChange),
    ("POST /v1/files", "/v1/files", FORM, OwnChange),
    ("DELETE /v1/files/{id}", "/v1/files/$output", "", Refused(404)),
    ("POST /v1/uploads", "/v1/uploads", UPLOAD, OwnChange),
    ("POST /v1/uploads/{id}/parts", "/v1/uploads/$upload/parts", FORM, Refused(404)),
    ("POST /v1/uploads/{id}/complete", "/v1/uploads/$upload/complete", r#"{"part_ids": []}"#, Refused(404)),
    ("POST /v1/uploads/{id}/cancel", "/v1/uploads/$spare/cancel", "", Refused(404)),
    ("GET /v1/datasets", "/v1/datasets", "", OwnView),
    ("GET /v1/datasets/{id}", "/v1/datasets/$dataset", "", Refused(404)),
    ("GET /v1/datasets/{id}/items", "/v1/datasets/$dataset/items", "", Refused(404)),
    ("GET /v1/evals", "/v1/evals", "", OwnView),
    ("GET /v1/evals/{id}", "/v1/evals/$eval", "", Refused(404)),
    ("GET /v1/sweeps", "/v1/sweeps", "", OwnView),
    ("GET /v1/sweeps/{id}", "/v1/sweeps/$sweep", "", Refused(404)),
    ("GET /v1/sweeps/{id}/scorecard", "/v1/sweeps/$sweep/scorecard", "", Refused(404)),
    ("GET /v1/sweeps/{id}/items", "/v1/sweeps/$sweep/items", "", Refused(404)),
    ("GET /v1/sweeps/{id}/items", "/v1/sweeps/$sweep/items?filter=failures", "", Refused(404)),
    ("POST /v1/sweeps/{id}/cancel", "/v1/sweeps/$stopped/cancel", "", Refused(404)),
    ("POST /v1/sweeps", "/v1/sweeps", r#"{"dataset_id": "$dataset", "eval_id": "$eval", "lanes": ["sim"]}"#, Refused(404)),
    ("POST /v1/sweeps", "/v1/sweeps", r#"{"promote_from": {"sweep_id": "$sweep", "min_score": 0}}"#, Refused(404)),
    ("POST /v1/datasets", "/v1/datasets", r#"{"file_id": "$input"}"#, Refused(404)),
    ("POST /v1/evals", "/v1/evals", r#"{"graders": [{"kind": "wer"}]}"#, OwnChange),
    ("GET /v1/logs", "/v1/logs", "", OwnView),
    ("GET /v1/logs/{id}", "/v1/logs/$log", "", Refused(404)),
    ("GET /v1/routes/{name}/disagreements", "/v1/routes/acme-route/disagreements", "", Refused(404)),
    ("POST /v1/datasets", "/v1/datasets", r#"{"from_logs": {}}"#, Refused(400)),
    ("DELETE /v1/logs/{id}", "/v1/logs/$log", "", Refused(404)),
    ("DELETE /v1/logs", "/v1/logs", "", OwnChange),
    ("DELETE /v1/datasets/{id}", "/v1/datasets/$dataset", "", Refused(404)),
    ("DELETE /v1/evals/{id}", "/v1/evals/$eval", "", Refused(404)),
];

const ORDER: &str = r#"{"input_file_id": "$input", "endpoint": "/v1/chat/completions", "completion_window": "24h"}"#;
const INLINE: &str = r#"{"items": [{"customer_item_id": "a", "input": "Hi"}], "lanes": ["sim:best"]}"#;
const GOING_ON: &str = r#"{"model": "sim:best", "previous_response_id": "$response"}"#;
const UPLOAD: &str = r#"{"filename": "empty.jsonl", "purpose": "batch", "bytes": 0}"#;
/// Stands for a form that is both a file and a part.
pub(crate) const FORM: &str = "form";

/// The owner's things, by the names that the table uses.
type Ids = Vec<(&'static str, String)>;

/// Gives the owner one of everything. The gateway then speaks as the owner unless a request names another key.
pub(crate) async fn furnish(models: &Models) -> (Gateway, Ids) {
    let config = Config::new(models).with(ORGS).env("OWNER_KEY", OWNER).env("STRANGER_KEY", STRANGER);
    let config = config
        .env("MEMBER_KEY", MEMBER)
        .route("acme-route", "org = 'acme'\neval = 'acme-eval'\ncapture_rate = 1.0")
        .route("theirs", "org = 'other'");
    let mut gateway = config.start().await;
    gateway.use_key(OWNER);
    eventually("the owner has a verdict", async || gateway.chat("acme-route").await.served().0 == CHEAP).await;
    gateway.event("lane.admitted").await;
    gateway.post("/v1/lanes/block", json!({"lane": MIDDLE, "reason": "acme's reason"}).to_string()).await.ok();
    // No score is on its way after this, so the owner's reports stand still.
    gateway.stop(Signal::TERM).await;
    gateway.edit("routes.acme-route = { shadow_rate = 0.0, capture_rate = 0.0 }");
    gateway.start_again().await;
    let batch = gateway.run_batch(lines("acme", 1, BEST)).await;
    models.set("stuck", |_| Reply::error(429, "rate_limit_exceeded", "later").header("retry-after", "600"));
    let cancelled = gateway.cancel(&gateway.start_batch(lines("acme", 1, "stuck")).await).await.ok().json();
    let upload = async || gateway.post("/v1/uploads", UPLOAD).await.ok().json()["id"].take();
    let (dataset, eval) =
        (gateway.dataset(rows(0..1)).await, gateway.create("evals", json!({"graders": [{"kind": "wer"}]})).await);
    let sweep = gateway.sweep(&dataset, json!({"eval_id": eval, "lanes": [BEST]})).await;
    let stopped = gateway.start_sweep(&dataset, json!({"eval_id": eval, "lanes": ["sim:stuck"]})).await;
    gateway.post(&format!("/v1/sweeps/{stopped}/cancel"), "").await.ok();
    models.set("", |_| Reply::json(r#"{"id": "conv_1"}"#));
    let made = async |path, body| gateway.post(path, body).await.ok().json()["id"].take();
    let ids = [
        ("response", made("/v1/responses", r#"{"model": "sim:best", "input": "Hi"}"#).await),
        ("conversation", made("/v1/conversations", "{}").await),
        ("dataset", dataset.into()),
        ("log", gateway.list("/v1/logs").await[0]["id"].take()),
        ("eval", eval.into()),
        ("sweep", sweep["sweep_id"].clone()),
        ("stopped", gateway.final_scorecard(&stopped).await["sweep_id"].take()),
        ("batch", batch["id"].clone()),
        ("input", batch["input_file_id"].clone()),
        ("output", batch["output_file_id"].clone()),
        ("cancelled", gateway.ended(&cancelled).await["id"].take()),
        ("upload", upload().await),
        ("spare", upload().await),
    ];
    (gateway, ids.map(|(name, id)| (name, id.as_str().unwrap().to_owned())).into())
}

pub(crate) async fn send(gateway: &Gateway, ids: &Ids, key: &str, endpoint: &str, path: &str, body: &str) -> Response {
    let fill = |text: &str| ids.iter().fold(text.to_owned(), |text, (name, id)| text.replace(&format!("${name}"), id));
    let request = match body {
        FORM => gateway.post(&fill(path), form(&[("purpose", "batch"), ("data", "x")], ("file", b"x"))).multipart(),
        _ => gateway.post(&fill(path), fill(body)),
    };
    request.method(endpoint.split(' ').next().unwrap()).key(key).await
}

fn shows_the_owner(response: &Response, ids: &Ids) -> bool {
    response.text().contains(MARK) || ids.iter().any(|(_, id)| response.text().contains(id))
}

/// All that the owner can read, but for the metrics, which also hold the node's own figures.
async fn owners_view(gateway: &Gateway, ids: &Ids) -> Vec<String> {
    let mut view = Vec::new();
    for (endpoint, path, body, _) in ENDPOINTS.iter().filter(|(endpoint, ..)| endpoint.starts_with("GET /v1/")) {
        view.push(send(gateway, ids, OWNER, endpoint, path, body).await.text().to_owned());
    }
    view
}

#[tokio::test]
async fn a_stranger_reads_and_changes_nothing_on_any_endpoint() {
    let models = Models::start().await;
    let (gateway, ids) = furnish(&models).await;
    gateway.chat("acme-route").await.ok();
    let before = owners_view(&gateway, &ids).await;
    for (endpoint, path, body, outcome) in ENDPOINTS {
        let response = send(&gateway, &ids, STRANGER, endpoint, path, body).await;
        match outcome {
            Refused(status) => assert_eq!(response.error().0, *status, "{endpoint}: {response:?}"),
            OwnView | OwnChange | Common => {
                assert!(!shows_the_owner(&response.ok(), &ids), "{endpoint} shows the owner's")
            }
        }
        send(&gateway, &ids, "", endpoint, path, body).await.assert_error(401, "invalid_api_key");
    }
    assert_eq!(owners_view(&gateway, &ids).await, before);
    assert_eq!(gateway.chat("acme-route").await.served(), (CHEAP, "passed"));
    gateway.chat(MIDDLE).await.assert_error(409, "lane_blocked");

    // Each row asked for something real.
    for (endpoint, path, body, outcome) in ENDPOINTS {
        let response = send(&gateway, &ids, OWNER, endpoint, path, body).await.ok();
        assert!(!matches!(outcome, OwnView) || shows_the_owner(&response, &ids), "{endpoint}: {response:?}");
    }
}

#[tokio::test]
async fn a_strangers_chat_gets_none_of_the_owners_routes_evals_evidence_or_blocks() {
    let models = Models::start().await;
    let (gateway, ids) = furnish(&models).await;
    let gate = |eval: &str| json!({"routing_mode": "cheapest_passing", "eval_id": eval, "min_score": 0.5});
    assert_eq!(gateway.chat("any").with(gate("acme-eval")).await.served(), (CHEAP, "passed"));
    let before = owners_view(&gateway, &ids).await;

    let chat = |model| gateway.chat(model).key(STRANGER);
    assert_eq!(chat("acme-route").await.served(), ("sim:acme-route", "ungated"));
    assert_eq!(chat("theirs").await.served(), (BEST, "fallback"));
    assert_eq!(chat(MIDDLE).await.served(), (MIDDLE, "ungated"));
    chat("any").with(gate("acme-eval")).await.assert_error(404, "eval_not_found");
    chat("any").with(gate("same")).await.assert_error(409, "no_lane_passes_eval_gate");
    let sampling = json!({"shadow_sampling": {"eval_id": "acme-eval", "rate": 1.0, "lane": BEST}});
    chat(CHEAP).with(sampling).await.assert_error(404, "eval_not_found");
    assert_eq!(owners_view(&gateway, &ids).await, before);
}

#[tokio::test]
async fn a_strangers_sweep_reuses_none_of_the_owners_answers() {
    let models = Models::start().await;
    let (mut gateway, _) = furnish(&models).await;
    gateway.use_key(STRANGER);
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..1)).await, json!({"lanes": [BEST]})).await;
    assert_eq!(lane(&scorecard, BEST)["reused_item_count"], 0);
}

#[test]
fn every_endpoint_of_the_router_is_in_the_table() {
    let routed = endpoints_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/api"));
    assert_eq!(routed, ENDPOINTS.iter().map(|(endpoint, ..)| (*endpoint).to_owned()).collect());
}

/// An axum router cannot list its routes, so they are read from each `.route("PATTERN", METHOD(..))` in its source.
fn endpoints_under(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| endpoints_under(&entry.unwrap().path())).collect();
    }
    let source: String = fs::read_to_string(path).unwrap_or_default().split_whitespace().collect();
    let mut endpoints = BTreeSet::new();
    for call in source.split(".route(\"").skip(1) {
        let (pattern, rest) = call.split_once("\",").unwrap();
        let (mut depth, mut outermost) = (0, String::new());
        for letter in rest.chars() {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            match depth {
                ..0 => break,
                0 => outermost.push(letter),
                1.. => {}
            }
        }
        let names = outermost.split([')', '.', ',']).filter(|name| !["", "layer", "and"].contains(name));
        endpoints.extend(names.map(|method| format!("{} {pattern}", method.to_uppercase())));
    }
    endpoints
}
