//! The price catalogue: `lanekeeper lanes`, `init`, and the API's search.

use std::{collections::BTreeSet, fs};

use tempfile::TempDir;

use crate::cli::run;
use crate::support::*;

/// Nothing here is called, and these addresses are this machine's in any case.
const HOSTS: &str = r#"
    providers.work = { preset = "openai", base_url = "http://127.0.0.1:9/v1" }
    providers.groq.base_url = "http://127.0.0.1:9/v1"
    lanes."work:gpt-5.4" = {}
"#;

fn entries(list: &Value) -> &[Value] {
    list["data"].as_array().unwrap()
}

fn keys(list: &Value) -> Vec<&str> {
    entries(list).iter().map(|entry| entry["lane_key"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn lanes_searches_with_no_config_and_no_gateway() {
    let folder = TempDir::new().unwrap();
    let lanes = async |arguments: &str| run(folder.path(), &[], &format!("lanes {arguments}")).await;
    let shown = lanes("GPT-5.4 --provider openai").await;
    shown.says(true, "from genai-prices 0.2.1 of 2026-10-30");
    let row = shown.out.lines().find(|line| line.contains("openai:gpt-5.4 ")).unwrap();
    let row = Vec::from_iter(row.split_whitespace()).join(" ");
    assert_eq!(row, "openai:gpt-5.4 openai chat 1050k 2.50 0.25 15.00 5.00 / 22.50 above 272k");

    let found = lanes("--provider bedrock --creator meta --kind chat --min-context 1m --max-price 0.2 --json").await;
    assert_eq!(keys(&found.json()), ["bedrock:meta.llama4-scout-17b-instruct-v1:0"]);
    let found = lanes("--provider openai --kind embedding --json").await.json();
    assert_eq!(
        keys(&found),
        ["openai:text-embedding-3-small", "openai:text-embedding-ada-002", "openai:text-embedding-3-large"]
    );
    assert_eq!(found["source"], json!({"name": "genai-prices 0.2.1", "date": "2026-10-30"}));
    let found = lanes("haiku --provider anthropic --max-output-price 1 --json").await.json();
    assert_eq!(keys(&found), ["anthropic:claude-haiku-5-5"]);

    lanes("nothing-like-it --provider xai").await.says(true, "No model");
    lanes("--provider grok").await.says(false, "no provider \"grok\"; it has openai");
    lanes("--creator antropic").await.says(false, "did you mean \"anthropic\"");
    lanes("--min-context big").await.says(false, "128k");
    lanes("--max-price $1").await.says(false, "plain decimal");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_api_lists_every_hosted_preset_and_says_which_are_configured() {
    let (models, gateway) = plain(HOSTS).await;
    let search = async |query: &str| gateway.get(&format!("/v1/lanes?catalogue=true&{query}")).await;
    let all = search("search=&provider=&creator=&kind=&min_context=&max_price=").await.ok().json();
    let providers = entries(&all).iter().map(|it| format!("{} {}", it["provider"], it["provider_configured"]));
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(providers)).join(", ").replace('"', ""),
        "anthropic false, azure false, bedrock false, deepseek false, fireworks false, gemini false, groq true, \
         mistral false, openrouter false, together false, work true, xai false"
    );
    assert_eq!(BTreeSet::from_iter(keys(&all)).len(), keys(&all).len());
    let cost = |entry: &Value| money(&entry["price"]["input"]) * usd("3") + money(&entry["price"]["output"]);
    assert!(entries(&all).is_sorted_by_key(|entry| (money(&entry["price"]["per_unit"]), cost(entry))));

    for provider in ["work", "openai"] {
        let found = search(&format!("provider={provider}&search=5.4+mini&kind=chat&max_price=0.75")).await.json();
        assert_eq!(keys(&found), ["work:gpt-5.4-mini"]);
    }
    assert_eq!(keys(&search("provider=sim").await.ok().json()), [""; 0]);
    for (query, words) in [("kind=chta", "chat"), ("min_context=-1", "min_context"), ("provider=nope", "nope")] {
        let refusal = search(query).await;
        assert!(refusal.error().0 == 400 && refusal.text().contains(words), "{refusal:?}");
    }
    gateway.get("/v1/lanes?search=gpt").await.assert_error(400, "invalid_field");
    assert_eq!(models.calls().len(), 0);
}

#[tokio::test]
async fn a_key_finds_only_the_models_that_it_may_use() {
    const SECRET: &str = "app-secret-0123456789abcdef";
    let (models, key) = (Models::start().await, "keys.app = { secret_env = 'APP', models = ['groq:qwen/*'] }");
    let gateway = Config::new(&models).with(HOSTS).with(key).env("APP", SECRET).start().await;
    let found = gateway.get("/v1/lanes?catalogue=true&provider=groq").key(SECRET).await.ok().json();
    assert_eq!(keys(&found), ["groq:qwen/qwen3-32b", "groq:qwen/qwen3.8-27b"]);
}

#[tokio::test]
async fn a_lane_says_where_its_price_comes_from() {
    let (_models, gateway) = plain(HOSTS).await;
    let lanes = gateway.get("/v1/lanes").await.ok().json();
    let lane = |key: &str| entries(&lanes).iter().find(|lane| lane["lane_key"] == key).unwrap();
    assert_eq!(lane(CHEAP)["price_source"], json!({"name": "config", "date": null}));
    let listed = lane("work:gpt-5.4");
    assert_eq!(listed["price_source"], json!({"name": "genai-prices 0.2.1", "date": "2026-10-30"}));
    let tier = &listed["price"]["tiers"][0];
    assert_eq!((&tier["above"], money(&tier["price"]["output"])), (&json!(272_000), usd("22.5")));
}

#[tokio::test]
async fn init_proposes_cheaper_challengers_in_a_config_that_passes_the_check() {
    for (arguments, incumbent, providers) in [
        ("gpt-4o-2024-08-06", "openai:gpt-4o-2024-08-06", "openai"),
        ("gpt-4o-mini --also groq,openai,mistral", "openai:gpt-4o-mini", "groq mistral openai"),
        ("gemini-2.5-pro", "gemini:gemini-2.5-pro", "gemini"),
        ("llama-3.3-70b-versatile", "groq:llama-3.3-70b-versatile", "groq"),
        ("openrouter:openai/gpt-4o", "openrouter:openai/gpt-4o", "openrouter"),
        ("azure:gpt-4o --base-url https://example.invalid/openai/v1", "azure:gpt-4o", "azure"),
    ] {
        let folder = TempDir::new().unwrap();
        run(folder.path(), &[], &format!("init {arguments}")).await.says(true, incumbent);
        let config: toml::Table = fs::read_to_string(folder.path().join("lanekeeper.toml")).unwrap().parse().unwrap();
        let config = serde_json::to_value(config).unwrap();
        let (route, hosts) = (&config["routes"]["my-task"], config["providers"].as_object().unwrap());
        assert!(route["reference"] == incumbent && route["fallback"] == incumbent, "{route}");
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(hosts.keys().map(String::as_str))).join(" "), providers);

        // Without --probe, a check calls nobody.
        let env = Vec::from_iter(hosts.values().map(|host| (host["api_key_env"].as_str().unwrap(), "not-a-key")));
        let report = run(folder.path(), &env, "check --json").await.says(true, "").json();
        assert_eq!(
            report["catalogue"]["priced_lanes"].as_array().unwrap()[1..],
            route["lanes"].as_array().unwrap()[..]
        );
        assert_eq!(report["warnings"], json!([]));
    }
}

#[tokio::test]
async fn init_writes_nothing_when_it_cannot_propose() {
    let folder = TempDir::new().unwrap();
    for (arguments, words) in [
        ("gpt-nothing", "no price for \"gpt-nothing\""),
        ("ollama:llama3", "no price"),
        ("openai/gpt-oss-120b", "name one of together:openai/gpt-oss-120b, groq:"),
        ("openai/gpt-4o", "name one of openai:gpt-4o, "),
        ("text-embedding-3-small", "not for chat"),
        ("gpt-5-nano", "--also"),
        ("gpt-4o --also vllm", "no provider \"vllm\""),
        ("azure:gpt-4o", "--base-url"),
        ("gpt-4o --base-url ftp://a\"\n[keys.b]", "base_url"),
    ] {
        run(folder.path(), &[], &format!("init {arguments}")).await.says(false, words);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_model_that_is_priced_by_the_unit_does_not_look_free() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), &[], "lanes tts-1-hd").await.says(true, "0.00003 a unit");
    run(folder.path(), &[], "lanes tts-1-hd --max-price 0.01").await.says(true, "No model");
}
