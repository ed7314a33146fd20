//! Graders on the recorded answers of real models.

use serde_json::{Value, json};

use crate::{eval, eval_of, grade, text};

const LAST_NUMBER: &str = r"(-?\d+(?:,\d{3})*(?:\.\d+)?)";
const GPT_4: &str = "gpt-4-1106-preview";
const MIXTRAL: &str = "mixtral-8x7b-instruct-v0.1";

fn rows(file: &str) -> Vec<Value> {
    let folder = std::env::var("LANEKEEPER_DATA").expect("LANEKEEPER_DATA names the data folder");
    let lines = std::fs::read_to_string(format!("{folder}/replay/{file}")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn output<'a>(row: &'a Value, model: &str) -> &'a str {
    row["outputs"][model].as_str().unwrap()
}

/// How many of a model's GSM8K answers pass, and how many get a score.
fn gsm8k(model: &str, reference: impl Fn(&Value) -> String) -> (usize, usize) {
    let eval = eval_of(json!({"kind": "numeric_tolerance", "extract": LAST_NUMBER}));
    let grade_row = |row: &Value| grade(&eval, &text(&reference(row)), &text(output(row, model))).ok();
    let graded = Vec::from_iter(rows("gsm8k.jsonl").iter().filter_map(grade_row));
    (graded.iter().filter(|it| it.grade.passed).count(), graded.len())
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_mixtral_agrees_with_gpt_4_on_60_3_percent_of_gsm8k() {
    let (passed, scored) = gsm8k(MIXTRAL, |row| output(row, GPT_4).to_owned());
    assert_eq!(format!("{:.1}", 100.0 * passed as f64 / scored as f64), "60.3");
    assert_eq!((passed, scored), (795, 1319));
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_the_last_number_gives_each_models_gsm8k_accuracy() {
    for (model, right) in [
        (GPT_4, 1172),
        (MIXTRAL, 839),
        ("gpt-3-175b-verification", 742),
        ("gpt-3-6b-verification", 515),
        ("gpt-3-6b-finetuning", 286),
    ] {
        assert_eq!(gsm8k(model, |row| row["expected"].to_string()), (right, 1319), "{model}");
    }
}

#[test]
#[ignore = "needs LANEKEEPER_DATA"]
fn shared_data_set_match_gives_the_recorded_entity_verdicts() {
    let rows = rows("entity-extraction.jsonl");
    let fields =
        std::collections::BTreeSet::from_iter(rows.iter().flat_map(|row| row["expected"].as_object().unwrap().keys()));
    let graders = Vec::from_iter(fields.iter().map(|field| json!({"kind": "set_match", "field_path": field})));
    let eval = eval(json!({"graders": graders}));
    assert_eq!(rows.len(), 95);
    for row in &rows {
        for model in ["gpt-4o-mini", "llama-3-8b-instruct-4bit"] {
            let graded = grade(&eval, &text(&row["expected"].to_string()), &text(output(row, model))).unwrap();
            assert_eq!(row["correct"][model], graded.grade.passed, "{model} on {}", row["id"]);
        }
    }
}
