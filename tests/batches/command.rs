//! `lanekeeper batch`.

use std::process::{Output, Stdio};

use super::*;

async fn run(gateway: &Gateway, file: &str, arguments: &[&str]) -> Output {
    std::fs::write(gateway.folder().join("input.jsonl"), file).unwrap();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_lanekeeper"));
    command.args(["batch", "input.jsonl", "--url", &gateway.address.to_string()]).args(arguments);
    command.current_dir(gateway.folder()).env_clear().stdin(Stdio::null()).kill_on_drop(true);
    in_time("the command ends", command.output()).await.unwrap()
}

#[tokio::test]
async fn it_quotes_and_spends_nothing_until_it_is_confirmed_and_then_prints_the_results() {
    let (models, gateway) = plain("").await;
    models.set("middle", |_| Reply::error(400, "bad", "no"));
    let unconfirmed = run(&gateway, &lines("a", 3, CHEAP), &[]).await;
    let said = String::from_utf8(unconfirmed.stderr).unwrap();
    assert!(!unconfirmed.status.success() && said.contains(CHEAP) && said.contains("--yes"), "{said}");
    assert_eq!((models.calls().len(), gateway.list("/v1/files").await.len()), (0, 0));

    let confirmed = run(&gateway, &lines("a", 3, CHEAP), &["--yes"]).await;
    assert_eq!(
        (confirmed.status.code(), confirmed.stdout.split_inclusive(|byte| *byte == b'\n').count()),
        (Some(0), 3)
    );

    let mixed =
        run(&gateway, &(lines("a", 1, CHEAP) + &lines("b", 1, MIDDLE)), &["--yes", "--json", "-o", "out"]).await;
    let batch: Value = serde_json::from_slice(&mixed.stdout).unwrap();
    assert_eq!((mixed.status.code(), &batch["request_counts"]["failed"]), (Some(1), &json!(1)));
    assert_eq!(std::fs::read_to_string(gateway.folder().join("out")).unwrap().lines().count(), 2);
}

#[tokio::test]
async fn it_names_every_bad_line_and_why_each_lane_fails_the_gate() {
    let (_models, gateway) = plain("").await;
    let output = run(&gateway, &format!("{}oops\noops", lines("a", 1, CHEAP)), &["--yes"]).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("Line 2") && said.contains("Line 3"), "{said}");

    let output = run(&gateway, &lines("a", 1, CHEAP), &["--yes", "--eval", "same", "--min-score", "0.5"]).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("\nsim:middle: "), "{said}");
}
