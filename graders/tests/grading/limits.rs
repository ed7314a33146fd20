//! Answers and schemas that would overflow the stack, or never finish, if the work were not bounded.

use lanekeeper_graders::Cause;
use serde_json::{Map, Value, json};

use crate::{calls, eval, eval_of, grade, passes, passes_unaided, try_eval};

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn schema_spec(schema: Value) -> Value {
    json!({"output_schema": schema, "graders": [{"kind": "json_schema"}]})
}

#[test]
fn json_past_the_limits_is_not_json() {
    let eval = eval(schema_spec(json!({"type": "array", "items": {"$ref": "#"}})));
    assert!(passes_unaided(&eval, &nested(128)));
    assert!(!passes_unaided(&eval, &nested(129)));
    assert!(!passes_unaided(&eval, &nested(1_000_000)));
    assert!(!passes_unaided(&eval, &format!("[{}[]]", "[],".repeat(1_000_000))));
}

#[test]
fn a_schema_that_only_refers_to_itself_is_refused() {
    for schema in [
        json!({"$ref": "#"}),
        json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]}),
        json!({"type": "array", "$anchor": "top", "$ref": "#top"}),
        json!({"$dynamicAnchor": "top", "$dynamicRef": "#top"}),
        json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "$recursiveRef": "#"}),
        json!({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}}),
    ] {
        assert_eq!(try_eval(schema_spec(schema)).unwrap_err().cause, Cause::RefChain { limit: 32 });
    }
}

#[test]
fn a_recursive_schema_terminates() {
    for schema in [
        json!({"type": "array", "$anchor": "top", "items": {"$ref": "#top"}}),
        json!({"type": "array", "$dynamicAnchor": "top", "items": {"$dynamicRef": "#top"}}),
        json!({"type": "array", "allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}),
    ] {
        let eval = eval(schema_spec(schema));
        assert!(passes_unaided(&eval, &nested(128)));
        assert!(!passes_unaided(&eval, "1"));
    }
}

#[test]
fn a_long_chain_of_refs_does_not_overflow_the_stack() {
    let chain = |links: usize| {
        let link = |n: usize| (format!("d{n}"), json!({"allOf": [{"$ref": format!("#/$defs/d{}", n + 1)}]}));
        let mut defs: Map<_, _> = (0..links).map(link).collect();
        defs.insert(format!("d{links}"), json!({"type": "array", "items": {"$ref": "#"}}));
        try_eval(schema_spec(json!({"$ref": "#/$defs/d0", "$defs": defs})))
    };
    assert!(passes_unaided(&chain(15).unwrap(), &nested(128)));
    for links in [16, 10_000] {
        assert_eq!(chain(links).unwrap_err().cause, Cause::RefChain { limit: 32 });
    }
}

#[test]
fn a_chain_is_measured_however_its_links_are_named() {
    let namings: [fn(usize) -> (Value, String); 4] = [
        |n| (json!({"$anchor": format!("a{n}")}), format!("#a{n}")),
        |n| (json!({"$dynamicAnchor": format!("a{n}")}), format!("#a{n}")),
        |n| (json!({"$id": format!("urn:link:{n}")}), format!("urn:link:{n}")),
        |n| (json!({}), format!("#/%24defs/d{n}")),
    ];
    for naming in namings {
        let chain = |links: usize| {
            let link = |n: usize| {
                let mut schema = naming(n).0;
                if n < links {
                    schema["$ref"] = naming(n + 1).1.into();
                }
                (format!("d{n}"), schema)
            };
            try_eval(schema_spec(json!({"$ref": naming(0).1, "$defs": Map::from_iter((0..=links).map(link))})))
        };
        assert!(passes_unaided(&chain(31).unwrap(), "[]"));
        for links in [32, 5000] {
            assert_eq!(chain(links).unwrap_err().cause, Cause::RefChain { limit: 32 }, "{:?}", naming(0));
        }
    }
}

#[test]
fn long_lists_are_compared_without_pairing_every_item() {
    let numbers = Vec::from_iter((0..100_000).map(|n| format!("[{n}]")));
    let reversed = Vec::from_iter(numbers.iter().rev().cloned());
    let list = |items: &[String]| format!("[{}]", items.join(","));
    assert!(passes(&eval_of(json!({"kind": "set_match"})), &list(&numbers), &list(&reversed)));
    assert!(passes_unaided(&eval(schema_spec(json!({"uniqueItems": true}))), &list(&numbers)));

    let many = |arguments: &[String]| calls(&Vec::from_iter(arguments.iter().map(|it| ("f", it.as_str()))));
    assert!(grade(&eval_of(json!({"kind": "tool_call"})), &many(&numbers), &many(&reversed)).unwrap().grade.passed);
}

#[test]
fn megabytes_of_digits_are_compared_only_for_equality() {
    let eval = eval_of(json!({"kind": "numeric_tolerance", "relative_tolerance": 0.5}));
    let digits = "7".repeat(2 << 20);
    assert!(passes(&eval, &digits, &format!("{digits}.0")));
    assert!(!passes(&eval, &digits, &format!("{digits}.1")));
}

#[test]
fn a_long_run_of_combining_marks_is_normalized() {
    let eval = eval_of(json!({"kind": "normalized_match"}));
    assert!(passes(&eval, &"\u{301}\u{323}".repeat(50_000), &"\u{323}\u{301}".repeat(50_000)));
}

#[test]
fn extract_finds_the_last_of_a_million_matches() {
    let eval = eval_of(json!({"kind": "numeric_tolerance", "extract": r"(\d+)"}));
    let many = "123 ".repeat(1_000_000);
    assert!(passes(&eval, "42", &format!("{many}so 42.")));
    // Past its budget, the search sees only the tail, and must not settle for a match that was not the last.
    assert!(!passes(&eval, "123", &format!("{many}so 42{}", ".".repeat(20_000))));
}
