//! Mistakes in an eval, and its fingerprint.

use std::collections::HashSet;

use lanekeeper_graders::{Cause, Eval, EvalSpec, Expectation, GraderKind, GraderSpec};
use serde_json::json;

use crate::{eval, eval_of, try_eval};

#[test]
fn a_bad_grader_is_named_with_its_field_and_cause() {
    for (grader, message) in [
        (json!({"kind": "exact_match", "negate": false}), "negate: not a setting of `exact_match`"),
        (json!({"kind": "contains", "pattern": "a"}), "pattern: not a setting of `contains`"),
        (json!({"kind": "regex"}), "pattern: `regex` needs this setting"),
        (json!({"kind": "regex", "pattern": "("}), "pattern: not a valid regex"),
        (json!({"kind": "regex", "pattern": ""}), "pattern: must be a regex"),
        (json!({"kind": "regex", "pattern": "a".repeat(4097)}), "pattern: over the limit of 4096 bytes"),
        (json!({"kind": "contains", "value": ""}), "value: must be some text"),
        (json!({"kind": "exact_match", "extract": r"(?:\d+)"}), "extract: needs a group"),
        (json!({"kind": "exact_match", "extract": "(?<=a)(b)"}), "extract: not a valid regex"),
        (json!({"kind": "exact_match", "weight": 0}), "weight: must be above 0"),
        (json!({"kind": "exact_match", "weight": 1e300}), "weight: must be above 0"),
        (json!({"kind": "numeric_tolerance", "relative_tolerance": -1}), "relative_tolerance: must be a finite"),
        (json!({"kind": "set_match", "min_f1": 80}), "min_f1: must be from 0 to 1"),
        (json!({"kind": "tool_call", "ignore_args": ["a."]}), "ignore_args: `a.` is not a path"),
        (json!({"kind": "json_schema"}), "kind: `json_schema` needs the eval to have an `output_schema`"),
    ] {
        let error = try_eval(json!({"graders": [{"kind": "tool_call"}, grader]})).unwrap_err().to_string();
        assert!(error.starts_with(&format!("graders[1].{message}")), "{error}");
    }
}

#[test]
fn a_malformed_path_is_refused() {
    for path in ["", ".a", "a.", "a..b", "a[", "a[]", "a[-1]", "a[*]", "a[0]b", "a]", "$.a", "[\"a]"] {
        let error = try_eval(json!({"graders": [{"kind": "exact_match", "field_path": path}]})).unwrap_err();
        assert_eq!((error.field, error.cause), ("field_path", Cause::BadPath(path.into())));
    }
}

#[test]
fn settings_that_toml_can_make_nan_or_infinite_are_refused() {
    for bad in [Some(f64::NAN), Some(f64::INFINITY)] {
        for (field, grader) in [
            ("weight", GraderSpec { weight: bad, ..GraderSpec::new(GraderKind::ExactMatch) }),
            ("min_f1", GraderSpec { min_f1: bad, ..GraderSpec::new(GraderKind::SetMatch) }),
            (
                "absolute_tolerance",
                GraderSpec { absolute_tolerance: bad, ..GraderSpec::new(GraderKind::NumericTolerance) },
            ),
        ] {
            assert_eq!(Eval::new(EvalSpec { graders: vec![grader], ..EvalSpec::default() }).unwrap_err().field, field);
        }
    }
}

#[test]
fn an_eval_needs_some_graders_and_not_too_many() {
    for (count, message) in
        [(0, "graders: an eval needs at least one grader"), (257, "graders: over the limit of 256 graders")]
    {
        let graders = vec![json!({"kind": "exact_match"}); count];
        assert_eq!(try_eval(json!({"graders": graders})).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_bad_schema_is_refused_with_its_cause() {
    for (schema, cause) in [
        (json!({"properties": {"a": {"type": "text"}}}), "(at /properties/a/type)"),
        (json!({"$ref": "#/$defs/missing"}), "/$defs/missing"),
        (json!({"pattern": "(?=a)"}), "lookaround"),
        (json!({"description": "a".repeat(1 << 20)}), "over the limit of 1048576 bytes"),
        ((0..65).fold(json!({}), |inner, _| json!({"items": inner})), "over the limit of 64 levels"),
    ] {
        let error = try_eval(json!({"output_schema": schema, "graders": [{"kind": "json_schema"}]})).unwrap_err();
        assert_eq!((error.grader, error.field), (None, "output_schema"));
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_schema_reads_no_url_and_no_file() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/referenced-schema.json");
    std::fs::write(file, "{}").unwrap();
    for target in
        [format!("http://{}/a.json", listener.local_addr().unwrap()), format!("file://{file}"), "a.json".into()]
    {
        let spec = json!({"output_schema": {"$ref": target}, "graders": [{"kind": "json_schema"}]});
        let cause = try_eval(spec).unwrap_err().cause;
        assert!(matches!(&cause, Cause::ExternalRef(uri) if uri.ends_with(".json")), "{cause}");
    }
    assert!(listener.accept().is_err());
}

/// The digest of `{"graders":["{\"field_path\":\"a\",\"kind\":\"exact_match\"}"]}`. A new value here would discard
/// every stored scorecard.
#[test]
fn the_fingerprint_is_the_same_in_every_release() {
    assert_eq!(
        eval_of(json!({"kind": "exact_match", "field_path": "a"})).fingerprint(),
        "4fbf20ded3e8febb212496686fde635b"
    );
}

#[test]
fn the_fingerprint_ignores_order_and_defaults() {
    let parse = |spec| eval(serde_json::from_str(spec).unwrap());
    let short = parse(
        r#"{"output_schema": {"type": "object", "title": "t"},
            "graders": [{"kind": "set_match"}, {"kind": "tool_call", "ignore_args": ["a", "b"]}]}"#,
    );
    let long = parse(
        r#"{"graders": [{"ignore_args": ["b", "a"], "kind": "tool_call"}, {"kind": "set_match", "weight": 1, "min_f1": 1}],
            "lenient_json": false, "output_schema": {"title": "t", "type": "object"}}"#,
    );
    assert_eq!(short.fingerprint(), long.fingerprint());
}

#[test]
fn every_setting_changes_the_fingerprint() {
    let graders = [
        json!({"kind": "contains"}),
        json!({"kind": "contains", "value": "a"}),
        json!({"kind": "contains", "negate": true}),
        json!({"kind": "contains", "weight": 2}),
        json!({"kind": "contains", "field_path": "a"}),
        json!({"kind": "contains", "extract": "(a)"}),
        json!({"kind": "regex", "pattern": "a"}),
        json!({"kind": "regex", "pattern": "b"}),
        json!({"kind": "numeric_tolerance"}),
        json!({"kind": "numeric_tolerance", "absolute_tolerance": 1}),
        json!({"kind": "numeric_tolerance", "relative_tolerance": 1}),
        json!({"kind": "set_match"}),
        json!({"kind": "set_match", "min_f1": 0.5}),
        json!({"kind": "tool_call"}),
        json!({"kind": "tool_call", "ignore_args": ["a"]}),
    ];
    let mut specs = Vec::from_iter(graders.iter().map(|grader| json!({"graders": [grader]})));
    specs.push(json!({"graders": [graders[0]], "lenient_json": true}));
    specs.push(json!({"graders": [graders[0]], "output_schema": {}}));
    let fingerprints: HashSet<_> = specs.iter().map(|spec| eval(spec.clone()).fingerprint().to_owned()).collect();
    assert_eq!(fingerprints.len(), specs.len());
}

const _: fn() = || {
    fn shared_between_threads<T: Send + Sync>() {}
    shared_between_threads::<(Eval, Expectation)>();
};
