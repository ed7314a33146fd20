//! `[evals.ID]`

use std::sync::Arc;

use datasets::{Prompt, Task};
use graders::{EvalError, EvalSpec, GraderKind, GraderSpec};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lanes::Lanes;
use crate::Eval;
use crate::context::Context;
use crate::document::{Node, Table, read_text};
use crate::error::{ConfigError, Result};

pub(crate) fn read(
    root: &Table<'_>,
    lanes: &mut Lanes<'_>,
    embedding_lane: Option<&str>,
    context: &mut Context<'_>,
) -> Result<Vec<Arc<Eval>>> {
    let mut grader = |node: &Node<'_>| {
        let mut grader: GraderSpec = node.deserialize()?;
        if grader.kind == GraderKind::EmbeddingSimilarity {
            // The lane is written out, so that changing it starts fresh scorecards.
            let named = node.get("lane").map(|lane| lanes.for_embeddings(&lane)).transpose()?;
            let lane = named.as_deref().or(embedding_lane);
            grader.lane = Some(lane.ok_or_else(|| node.error("needs a `lane`, or server.embedding_lane"))?.to_owned());
        }
        let judge = node.get("lane").filter(|_| grader.kind.is_judge()).map(|lane| lanes.resolve(&lane)).transpose()?;
        Ok((grader, judge.map(|lane| lane.fingerprint.clone())))
    };
    root.named("evals")?.into_iter().map(|(id, node)| eval(id, &node, &mut grader, context).map(Arc::new)).collect()
}

fn eval(
    id: &str,
    node: &Node<'_>,
    grader: impl FnMut(&Node<'_>) -> Result<(GraderSpec, Option<String>)>,
    context: &mut Context<'_>,
) -> Result<Eval> {
    let id = node.named(id, "-_.")?;
    let table = node.table(&["org", "prompt", "graders", "output_schema", "lenient_json"])?;
    let (output_schema, written) = table.optional("output_schema", |node| schema(node, context))?.unzip();
    let (graders, judges): (_, Vec<_>) = table.required("graders", |node| node.list(grader))?.into_iter().unzip();
    let spec = EvalSpec {
        output_schema,
        lenient_json: table.optional("lenient_json", Node::boolean)?.unwrap_or_default(),
        graders,
    };
    let graders = graders::Eval::new(spec).map_err(|error| locate(&table, &error))?;
    let graders = graders.judged_by(judges.into_iter().flatten().collect());
    let task = Task::new(table.optional("prompt", prompt)?, written);
    let task = task.map_err(|cause| table.at("prompt").error(cause))?;
    Ok(Eval { id, org: super::org(&table)?, name: None, graders, task })
}

fn prompt(node: &Node<'_>) -> Result<Prompt> {
    if node.value().is_str() {
        node.string().map(Prompt::Text)
    } else {
        node.list(Node::deserialize).map(Prompt::Messages)
    }
}

fn locate(table: &Table<'_>, error: &EvalError) -> ConfigError {
    let grader = error.grader.and_then(|index| table.at("graders").items().ok()?.into_iter().nth(index));
    let owner = grader.as_ref().unwrap_or(&table.node);
    match owner.get(error.field) {
        Some(setting) => setting.error(&error.cause),
        None => owner.error(format_args!("{}: {}", error.field, error.cause)),
    }
}

/// Parsed, and as it was written.
fn schema(node: &Node<'_>, context: &mut Context<'_>) -> Result<(Value, Box<RawValue>)> {
    let text = if node.value().is_table() {
        node.json()?
    } else if node.value().as_str().is_some_and(|name| !name.trim_start().starts_with('{')) {
        read_text(&context.file(node)?).map_err(|cause| node.error(cause))?
    } else {
        return Err(node.expected("a table, or the name of a JSON file"));
    };
    let parsed = serde_json::from_str(&text).and_then(|value| Ok((value, RawValue::from_string(text)?)));
    parsed.map_err(|error| node.error(format_args!("the schema is not valid JSON: {error}")))
}
