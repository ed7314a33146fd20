use std::path::Path;
use std::time::Duration;

use lanekeeper_config::{Config, Deadlines, Limits, catalogue};
use policy::{Bar, Metric, Money, Rules};
use secrecy::ExposeSecret;

use crate::{PROVIDER, documented_example, parse, route, with_base};

fn dollars(amount: &str) -> Money {
    amount.parse().unwrap()
}

#[test]
fn the_manual_s_example_loads_with_the_documented_defaults() {
    let config = parse(documented_example()).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!(config.server.listen.to_string(), "127.0.0.1:8080");
    assert_eq!((config.server.drain_delay, config.server.drain_timeout), (Duration::ZERO, Duration::from_secs(600)));
    assert_eq!(config.store.dir, Path::new("/base/lanekeeper-data"));
    assert_eq!(config.limits, Limits::default());
    let route = &config.routes[0];
    assert_eq!(route.rules, Rules::new(Bar::new(Metric::PassRate, 0.95).unwrap()));
    assert_eq!([route.shadow_rate.get(), route.alert_rate.get(), route.max_share.get()], [0.05, 0.5, 1.0]);
    let keys: Vec<_> = config.lanes.iter().map(|lane| &*lane.key).collect();
    assert_eq!(keys, ["openai:gpt-5.4-mini", "openai:gpt-5.4"]);
    assert_eq!(catalogue::price(&config.default_provider, "gpt-5.4").as_ref(), Some(&config.lanes[1].price));
}

#[test]
fn with_no_file_the_usual_variables_make_a_plain_proxy() {
    let with = |set: &[&str]| Config::from_env(&|name| set.contains(&name).then(|| "key".to_owned()));
    let config = with(&["GROQ_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"]).unwrap();
    assert_eq!((&*config.default_provider.name, config.providers.len()), ("openai", 3));
    assert!(config.keys.is_empty() && config.server.listen.ip().is_loopback());
    assert_eq!(&*with(&["GROQ_API_KEY"]).unwrap().default_provider.name, "groq");
    assert!(with(&[]).unwrap_err().to_string().contains("set one of OPENAI_API_KEY, "));
}

#[test]
fn the_usual_key_goes_only_to_the_preset_s_own_address() {
    for (settings, url, key) in [
        ("", "https://api.openai.com/v1", Some("s3cret-openai")),
        ("base_url = 'https://API.openai.com/v1/'", "https://API.openai.com/v1", Some("s3cret-openai")),
        ("base_url = 'http://api.openai.com/v1'", "http://api.openai.com/v1", None),
        ("base_url = 'https://proxy.example/v1//?v=1/'", "https://proxy.example/v1?v=1/", None),
        ("base_url = 'http://[::1]:9/v1'\napi_key_env = 'APP_KEY'", "http://[::1]:9/v1", Some("s3cret-app")),
    ] {
        let provider = parse(&format!("[providers.openai]\n{settings}")).unwrap().default_provider;
        assert_eq!(provider.base_url.to_string(), url);
        assert_eq!(provider.api_key.as_ref().map(ExposeSecret::expose_secret), key, "{settings}");
    }
}

#[test]
fn self_hosted_and_unknown_providers_have_no_catalogue_price() {
    for text in
        [PROVIDER, "[providers.vllm]", "[providers.ollama]", "[providers.llamacpp]\nbase_url = 'https://a.example'"]
    {
        assert_eq!(catalogue::price(&parse(text).unwrap().default_provider, "gpt-4o"), None, "{text}");
    }
}

#[test]
fn prices_are_exact_however_they_are_written() {
    for (written, per_token) in [
        ("0.1", "0.0000001"),
        ("'0.1'", "0.0000001"),
        ("+1e-1", "0.0000001"),
        ("1_0.5", "0.0000105"),
        ("3", "0.000003"),
        ("0", "0"),
        ("0.000000001", "0.000000000000001"),
        ("999999999.999999999", "999.999999999999999"),
    ] {
        let config = with_base(&format!("[lanes.'local:a']\nprice = {{ input = {written}, output = 0 }}"));
        let rates = config.lanes[2].price.base;
        assert_eq!([rates.input, rates.cached_input, rates.cache_write], [dollars(per_token); 3], "{written}");
    }
}

#[test]
fn a_lane_keeps_its_own_model_params_tiers_and_deadlines() {
    let config = with_base(
        "[lanes.'local:ft:a']
        model = 'b'
        params = { z = 0.5, a = { y = [1, true], x = 'q\"' } }
        idle_timeout = '1.5s'
        price = { input = 1, output = 2, batch_discount = 0.25, tiers = [{ above = 9, input = 3, output = 4 }] }",
    );
    let lane = &config.lanes[2];
    assert_eq!((&*lane.provider.name, &*lane.model), ("local", "b"));
    assert_eq!(lane.params, [("z".into(), "0.5".into()), ("a".into(), r#"{"y":[1,true],"x":"q\""}"#.into())]);
    assert_eq!(lane.deadlines, Deadlines { idle: Duration::from_millis(1500), ..Deadlines::default() });
    assert_eq!(lane.price.batch_discount.unwrap().ppm(), 250_000);
    let tier = lane.price.tiers[0];
    assert_eq!((tier.above_input_tokens, tier.rates.cached_input), (9, dollars("0.000003")));
}

#[test]
fn a_fingerprint_follows_what_the_model_is_asked_and_not_the_price() {
    let of = |price: u8, settings: &str| {
        let text = format!("[lanes.'local:a']\nprice = {{ input = {price}, output = 1 }}\n{settings}");
        with_base(&text).lanes[2].fingerprint.clone()
    };
    // Stored scorecards depend on this exact value.
    assert_eq!(of(1, ""), "695f339a3e379e613ff4c9e4c28bd13e");
    assert_eq!(of(1, ""), of(2, "idle_timeout = 1"));
    assert_eq!(of(1, "params = { a = 1, b = 2 }"), of(1, "params = { b = 2, a = 1 }"));
    for change in ["model = 'b'", "version = '2'", "params.a = 1"] {
        assert_ne!(of(1, ""), of(1, change), "{change}");
    }
}

#[test]
fn durations_sizes_and_addresses_take_their_usual_spellings() {
    for (written, millis) in
        [("'250ms'", 250), ("'30d'", 2_592_000_000), ("'1h 30m'", 5_400_000), ("2", 2000), ("0.5", 500), ("'2'", 2000)]
    {
        let limits = with_base(&format!("[limits]\nclient_timeout = {written}")).limits;
        assert_eq!(limits.client_timeout, Duration::from_millis(millis), "{written}");
    }
    for (written, bytes) in [("'64MiB'", 64 << 20), ("'1.5 mb'", 1_500_000), ("2048", 2048)] {
        assert_eq!(with_base(&format!("[limits]\nmax_body_bytes = {written}")).limits.max_body_bytes, bytes);
    }
    for (written, address, delay) in [("localhost:0", "127.0.0.1:0", 0), ("[::]:80", "[::]:80", 5)] {
        let server = with_base(&format!("[keys.a]\nsecret_env = 'APP_KEY'\n[server]\nlisten = '{written}'")).server;
        assert_eq!((server.listen.to_string().as_str(), server.drain_delay.as_secs()), (address, delay));
    }
}

#[test]
fn routes_keep_file_order_and_match_their_name_unless_told_otherwise() {
    let routes =
        [route("z", "shadow_rate = 0.01"), route("a", "match.header.X-Task = 'b'\neval = 'polite'\nreference")];
    let config = with_base(&routes.concat());
    let [z, a] = &config.routes[..] else { panic!() };
    assert_eq!((z.matcher.model.as_deref(), z.alert_rate.get()), (Some("z"), 0.1));
    assert_eq!((&*a.name, a.matcher.model.as_deref()), ("a", None));
    assert_eq!(a.matcher.headers, [("x-task".parse().unwrap(), "b".to_owned())]);
}

#[test]
fn surprising_settings_load_with_a_warning() {
    let pair = |first: &str, second: &str| route("a", first) + &route("b", second);
    let keys = "[keys.x]\nsecret_env = 'KEY_1'\n[keys.y]\nsecret_env = 'KEY_2'\n";
    let remote = "[server]\ndefault_provider = 'a'\n[providers.a]\nbase_url = 'http://a.example'\n";
    let hidden = Some(r#"routes.b: never matches: the earlier route "a""#);
    for (text, expected) in [
        (pair("match = {}", ""), hidden),
        (pair("match.model = 'b'", ""), hidden),
        (pair("match.system_contains = 'bill'", "match.system_contains = 'billing'"), hidden),
        (pair("match.system_contains = 'billing'", "match.system_contains = 'bill'"), None),
        (pair("match.keys = ['y', 'x']", "match.keys = ['y']") + keys, hidden),
        (pair("match.keys = ['y']", "match.keys = ['x', 'y']") + keys, None),
        (pair("match.header.a = '1'", ""), None),
        (pair("", "match = {}"), None),
        (route("a", "fallback = 'none'"), Some("can never admit a lane")),
        (route("a", "privacy_tier = 'restricted'\nreference"), Some("restricted requests are never mirrored")),
        (route("a", "shadow_rate = 0\nreference"), Some("shadow_rate is 0")),
        (route("a", "shadow_budget_per_hour = 0"), Some("shadow_budget_per_hour is 0")),
        (route("a", "") + "[keys.x]\nsecret_env = 'KEY_1'\norg = 'acme'", Some("no key belongs")),
        (format!("{remote}api_key_env = 'APP_KEY'"), Some("over plain HTTP")),
        (remote.to_owned(), None),
    ] {
        match (&with_base(&text).warnings[..], expected) {
            ([], None) => {}
            ([warning], Some(expected)) if warning.contains(expected) => {}
            (warnings, _) => panic!("{text}\n{warnings:?}"),
        }
    }
}

const WITH_SECRETS: &str = "
[server]
default_provider = 'openai'
[store]
redis_url_env = 'REDIS_URL'
[telemetry]
otlp_endpoint = 'https://otlp.example/?token=s3cret'
headers_env = 'OTLP_HEADERS'
[providers.openai]
base_url = 'https://a.example/v1?key=s3cret'
api_key_env = 'OPENAI_API_KEY'
headers = { api-key = 's3cret' }
[keys.app]
secret_env = 'APP_KEY'
org = 'acme'
[orgs.rich]
monthly_budget = 500.10
[[webhooks]]
url_env = 'SLACK_URL'
format = 'slack'
org = 'ops'
[[webhooks]]
url = 'https://a.example/hook'
secret_env = 'HOOK_SECRET'
events = ['lane.*', 'budget.warning']
";

#[test]
fn secrets_are_resolved_and_never_shown() {
    let config = with_base(WITH_SECRETS);
    let shown = format!("{config:?}");
    assert!(!shown.contains("s3cret") && !shown.contains("whsec_"), "{shown}");
    assert_eq!(config.store.redis_url.unwrap().expose_secret(), "rediss://user:s3cret@redis.example");
    assert_eq!(config.telemetry.unwrap().headers["authorization"], "Basic s3cret");
    assert_eq!(config.default_provider.headers["api-key"], "s3cret");
    assert_eq!(config.webhooks[0].url.path(), "/services/s3cret");
}

#[test]
fn every_organization_that_is_named_exists() {
    let orgs = with_base(WITH_SECRETS).orgs;
    assert_eq!(orgs.keys().map(|name| &**name).collect::<Vec<_>>(), ["acme", "default", "ops", "rich"]);
    assert_eq!(orgs["rich"].monthly_budget, Some(dollars("500.1")));
}

#[test]
fn a_webhook_wants_what_its_patterns_match() {
    let webhooks = with_base(WITH_SECRETS).webhooks;
    for (event_type, wanted) in [("lane.drifted", true), ("budget.warning", true), ("batch.failed", false)] {
        assert_eq!((webhooks[0].wants(event_type), webhooks[1].wants(event_type)), (true, wanted), "{event_type}");
    }
}

#[test]
fn a_thousand_routes_and_ten_thousand_keys_load() {
    let routes = (0..1_000).map(|n| route(&format!("r{n}"), &format!("match.keys = ['k{n}']")));
    let keys = (0..10_000).map(|n| format!("[keys.k{n}]\nsecret_env = 'KEY_{n}'\n"));
    let config = with_base(&routes.chain(keys).collect::<String>());
    assert_eq!((config.routes.len(), config.keys.len(), config.warnings.len()), (1_000, 10_000, 0));
}
