//! The commands other than `serve`.

use std::{fs, path::Path};

use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

pub(crate) struct Run {
    succeeded: bool,
    pub(crate) out: String,
    err: String,
}

pub(crate) async fn run(folder: &Path, env: &[(&str, &str)], arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanekeeper"));
    command.args(arguments.split(' ')).current_dir(folder).env_clear().envs(env.iter().copied()).kill_on_drop(true);
    let output = command.output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { succeeded: output.status.success(), out: text(output.stdout), err: text(output.stderr) }
}

async fn against(gateway: &Gateway, arguments: &str) -> Run {
    run(gateway.folder(), &[("SIM_KEY", PROVIDER_KEY)], &format!("{arguments} --url http://{}/v1", gateway.address))
        .await
}

impl Run {
    #[track_caller]
    pub(crate) fn says(&self, succeeded: bool, words: &str) -> &Self {
        let said = format!("{}{}", self.out, self.err);
        assert!(self.succeeded == succeeded && said.contains(words), "succeeded: {}\n{said}", self.succeeded);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[tokio::test]
async fn the_demo_admits_blocks_and_readmits_and_saves_money() {
    let folder = TempDir::new().unwrap();
    let report = run(folder.path(), &[], "demo --json").await.says(true, "").json();
    let story: Vec<_> = report["events"].as_array().unwrap().iter().rev().map(|event| &event["type"]).collect();
    assert_eq!(story, ["lane.admitted", "lane.drifted", "route.fallback", "lane.admitted"]);
    assert!(money(&report["route"]["spend"]["saved"]) > usd("1"), "{report}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn init_writes_a_config_that_passes_the_check_and_overwrites_only_when_told() {
    let folder = TempDir::new().unwrap();
    let (folder, key) = (folder.path(), [("OPENAI_API_KEY", "not-a-key")]);
    run(folder, &[], "init").await.says(true, "Wrote lanekeeper.toml");
    run(folder, &[], "check").await.says(false, "OPENAI_API_KEY");
    run(folder, &key, "check").await.says(true, "lanes: 4, routes: 1");

    fs::write(folder.join("lanekeeper.toml"), "[server]\nlisen = 1\n[providers.openai]\n").unwrap();
    run(folder, &[], "init").await.says(false, "--force");
    run(folder, &key, "check").await.says(false, "\"listen\"").says(false, "line 2");
    assert_eq!(run(folder, &key, "check --json").await.says(false, "lisen").json()["valid"], false);
    run(folder, &[], "init --force").await.says(true, "Wrote");
    assert_eq!(run(folder, &key, "check --json").await.says(true, "").json()["routes"], 1);
}

#[tokio::test]
async fn bash_completes_commands_options_and_values_from_the_script() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("script"), &run(folder.path(), &[], "completions bash").await.says(true, "").out)
        .unwrap();
    for (before, typed, completed) in
        [("", "swe", "sweep"), ("lanes", "--min", "--min-context"), ("lanes --kind", "em", "embedding")]
    {
        let ask = format!(
            "source ./script; COMP_WORDS=(lanekeeper {before} {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _lanekeeper lanekeeper {typed} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[*]}}"
        );
        let output = Command::new("bash").args(["-c", &ask]).current_dir(&folder).output().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), completed, "{output:?}");
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        run(folder.path(), &[], &format!("completions {shell}")).await.says(true, "min-context");
    }
    run(folder.path(), &[], "completions csh").await.says(false, "zsh");
}

#[tokio::test]
async fn serve_with_no_config_and_no_provider_key_names_the_variables() {
    run(TempDir::new().unwrap().path(), &[], "serve").await.says(false, "OPENAI_API_KEY");
}

#[tokio::test]
async fn check_calls_providers_only_when_asked_to_probe() {
    let (models, gateway) = plain("").await;
    against(&gateway, "check").await.says(true, "is valid");
    assert_eq!(models.calls().len(), 0);
    models.set("middle", |_| Reply::error(404, "model_not_found", "no such model"));
    let probed = against(&gateway, "check --probe").await;
    probed.says(false, "sim:cheap answered").says(false, "sim:middle failed: no such model");
    assert_eq!(models.calls().len(), 3);
}

#[tokio::test]
async fn check_lists_the_serving_lanes_that_a_config_would_unseat() {
    let (_models, gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    let running = fs::read_to_string(gateway.folder().join("lanekeeper.toml")).unwrap();
    let cases = [
        ("input = 1.0", "input = 1.5", true, "no serving lane"),
        ("min_pass_rate = 0.5", "min_pass_rate = 0.4", true, "no serving lane"),
        ("min_pass_rate = 0.5", "min_pass_rate = 0.99", false, "unseat sim:cheap from route app"),
        ("exact_match", "normalized_match", false, "starts afresh"),
        (r#"["sim:cheap"]"#, r#"["sim:middle"]"#, false, "no longer one of"),
    ];
    for (old, new, succeeds, words) in cases {
        assert!(running.contains(old), "{running}");
        fs::write(gateway.folder().join("next.toml"), running.replace(old, new)).unwrap();
        against(&gateway, "check --config next.toml --unseat").await.says(succeeds, words);
    }
}

#[tokio::test]
async fn status_shows_who_serves_and_an_operators_block() {
    let (_models, mut gateway) = routed("").await;
    against(&gateway, "status").await.says(true, "served by sim:best (fallback)").says(true, "no_scorecard");
    gateway.admit(CHEAP).await;
    against(&gateway, "status app")
        .await
        .says(true, "served by sim:cheap (passed)")
        .says(true, "mirroring, instead of $");

    against(&gateway, "block sim:chaep").await.says(false, "no lane named");
    against(&gateway, "block sim:cheap --reason \u{1b}[2Jaudit").await.says(true, "blocked on every node");
    let blocked = against(&gateway, "status").await;
    assert!(!blocked.says(true, "(fallback)").says(true, "audit").out.contains('\u{1b}'));
    against(&gateway, "unblock sim:cheap").await.says(true, "not blocked");
    assert_eq!(against(&gateway, "status app --json").await.json()["serving_lane"], CHEAP);

    against(&gateway, "status nope").await.says(false, "no route named \"nope\"");
    gateway.stop(Signal::TERM).await;
    against(&gateway, "status").await.says(false, "Is it running?");
}
