//! The file of examples. It is read here, so that a mistake in it costs no upload.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use datasets::{Columns, Import, MAX_FILE_BYTES, Prompt, SourceFormat};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::json;

use crate::cli::batch::upload;
use crate::cli::client::Client;
use crate::cli::text;

#[derive(Args)]
pub(super) struct Source {
    /// The examples: CSV, JSON lines, or another eval tool's file
    file: PathBuf,
    /// openai_evals, promptfoo, braintrust, langsmith, inspect, openai_batch, jsonl or csv [default: told from the file]
    #[arg(long, value_parser = parse_format)]
    format: Option<SourceFormat>,
    /// The column that holds the input
    #[arg(long, value_name = "NAME")]
    input_column: Option<String>,
    /// The column that holds the expected output
    #[arg(long, value_name = "NAME")]
    expected_column: Option<String>,
    /// The column that holds each row's id
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The column that holds an answer to grade as the baseline, with no call
    #[arg(long, value_name = "NAME")]
    baseline_column: Option<String>,
    /// A template that makes each row's input, such as "Translate {{item.text}}"
    #[arg(long, value_name = "TEMPLATE")]
    prompt: Option<String>,
    /// Leave out assertions that cannot become graders, such as code, and list them
    #[arg(long)]
    skip_unsupported_assertions: bool,
}

/// The API's settings, and the options that set them.
const OPTIONS: [(&str, &str); 7] = [
    ("`columns.baseline_output`", "--baseline-column"),
    ("`columns.input`", "--input-column"),
    ("`columns.expected_output`", "--expected-column"),
    ("`columns.customer_item_id`", "--id-column"),
    ("in `columns`", "with --input-column and --expected-column"),
    ("as `prompt`", "as --prompt"),
    ("`skip_unsupported_assertions`", "--skip-unsupported-assertions"),
];

fn parse_format(name: &str) -> Result<SourceFormat, serde::de::value::Error> {
    SourceFormat::deserialize(name.into_deserializer())
}

impl Source {
    /// Its items, one a line.
    pub(super) fn read(&self) -> Result<Vec<u8>> {
        let (name, mut bytes) = (self.file.display(), Vec::new());
        let read = File::open(&self.file).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {name}"))?;
        let import = Import {
            source_format: self.format,
            columns: Columns {
                input: self.input_column.clone(),
                expected_output: self.expected_column.clone(),
                customer_item_id: self.id_column.clone(),
                baseline_output: self.baseline_column.clone(),
            },
            prompt: self.prompt.clone().map(Prompt::Text),
            skip_unsupported_assertions: self.skip_unsupported_assertions,
        };
        let explain = |error: &datasets::ImportError| {
            let message =
                OPTIONS.iter().fold(error.to_string(), |message, (field, option)| message.replace(field, option));
            format!("{name}: {}", text(&message.into()))
        };
        let imported = import.file(&bytes).map_err(|error| anyhow!(explain(&error)))?;
        imported.skipped_assertions.iter().for_each(|skipped| eprintln!("skipped: {}", explain(skipped)));
        if imported.skipped_assertion_count > imported.skipped_assertions.len() {
            eprintln!("skipped: {} assertions in all", imported.skipped_assertion_count);
        }
        bytes.clear();
        for item in imported.items {
            serde_json::to_writer(&mut bytes, &item)?;
            bytes.push(b'\n');
        }
        Ok(bytes)
    }

    /// Gives the dataset's id.
    pub(super) async fn upload(&self, client: &Client, items: Vec<u8>) -> Result<String> {
        let file = upload(client, &self.file, items.len() as u64, &items[..]).await?;
        let name = self.file.file_name().map(|name| format!("{:.60}", name.display().to_string()));
        let dataset =
            client.post("/datasets", &json!({ "name": name, "source_format": "items", "file_id": file })).await;
        client.delete(&format!("/files/{file}")).await?;
        Ok(text(&dataset?["id"]))
    }
}
