//! What each kind of grader accepts.

use serde_json::json;

use crate::{calls, check, eval, eval_of, grade, passes_unaided, text};

#[test]
fn exact_match_is_literal_on_text_and_structural_on_json() {
    check(
        json!({"kind": "exact_match"}),
        &[
            ("yes", "yes", true),
            ("yes", "Yes", false),
            ("yes", " yes\n", false),
            ("3.10", "3.1", false),
            ("yes", r#""yes""#, false),
            (r#"{"a":1,"b":[true,null]}"#, r#" { "b": [true, null], "a": 1.0 } "#, true),
            (r#"["é", 100, 0]"#, r#"["\u00e9", 1e2, -0.0]"#, true),
            (r#"{"a":1}"#, r#"{"a":2,"a":1}"#, true),
            (r#"{"a":1}"#, r#"{"a":"1"}"#, false),
            (r#"{"a":1}"#, r#"{"a":1,"b":null}"#, false),
            (r#"{"a":1}"#, r#"{"a":1} done"#, false),
            ("[1,2]", "[2,1]", false),
            ("[1]", "[1,]", false),
            ("[0.1]", "[0.10000000000000000001]", false),
            ("[123456789012345678901234567890]", "[123456789012345678901234567891]", false),
            ("[1e400]", "[10e399]", true),
        ],
    );
}

#[test]
fn normalized_match_ignores_case_spacing_and_form_but_never_a_numbers_value() {
    check(
        json!({"kind": "normalized_match"}),
        &[
            ("ACME Corp", "  acme\u{a0}\n CORP ", true),
            ("5 kg", "5kg", true),
            ("Straße", "STRASSE", true),
            ("café", "CAFE\u{301}", true),
            ("ﬁle １２", "File 12", true),
            ("CO₂", "co2", true),
            ("−5", "-5", true),
            ("1  2", "1\n2", true),
            ("10²", "10^2", true),
            (r#"{"a":["New York"],"n":1}"#, r#"{"n":1.0,"a":["new  york"]}"#, true),
            (r#"{"a":"x"}"#, r#"{"A":"x"}"#, false),
            ("café", "cafe", false),
            ("yes", "yes.", false),
            ("-5", "5", false),
            ("1.5", "15", false),
            ("1.5", "1. 5", false),
            ("1.5", "1 .5", false),
            ("1,5", "1, 5", false),
            ("12", "1 2", false),
            ("12", "1\u{200b}2", false),
            ("102", "10²", false),
            ("10-2", "10⁻²", false),
            ("10₂", "10²", false),
            ("11⁄2", "1½", false),
            ("12", "①②", false),
        ],
    );
}

#[test]
fn numbers_are_read_as_models_write_them() {
    let same = [
        ("1234.5", "$1,234.50"),
        ("18", "18."),
        ("18", " 18.00\n"),
        ("18", "**18**."),
        ("18", "+18"),
        ("18", r#""18""#),
        ("-3", "−3"),
        ("-3", "-$3"),
        ("-3", "$-3"),
        ("€3", "3 €"),
        ("0.5", ".5"),
        ("1500", "1.5e3"),
        ("7", "007"),
        ("50%", "50.0 %"),
    ];
    let different = [
        ("3", "-3"),
        ("3", "--3"),
        ("-3", "-$-3"),
        ("15", "1,5"),
        ("1.5", "1,5"),
        ("125", "0,125"),
        ("1.234", "1.234,00"),
        ("12", "1 2"),
        ("18", "18 eggs"),
        ("0", "."),
        ("0", "NaN"),
        ("$3", "€3"),
        ("0.5", "0.5%"),
        ("9007199254740993", "9007199254740992"),
    ];
    check(json!({"kind": "numeric_tolerance"}), &same.map(|(expected, answer)| (expected, answer, true)));
    check(json!({"kind": "numeric_tolerance"}), &different.map(|(expected, answer)| (expected, answer, false)));
}

#[test]
fn tolerances_are_inclusive_and_decimal() {
    check(
        json!({"kind": "numeric_tolerance", "absolute_tolerance": 0.01}),
        &[
            ("20.00", "19.99", true),
            ("20.00", "20.01", true),
            ("20.00", "20.010000000000000000000000000000001", false),
            ("0", "1e-400", true),
            ("20", "1e400", false),
            ("20", "1e999999999999", false),
            ("20", "1e99999999999999999999999", false),
            ("1e999999999999", "10e999999999998", true),
        ],
    );
    check(
        json!({"kind": "numeric_tolerance", "relative_tolerance": 0.1, "absolute_tolerance": 1}),
        &[("-100", "-110", true), ("100", "90", true), ("90", "100", false), ("0", "1", true), ("0", "1.05", false)],
    );
}

#[test]
fn a_null_field_must_stay_null() {
    for kind in ["exact_match", "normalized_match", "numeric_tolerance", "contains", "set_match"] {
        let null = r#"{"a":null}"#;
        check(
            json!({"kind": kind, "field_path": "a"}),
            &[(null, null, true), (null, r#"{"a":0}"#, false), (null, r#"{"a":"null"}"#, false), (null, "{}", false)],
        );
    }
}

#[test]
fn contains_without_a_value_looks_for_the_expectation() {
    check(
        json!({"kind": "contains"}),
        &[("Paris\n", "It is Paris.", true), ("Paris", "It is paris.", false), ("It is Paris.", "Paris", false)],
    );
    check(json!({"kind": "contains", "negate": true}), &[("Paris", "Lyon", true), ("Paris", "In Paris", false)]);
    check(json!({"kind": "contains", "field_path": "a"}), &[(r#"{"a":""}"#, r#"{"a":"anything"}"#, false)]);
}

#[test]
fn searches_need_no_expectation_and_silence_never_passes_one() {
    let in_field = json!({"kind": "contains", "value": "sorry", "negate": true, "field_path": "a"});
    for (grader, answer, passed) in [
        (json!({"kind": "contains", "value": "sorry"}), "so sorry", true),
        (json!({"kind": "contains", "value": "s.rry"}), "so sorry", false),
        (json!({"kind": "contains", "value": "sorry", "negate": true}), "so sorry", false),
        (json!({"kind": "contains", "value": "sorry", "negate": true}), "here it is", true),
        (json!({"kind": "contains", "value": "sorry", "negate": true}), " \n", false),
        (in_field.clone(), r#"{"a":"fine","b":"sorry"}"#, true),
        (in_field.clone(), r#"{"a":""}"#, false),
        (in_field.clone(), r#"{"a":null}"#, false),
        (in_field.clone(), "{}", false),
        (in_field, "not JSON", false),
        (json!({"kind": "regex", "pattern": "(?i)^yes"}), "YES it is", true),
        (json!({"kind": "regex", "pattern": "(?i)^yes"}), "oh yes", false),
        (json!({"kind": "regex", "pattern": r"\d", "negate": true}), "none", true),
        (json!({"kind": "regex", "pattern": r"\d", "negate": true, "extract": "A: (.+)"}), "none", false),
        (json!({"kind": "regex", "pattern": r"^\d+\.\d\d$", "field_path": "a"}), r#"{"a":1.50}"#, true),
    ] {
        let eval = eval_of(grader.clone());
        assert!(!eval.needs_expectation());
        assert_eq!(passes_unaided(&eval, answer), passed, "{grader} on {answer:?}");
    }
}

#[test]
fn json_schema_checks_types_formats_and_local_refs() {
    let eval = eval(json!({"graders": [{"kind": "json_schema"}], "output_schema": {
        "type": "object", "required": ["n"],
        "properties": {"n": {"$ref": "#/$defs/count"}, "day": {"format": "date"}},
        "$defs": {"count": {"type": "integer", "maximum": 9007199254740992_u64}},
    }}));
    for (answer, passed) in [
        (r#"{"n":1,"day":"2026-02-28"}"#, true),
        (r#"{"n":1.0}"#, true),
        (r#"{"n":1,"day":"yesterday"}"#, false),
        (r#"{"n":1.5}"#, false),
        (r#"{"n":9007199254740993}"#, false),
        (r#"{"n":1e400}"#, false),
        ("{}", false),
        (r#"{"n":1"#, false),
    ] {
        assert_eq!(passes_unaided(&eval, answer), passed, "{answer}");
    }
}

#[test]
fn set_match_is_f1_over_distinct_items() {
    let lenient = eval_of(json!({"kind": "set_match", "min_f1": 0.8}));
    let default = eval_of(json!({"kind": "set_match"}));
    for (reference, answer, score) in [
        (r#"["a",{"x":1,"y":2}]"#, r#"[{"y":2.0,"x":1},"a"]"#, 1.0),
        ("[1,2,3]", "[1,2]", 0.8),
        ("[1,2,3]", "[1,1,1]", 0.5),
        ("[1]", "[1,2,3]", 0.5),
        ("[]", "[]", 1.0),
        ("[]", "[1]", 0.0),
        ("[1]", "[]", 0.0),
        ("[1]", "1", 0.0),
    ] {
        let graded = |eval| grade(eval, &text(reference), &text(answer)).unwrap().grade;
        assert_eq!((graded(&lenient).score, graded(&lenient).passed), (score, score >= 0.8), "{answer}");
        assert_eq!(graded(&default).passed, score == 1.0, "{answer}");
    }
}

#[test]
fn tool_call_wants_the_same_calls_in_any_order() {
    let eval = eval_of(json!({"kind": "tool_call", "ignore_args": ["why", "page.token"]}));
    let find = ("find", r#"{"q":"cats","page":{"size":10,"token":"a"},"why":"asked"}"#);
    let now = ("now", "{}");
    for (answer, passed) in [
        (vec![now, find], true),
        (vec![("find", r#"{"page":{"size":10.0},"q":"cats"}"#), ("now", "")], true),
        (vec![("find", r#"{"page":{"size":11},"q":"cats"}"#), now], false),
        (vec![("search", find.1), now], false),
        (vec![find, ("now", "{")], false),
        (vec![find], false),
        (vec![find, now, now], false),
    ] {
        let graded = grade(&eval, &calls(&[find, now]), &calls(&answer)).unwrap();
        assert_eq!(graded.grade.passed, passed, "{answer:?}");
    }
}

#[test]
fn tool_call_can_compare_one_part_of_the_arguments() {
    for grader in [json!({"kind": "tool_call", "field_path": "q"}), json!({"kind": "tool_call", "extract": "(.ats)"})] {
        let eval = eval_of(grader);
        let passes = |call| grade(&eval, &calls(&[("find", r#"{"q":"cats","n":1}"#)]), &calls(&[call])).unwrap();
        assert!(passes(("find", r#"{"q":"cats","n":2}"#)).grade.passed);
        assert!(!passes(("find", r#"{"q":"rats","n":1}"#)).grade.passed);
        assert!(!passes(("other", r#"{"q":"cats","n":1}"#)).grade.passed);
    }
}

#[test]
fn extract_takes_the_first_group_of_the_last_match() {
    for (extract, reference, answer, passed) in [
        (r"A: (\w+) (\w+)", "A: b x", "A: a x, no, A: b y", true),
        (r"A: (\w+)", "A: a", "A: a, no, A: b", false),
        (r"A: (\w+)", "A: a", "a", false),
        (r"is (\d+)|= (\d+)", "it is 4", "2 + 2 = 4", true),
        (r"(\d*)", "é 12 é", "é 13 é", false),
        (r"(?m)^(.*)$", "first\nlast\n", "other\nlast", true),
    ] {
        check(json!({"kind": "exact_match", "extract": extract}), &[(reference, answer, passed)]);
    }
}

#[test]
fn field_path_walks_keys_and_indexes_after_extract() {
    for (path, reference, same, other) in [
        ("a.b[1].c", r#"{"a":{"b":[0,{"c":1}]}}"#, r#"{"a":{"b":[9,{"c":1}]}}"#, r#"{"a":{"b":[{"c":1}]}}"#),
        ("[0][1]", "[[0,1]]", "[[9,1],9]", "[[0,2]]"),
        (r#"["a.b"].größe"#, r#"{"a.b":{"größe":1}}"#, r#"{"a.b":{"größe":1,"x":9}}"#, r#"{"a":{"b":{"größe":1}}}"#),
    ] {
        check(
            json!({"kind": "exact_match", "field_path": path}),
            &[(reference, same, true), (reference, other, false)],
        );
    }
    check(
        json!({"kind": "exact_match", "extract": "<out>(.*)</out>", "field_path": "a"}),
        &[(r#"<out>{"a":1}</out>"#, r#"Well. <out>{"b":2,"a":1}</out>"#, true)],
    );
}
