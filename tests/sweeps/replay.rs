//! Sweeps of real models' recorded answers.

use std::sync::Arc;

use super::fields;
use crate::shared_data::{read, replay};
use crate::support::*;

const GPT_4: &str = "gpt-4-1106-preview";
const MIXTRAL: &str = "mixtral-8x7b-instruct-v0.1";

/// Each model is a lane. Gives the prompts, and the scorecard that the command prints.
async fn sweep(file: &str, names: &[&'static str], settings: &str) -> (Models, Gateway, Vec<String>, Value) {
    let text = read(file);
    let rows = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let prompts = Vec::from_iter(rows.iter().map(|row| row["prompt"].as_str().unwrap().to_owned()));
    let outputs = Arc::new(prompts.iter().cloned().zip(rows.iter().map(|row| row["outputs"].clone())).collect());
    let models = Models::start().await;
    let mut config = Config::new(&models).file("rows.jsonl", &text).with(settings);
    for (name, price) in names.iter().zip((1..=names.len()).rev()) {
        models.set(name, replay(&outputs, name));
        config = config.with(&format!("lanes.'sim:{name}'.price = {{ input = {price}, output = {price} }}"));
    }
    let (gateway, lanes) = (config.start().await, names.join(",sim:"));
    let command =
        format!("rows.jsonl --eval same --lanes sim:{lanes} --url {} --yes --publish --json", gateway.address);
    let (code, scorecard, messages) = gateway.sweep_command(&command).await;
    assert_eq!(code, 0, "{messages}");
    (models, gateway, prompts, serde_json::from_str(&scorecard).unwrap())
}

fn percent(share: &Value) -> f64 {
    (share.as_f64().unwrap() * 1000.0).round() / 10.0
}

fn scores(scorecard: &Value) -> Vec<f64> {
    scorecard["lanes"].as_array().unwrap().iter().map(|lane| percent(&lane["score"])).collect()
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_gsm8k_gives_the_known_scores_and_mixtral_stays_admitted_on_live_traffic() {
    let names = [GPT_4, MIXTRAL, "gpt-3-175b-verification", "gpt-3-6b-verification", "gpt-3-6b-finetuning"];
    let settings = format!(
        r"evals.same.graders = [{{ kind = 'numeric_tolerance', extract = '(-?\d[\d,]*(?:\.\d+)?)' }}]
        routes.app = {{ eval = 'same', min_score = 0.6, lanes = ['sim:{MIXTRAL}'], reference = 'sim:{GPT_4}', fallback = 'sim:{GPT_4}' }}"
    );
    let (_models, gateway, prompts, scorecard) = sweep("replay/gsm8k.jsonl", &names, &settings).await;
    let mixtral = format!("sim:{MIXTRAL}");
    assert_eq!(scores(&scorecard), [88.9, 63.6, 56.3, 39.0, 21.7]);
    assert_eq!(percent(&lane(&scorecard, &mixtral)["agreement"]), 60.3);

    // Each pass numbers its questions, so that none is skipped as a repeat.
    for (pass, prompt) in (1..).flat_map(|pass| prompts.iter().map(move |prompt| (pass, prompt))).take(20_000) {
        let messages =
            json!([{"role": "system", "content": format!("Pass {pass}.")}, {"role": "user", "content": prompt}]);
        assert_eq!(gateway.chat("app").with(json!({"messages": messages})).await.served(), (&*mixtral, "passed"));
    }
    let standing = gateway.standing(&mixtral).await;
    assert_eq!(fields(&standing, "status score_basis"), json!(["admitted", "corrected_agreement"]));
    assert!(count(&standing["sample_size"]) >= 950, "{standing}");
    println!("{standing}");
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_happy_numbers_give_the_published_drift() {
    // The paper takes the first box, and `extract` the last match, so the match runs on to the end.
    let settings = r"evals.same.graders = [{ kind = 'exact_match', extract = '(?s)boxed\{([^}]*)\}.*' }]";
    let (.., scorecard) = sweep("replay/llmdrift-happy.jsonl", &["gpt-4-0314", "gpt-4-0613"], settings).await;
    println!("{}", fields(&scorecard, "row_count repeated_row_count"));
    assert_eq!(scores(&scorecard), [83.6, 35.2]);
}
