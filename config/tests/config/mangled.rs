use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{BASE, parse, route};

const REST: &str = "\
[server]
listen = '127.0.0.1:0'
workers = 2
drain_delay = '1s'
[limits]
max_body_bytes = '1MiB'
[lanes.'local:third']
price.input = 1.5
price.output = 2
price.batch_discount = 0.5
params.a = [1]
[keys.app]
secret_env = 'APP_KEY'
[[webhooks]]
url = 'https://a.example'
secret_env = 'HOOK_SECRET'
events = ['lane.*']
";

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "nan", "-inf", "1e999", "1e-999", "1e28", "9e4294967295", "-0.0", "0x7fffffffffffffff", "0", "-1", "true", "''", "'é'",
    "99999999999999999999999999999999999999999", "0.00000000000000000000000000000000001", "'1e-9223372036854775808'",
    "'18446744073709551615s 1000ms'", "'18446744073709551615s 999999999ns 1ns'", "'99999999999EiB'", "'1.é'", "'NaN'",
    "'http://'", "'http://[/'", "':'", "[]", "[[]]", "[{}]", "{}", "{ a.b = 1 }", "2026-01-01",
];

fn valid() -> String {
    format!("{BASE}{}{REST}", route("r", "match.header.a = 'b'\nmax_age = '1d'\nshadow_budget_per_hour = 1"))
}

fn loads_or_points_into_the_file(text: &str) {
    if let Err(error) = parse(text) {
        assert!(error.line.is_none_or(|line| (1..=text.split('\n').count()).contains(&line)), "{error}\n{text}");
        assert!(!error.cause.is_empty() && !error.to_string().contains("s3cret"), "{error}");
    }
}

#[test]
fn no_extreme_value_in_any_setting_panics() {
    let text = valid();
    parse(&text).unwrap();
    for (line, (key, _)) in text.lines().filter_map(|line| Some((line, line.split_once(" = ")?))) {
        for value in VALUES {
            loads_or_points_into_the_file(&text.replacen(line, &format!("{key} = {value}"), 1));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mangled_file_panics(
        edits in prop::collection::vec((any::<Index>(), 0..12usize, prop_oneof![
            "[a-z0-9\\[\\]{}.,:='\"\n #é\u{0}-]{0,3}",
            select(VALUES).prop_map(str::to_owned),
        ]), 1..4),
    ) {
        let mut chars: Vec<char> = valid().chars().collect();
        for (at, removed, inserted) in edits {
            let start = at.index(chars.len());
            chars.splice(start..(start + removed).min(chars.len()), inserted.chars());
        }
        loads_or_points_into_the_file(&chars.into_iter().collect::<String>());
    }
}
