use crate::{BASE, PROVIDER, parse, route};

/// Each case is a text and how its message starts. Every case is tried before any failure is reported.
fn check(wrap: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let wrong = |(text, expected): &(&str, &str)| {
        let message = parse(&wrap(text)).map_or_else(|error| error.to_string(), |_| "it loaded".to_owned());
        (!message.starts_with(expected) || message.contains("s3cret"))
            .then(|| format!("{text}\n  expected: {expected}\n       got: {message}\n"))
    };
    let failures: String = cases.iter().filter_map(wrong).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[rustfmt::skip]
fn faults_in_the_process_s_settings_name_their_line_and_key() {
    check(|text| format!("{text}\n{PROVIDER}"), &[
        ("[server", "line 1: not valid TOML"),
        ("a = 1\na = 2", "line 2: not valid TOML: duplicate key"),
        ("[sever]", r#"line 1: sever: unknown key "sever"; did you mean "server"?"#),
        ("[server]\nLISTEN = 1", r#"line 2: server.LISTEN: unknown key "LISTEN"; did you mean "listen"?"#),
        ("server.port = 1", r#"line 1: server.port: unknown key "port"; expected one of: default_provider, "#),
        ("server = 1", "line 1: server: expected a table, found a TOML integer"),
        ("server.listen = 8080", "line 1: server.listen: expected an IP address and a port"),
        ("server.listen = '0.0.0.0:80'", "line 1: server.listen: with no keys"),
        ("server.workers = '4'", "line 1: server.workers: expected a whole number, found a TOML string"),
        ("server.workers = 0", "line 1: server.workers: must be a whole number from 1 to 1024"),
        ("server.drain_delay = 'soon'", "line 1: server.drain_delay: expected a duration"),
        ("server.drain_delay = -1", "line 1: server.drain_delay: expected a duration"),
        ("server.drain_delay = '3651d'", "line 1: server.drain_delay: expected a duration of up to 3650 days"),
        ("server.default_provider = 'locl'", r#"line 1: server.default_provider: unknown provider "locl"; did you mean "local"?"#),
        ("[providers.ollama]", "server: default_provider is required"),
        ("server.tls = {}", "line 1: server.tls: cert_file is required"),
        ("server.tls.cert_file = 'a.pem'", r#"line 1: server.tls.cert_file: there is no file at "/base/a.pem""#),
        ("store.redis_url = 'host:6379'", "line 1: store.redis_url: expected a URL such as redis://"),
        ("store = { redis_url = 'redis://a', redis_url_env = 'A' }", "line 1: store.redis_url_env: set redis_url or redis_url_env, not both"),
        ("store.redis_ca_file = 'ca.pem'", "line 1: store.redis_ca_file: has no use without"),
        ("store.sync_interval = '11s'", "line 1: store.sync_interval: must be from 1 to 10 seconds"),
        ("store.files_url = 'bucket'", "line 1: store.files_url: expected a URL"),
        ("limits.max_body_bytes = '65MiB'", "line 1: limits.max_body_bytes: must be from 1.0 KiB to 64.0 MiB"),
        ("limits.max_body_bytes = 'big'", "line 1: limits.max_body_bytes: expected a number of bytes"),
        ("limits.max_buffered_bytes = '1MiB'", "line 1: limits.max_buffered_bytes: must be at least max_body_bytes"),
        ("limits.client_timeout = 0", "line 1: limits.client_timeout: must be longer than zero"),
        ("[telemetry]", "line 1: telemetry: otlp_endpoint is required"),
        ("telemetry = { otlp_endpoint = 'http://a', headers_env = 'APP_KEY' }", "line 1: telemetry.headers_env: the variable must hold name=value"),
    ]);
    check(str::to_owned, &[("", "no provider is configured")]);
}

#[test]
#[rustfmt::skip]
fn faults_in_a_provider_name_their_line_and_key() {
    check(str::to_owned, &[
        ("[providers.opnai]", r#"line 1: providers.opnai: base_url is required; or did you mean the known provider "openai"?"#),
        ("[providers.'a:b']", r#"line 1: providers."a:b": a name must be 1 to 128"#),
        ("[providers.groq]", "line 1: providers.groq: the environment variable GROQ_API_KEY is unset"),
    ]);
    check(|text| format!("[providers.openai]\n{text}"), &[
        ("preset = 'grok'", r#"line 2: providers.openai.preset: unknown preset "grok"; did you mean "groq"?"#),
        ("base_url = 'api.example/v1'", "line 2: providers.openai.base_url: expected a URL"),
        ("base_url = 'ftp://a'", "line 2: providers.openai.base_url: expected a URL"),
        ("base_url = 'http://a:99999'", "line 2: providers.openai.base_url: the URL's port"),
        ("base_url = 'http://a/#b'", "line 2: providers.openai.base_url: a URL must not have a #fragment"),
        ("base_url = 'http://a/v1/chat/completions'", "line 2: providers.openai.base_url: leave off /chat/completions"),
        ("api_key_env = 'BLANK'", "line 2: providers.openai.api_key_env: the environment variable BLANK is unset or empty"),
        ("headers.Host = 'a'", "line 2: providers.openai.headers.Host: the gateway itself controls"),
        ("headers.'a b' = 'a'", r#"line 2: providers.openai.headers."a b": not a valid header name"#),
        ("headers = { a = '1', A = '2' }", "line 2: providers.openai.headers.A: this header is set twice"),
        ("batch = 'call'", r#"line 2: providers.openai.batch: unknown value "call"; did you mean "calls"?"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_misplaced_secret_is_never_repeated() {
    check(|text| format!("[providers.openai]\n{text}"), &[
        ("api_key = 's3cret'", r#"line 2: providers.openai.api_key: unknown key "api_key"; did you mean "api_key_env"? Secrets stay out"#),
        ("api_key = s3cret", "line 2: not valid TOML"),
        ("api_key_env = 'sk-s3cret'", "line 2: providers.openai.api_key_env: expected the name of an environment variable"),
        ("api_key_env = 'plain_s3cret'", "line 2: providers.openai.api_key_env: no environment variable has this name"),
        ("api_key_env = 'AKIAABCDEFGHIJKLMNOP'", "line 2: providers.openai.api_key_env: no environment variable has this name"),
        ("api_key_env = 'TWO_LINES'", "line 2: providers.openai.api_key_env: the key in TWO_LINES must be one line"),
        ("base_url = 'https://me:s3cret@a'", "line 2: providers.openai.base_url: a URL must not hold a user name"),
        ("headers.Authorization = 's3cret'", "line 2: providers.openai.headers.Authorization: use api_key_env"),
        ("headers = 's3cret'", "line 2: providers.openai.headers: expected a table"),
        ("preset = 'sk-s3cret'", r#"line 2: providers.openai.preset: unknown preset "[hidden]""#),
        ("ca_file = '-----BEGIN s3cret'", "line 2: providers.openai.ca_file: expected a file's name"),
        ("[keys.sk-s3cret]", "line 2: keys.[hidden]: secret_env is required"),
        ("[keys]\napp = 's3cret'", "line 3: keys.app: expected a table"),
        ("[store]\nfiles_url = 's3://id:s3cret@bucket'", "line 3: store.files_url: a URL must not hold"),
    ]);
}

#[test]
#[rustfmt::skip]
fn faults_in_a_lane_name_their_line_and_key() {
    check(|text| format!("{PROVIDER}{text}"), &[
        ("[lanes.small]", r#"line 3: lanes.small: a lane is named "provider:model""#),
        ("[lanes.'local:é']", r#"line 3: lanes."local:é": a lane's name must be"#),
        ("[lanes.'lokal:a']", r#"line 3: lanes."lokal:a": unknown provider "lokal"; did you mean "local"?"#),
        ("[lanes.'local:gpt-4o']", r#"line 3: lanes."local:gpt-4o": the catalogue has no price for "gpt-4o"; add price"#),
    ]);
    check(|text| format!("[providers.openai]\n{text}"), &[
        ("[lanes.'openai:gpt-4o-mnii']", r#"line 2: lanes."openai:gpt-4o-mnii": the catalogue has no price for "gpt-4o-mnii" (did you mean "gpt-4o-mini"?)"#),
    ]);
    check(|text| format!("{PROVIDER}[lanes.'local:a']\nprice = {{ output = 1, {text} }}"), &[
        ("", r#"line 4: lanes."local:a".price: input is required"#),
        ("input = -0.1", r#"line 4: lanes."local:a".price.input: must not be negative"#),
        ("input = nan", r#"line 4: lanes."local:a".price.input: expected a plain decimal"#),
        ("input = '1,5'", r#"line 4: lanes."local:a".price.input: expected a plain decimal"#),
        ("input = 1e-10", r#"line 4: lanes."local:a".price.input: may have at most 9 decimals"#),
        ("input = 0.10000000000000000001", r#"line 4: lanes."local:a".price.input: may have at most 9 decimals"#),
        ("input = 1e20", r#"line 4: lanes."local:a".price.input: must be at most"#),
        ("input = 1, batch_discount = 50", r#"line 4: lanes."local:a".price.batch_discount: must be the share taken off"#),
        ("input = 1, tiers = [{ above = 9, input = 1, output = 1 }, { above = 9 }]", r#"line 4: lanes."local:a".price.tiers[1].above: another tier"#),
    ]);
    check(|text| format!("{PROVIDER}[lanes.'local:a']\nprice = {{ input = 0, output = 0 }}\n{text}"), &[
        ("params.stream = true", r#"line 5: lanes."local:a".params.stream: a lane's params cannot set stream"#),
        ("params.min_score = 0.5", r#"line 5: lanes."local:a".params.min_score: a lane's params cannot set"#),
        ("params.a = [inf]", r#"line 5: lanes."local:a".params.a[0]: JSON has no infinity"#),
        ("model = 'a '", r#"line 5: lanes."local:a".model: "a " is over 512 bytes or has stray white space"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn faults_in_an_eval_name_their_line_and_key() {
    check(|text| format!("{PROVIDER}[evals.e]\n{text}"), &[
        ("", "line 3: evals.e: graders is required"),
        ("graders = []", "line 4: evals.e.graders: the list must not be empty"),
        ("graders = [{ kind = 'exact_mach' }]", r#"line 4: evals.e.graders[0].kind: unknown value "exact_mach"; did you mean "exact_match"?"#),
        ("graders = [{ kind = 'regex', patern = 'a' }]", r#"line 4: evals.e.graders[0].patern: unknown key "patern"; did you mean "pattern"?"#),
        ("graders = [{ kind = 'regex', weight = 'a' }]", "line 4: evals.e.graders[0].weight: invalid type"),
        ("graders = [\n{ kind = 'exact_match' },\n{ kind = 'regex', pattern = '(' }]", "line 6: evals.e.graders[1].pattern: not a valid regex"),
        ("graders = [{ kind = 'regex' }]", "line 4: evals.e.graders[0]: pattern: "),
        ("output_schema = '{}'", "line 4: evals.e.output_schema: expected a table, or the name of a JSON file"),
        ("output_schema.type = 'objet'\ngraders = [{ kind = 'json_schema' }]", "line 4: evals.e.output_schema: not a valid JSON Schema"),
    ]);
}

#[test]
#[rustfmt::skip]
fn faults_in_a_route_name_their_line_and_key() {
    check(|changes| format!("{BASE}{}[keys.other]\nsecret_env = 'APP_KEY'\norg = 'acme'", route("r", changes)), &[
        ("eval", "line 11: routes.r: eval is required"),
        ("eval = 'sane'", r#"line 12: routes.r.eval: unknown eval "sane"; did you mean "same"?"#),
        ("org = 'acme'", r#"line 13: routes.r.eval: this eval belongs to the organization "default""#),
        ("min_pass_rate", "line 11: routes.r: min_pass_rate or min_score is required"),
        ("min_score = 0.9", "line 12: routes.r.min_score: set min_pass_rate or min_score, not both"),
        ("min_pass_rate = 1", "line 12: routes.r.min_pass_rate: min_pass_rate must be below 1"),
        ("min_pass_rate = '95%'", "line 12: routes.r.min_pass_rate: expected a number"),
        ("min_sample_size = 0", "line 12: routes.r.min_sample_size: must be a whole number from 1"),
        ("lanes = ['local:smal']", r#"line 12: routes.r.lanes[0]: unknown lane "local:smal"; did you mean "local:small"?"#),
        ("lanes = ['small']", r#"line 12: routes.r.lanes[0]: unknown lane "small"; did you mean "local:small"?"#),
        ("lanes = ['local:enormous']", r#"line 12: routes.r.lanes[0]: the catalogue has no price for "enormous"; add [lanes."local:enormous"] with price"#),
        ("lanes = ['local:small', 'local:small']", "line 12: routes.r.lanes[1]: this lane is listed twice"),
        ("lanes = 'local:small'", "line 12: routes.r.lanes: expected a list"),
        ("reference", "line 11: routes.r: reference is required"),
        ("fallback", "line 11: routes.r: fallback is required"),
        ("max_share = 0.5\nfallback = 'none'", "line 12: routes.r.max_share: below 1 it needs a fallback"),
        ("shadow_rate = 0.6", "line 12: routes.r.shadow_rate: must be from 0 to 0.5"),
        ("alert_rate = 0.01", "line 12: routes.r.alert_rate: must be at least shadow_rate (0.05)"),
        ("capture_rate = 1.1", "line 12: routes.r.capture_rate: must be from 0 to 1"),
        ("dataset = ''", "line 12: routes.r.dataset: must not be empty"),
        ("privacy_tier = 'Restricted'", r#"line 12: routes.r.privacy_tier: unknown value "Restricted"; did you mean "restricted"?"#),
        ("match.keys = ['othr']", r#"line 12: routes.r.match.keys[0]: unknown key "othr"; did you mean "other"?"#),
        ("match.keys = ['other']", r#"line 12: routes.r.match.keys[0]: this key belongs to the organization "acme""#),
        ("match.system_contains = ''", "line 12: routes.r.match.system_contains: must not be empty"),
        ("match.header.Authorization = 's3cret'", "line 12: routes.r.match.header.Authorization: use match.keys"),
    ]);
    check(|name| format!("{BASE}{}", route(name, "")), &[
        ("'a b'", r#"line 11: routes."a b": a name must be"#),
        ("'a/../b'", r#"line 11: routes."a/../b": a name, and each part"#),
        ("gpt-5.4", r#"line 11: routes.gpt-5.4: unknown key "4"; if this is part of the name, put the whole name in quotes"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn faults_in_a_key_or_webhook_name_their_line_and_key() {
    check(|text| format!("{PROVIDER}[keys.a]\nsecret_env = 'APP_KEY'\n{text}"), &[
        ("[keys.b]\nsecret_env = 'SAME_KEY'", r#"line 6: keys.b.secret_env: the key "a" has the same secret"#),
        ("[keys.b]\nsecret_env = 'TWO_LINES'", "line 6: keys.b.secret_env: the secret must be one line"),
        ("admin = 'yes'", "line 5: keys.a.admin: expected true or false"),
        ("org = 'a{b}'", "line 5: keys.a.org: a name must be"),
        ("requests_per_minute = 0", "line 5: keys.a.requests_per_minute: must be a whole number from 1"),
        ("[orgs.a]\nmonthly_budget = -1", "line 6: orgs.a.monthly_budget: must not be negative"),
        ("[webhooks]", "line 5: webhooks: write [[webhooks]]"),
    ]);
    check(|text| format!("{PROVIDER}[[webhooks]]\n{text}"), &[
        ("", "line 3: webhooks[0]: url or url_env is required"),
        ("url = 'http://a'", "line 3: webhooks[0]: secret_env is required"),
        ("url_env = 'APP_KEY'", "line 4: webhooks[0].url_env: expected a URL"),
        ("url = 'http://a'\nsecret_env = 'BAD_HOOK_SECRET'", "line 5: webhooks[0].secret_env: after its whsec_ prefix"),
        ("url = 'http://a'\nformat = 'slack'\nevents = ['lanes.*']", r#"line 6: webhooks[0].events[0]: unknown event type "lanes.*"; did you mean "lane.*"?"#),
    ]);
}

#[test]
fn every_unset_variable_is_reported_at_once() {
    let error = parse("[providers.groq]\n[keys.a]\nsecret_env = 'A'\n[keys.b]\nsecret_env = 'B'").unwrap_err();
    let expected = "3 settings lack their variables:
  line 1: providers.groq: the environment variable GROQ_API_KEY is unset or empty
  line 3: keys.a.secret_env: the environment variable A is unset or empty
  line 5: keys.b.secret_env: the environment variable B is unset or empty";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn deep_nesting_is_refused() {
    for text in [format!("a = {}", "[".repeat(100_000)), format!("{}b = 1", "a.".repeat(100_000))] {
        assert!(parse(&text).unwrap_err().cause.starts_with("not valid TOML"));
    }
}

#[test]
fn characters_from_a_word_processor_are_named() {
    for text in ["a\u{a0}= 1", "a = “b”"] {
        assert!(parse(text).unwrap_err().cause.ends_with("a no-break space or a curly quote"), "{text}");
    }
}
