//! The manual's commands, configs and links.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use crate::support::*;

const BINARY: &str = env!("CARGO_BIN_EXE_lanekeeper");

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.is_file()).chain(["README.md", "examples/README.md"].map(|it| root().join(it)));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[tokio::test]
async fn the_guide_runs_as_written_and_admits_a_lane() {
    let (models, folder) = (Models::start().await, tempfile::tempdir().unwrap());
    for model in ["gpt-5.4", "gpt-5.4-mini"] {
        models.set(model, |_| Reply::text("billing"));
    }
    // Only the port is changed, since the guide's may be taken.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let script = String::from_iter(blocks(&fs::read_to_string(root().join("docs/guide.md")).unwrap(), "sh"))
        .replace("127.0.0.1:8080", &address)
        .replacen("[providers.openai]", &format!("server.listen = '{address}'\n[providers.openai]"), 1);
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-ec", &format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}")]).current_dir(&folder);
    shell.env_clear().env("PATH", path).env("LANEKEEPER_URL", format!("http://{address}"));
    shell.env("OPENAI_BASE_URL", models.provider.base_url()).env("OPENAI_API_KEY", "not-a-key");
    let output = in_time("the guide ends", shell.output()).await.unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("x-lanekeeper-gate: ungated"), "{output:?}");
    assert!(said.contains("x-lanekeeper-lane: openai:gpt-5.4-mini\r\nx-lanekeeper-gate: passed"), "{said}");
}

/// A fragment is laid over what it takes for granted.
#[test]
fn every_config_loads() {
    let surroundings = include_str!("docs.toml");
    let variable = |name: &str| match name {
        "REDIS_URL" => Some("redis://example.com".to_owned()),
        _ => Some(if name.contains("URL") { "https://example.com/hook" } else { name }.to_owned()),
    };
    let mut count = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "toml") {
            let table = if block.starts_with("graders") { "[evals.invoice]\n" } else { "" };
            let config = Config::default().with(surroundings).with(&format!("{table}{block}")).text();
            let loaded = config::Config::parse(&config, &root(), &variable);
            assert!(loaded.is_ok(), "{}:\n{block}\n{}", path.display(), loaded.err().unwrap());
            count += 1;
        }
    }
    assert!(count >= 10, "{count}");
}

#[tokio::test]
async fn every_command_has_the_options_that_it_is_shown_with() {
    let mut count = 0;
    for (path, page) in pages() {
        let shown = String::from_iter(blocks(&page, "sh").chain(blocks(&page, "console"))).replace("\\\n", "");
        for line in shown.lines().filter_map(|line| line.trim_start_matches("$ ").strip_prefix("lanekeeper ")) {
            let mut words = line.split(['#', '|', '>']).next().unwrap().split_whitespace();
            let help = Command::new(BINARY).args([words.next().unwrap(), "--help"]).output().await.unwrap();
            let is_known = |option| String::from_utf8_lossy(&help.stdout).split_whitespace().any(|it| it == option);
            assert!(help.status.success() && words.filter(|it| it.starts_with("--")).all(is_known), "{path:?}: {line}");
            count += 1;
        }
    }
    assert!(count >= 10, "{count}");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().any(|it| it.starts_with('#') && anchor(it) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", path.display());
        }
    }
}
