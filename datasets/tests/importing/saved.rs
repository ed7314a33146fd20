//! Files as people save them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{import, items, refused};

const CLEAN: &str = "id,input,expected_output\na,\"Größe, bitte\nin cm\",1.50\nb,Why?,\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_saved_form_gives_the_clean_files_items() {
    let clean = items(json!({}), CLEAN);
    assert_eq!(
        clean,
        json!([
            {"customer_item_id": "a", "input": {"input": "Größe, bitte\nin cm"}, "expected_output": "1.50"},
            {"customer_item_id": "b", "input": {"input": "Why?"}},
        ])
    );
    let separated = |by: &str| CLEAN.replace(',', by).replace(&format!("Größe{by}"), "Größe,");
    let forms: [Vec<u8>; _] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        utf16(&separated("\t"), u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        separated(";").into(),
        format!("sep=;\n{}", separated(";")).into(),
        format!("\n,,\n{}\n,,\n\n", CLEAN.replace("\nb", "\n , ,\n\nb")).into(),
        format!("Sizes, March\nExported by hand,,\n\n{CLEAN}").into(),
        CLEAN.replace("id,input,expected_output", " ID,Input ,Expected Output,,").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace(",1.50", ", 1.50 ").into(),
    ];
    for form in forms {
        for options in [json!({}), json!({"source_format": "csv"})] {
            assert_eq!(items(options, &form), clean, "{}", String::from_utf8_lossy(&form));
        }
    }
}

#[test]
fn columns_can_be_named() {
    let columns = json!({"columns": {"input": "frage", "expected_output": "antwort"}});
    let item = &items(columns.clone(), "Frage;Antwort\nQ;A")[0];
    assert_eq!((&item["input"], &item["expected_output"]), (&json!({"input": "Q"}), &json!("A")));
    refused(
        columns,
        "Frage;Lösung\nQ;A",
        "`columns.expected_output` is `antwort`, and the row has only `Frage`, `Lösung`",
    );
}

#[test]
fn an_ambiguous_or_broken_file_is_refused_with_its_cause() {
    for (file, words) in [
        (&b"What is 2+2?,4\nAnd 3+3?,6"[..], "line 1: no column is named as an input"),
        (b"input,Input\na,b", "two columns are named `Input`"),
        (b"input,x;answer\na,b;c", "both ',' and ';' could be the separator"),
        (b"input,answer,label\na,b,c", "`answer`, `label` could each be meant; name one in `columns.expected_output`"),
        (b"input,answer\r\n\r\nHi, you,b", "row index 0 (line 3): it has 3 cells under 2 columns"),
        (b"input,answer\na,\"b\nc,d\n", "(line 2): a quote is opened and never closed"),
        (b"input,answer\ncaf\xe9,b", "line 2: this is not UTF-8"),
        (b"i\0n\0p\0u\0t\0", "line 1: this is not UTF-8"),
        (b"input,answer\na,b\nExported today", "(line 3): it has one cell under 2 columns"),
        (b"# mine\n{\"input\":1,\"answer\":2}", "line 2: this line is JSON"),
        (b"input,answer\n", "there are no rows"),
        (b"", "there are no rows"),
    ] {
        refused(json!({}), file, words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_cells_come_back_under_any_separator(
        rows in prop::collection::vec(["x[a-c,;|\t\n\"é ]{0,8}x", "y[a-c,;|\t\n\"é ]{0,8}y"], 1..5),
        separator in prop::sample::select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["input", "expected"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let items = items(json!({}), writer.into_inner().unwrap());
        let read = items.as_array().unwrap().iter().map(|it| [&it["input"]["input"], &it["expected_output"]]);
        prop_assert_eq!(json!(Vec::from_iter(read)), json!(rows));
    }

    #[test]
    fn any_text_gives_items_or_a_cause(text in r#"(input|__expected|tests:|- vars:|"vars"|"input"|[\[\]{}",:;\n é1]){0,24}"#) {
        match import(json!({}), &text) {
            Ok(imported) => prop_assert!(!imported.items.is_empty()),
            Err(error) => prop_assert!(!error.cause.is_empty()),
        }
    }
}
