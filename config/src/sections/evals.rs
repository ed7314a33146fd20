//! `[evals.ID]`

use std::sync::Arc;

use graders::{EvalError, EvalSpec};
use serde_json::Value;

use crate::Eval;
use crate::context::Context;
use crate::document::{Node, Table, read_text};
use crate::error::{ConfigError, Result};

pub(crate) fn read(root: &Table<'_>, context: &mut Context<'_>) -> Result<Vec<Arc<Eval>>> {
    root.named("evals")?.into_iter().map(|(id, node)| eval(id, &node, context).map(Arc::new)).collect()
}

fn eval(id: &str, node: &Node<'_>, context: &mut Context<'_>) -> Result<Eval> {
    let id = node.named(id, "-_.")?;
    let table = node.table(&["org", "graders", "output_schema", "lenient_json"])?;
    let spec = EvalSpec {
        output_schema: table.optional("output_schema", |node| schema(node, context))?,
        lenient_json: table.optional("lenient_json", Node::boolean)?.unwrap_or_default(),
        graders: table.required("graders", |node| node.list(Node::deserialize))?,
    };
    let graders = graders::Eval::new(spec).map_err(|error| locate(&table, &error))?;
    Ok(Eval { id, org: super::org(&table)?, graders })
}

fn locate(table: &Table<'_>, error: &EvalError) -> ConfigError {
    let grader = error.grader.and_then(|index| table.at("graders").items().ok()?.into_iter().nth(index));
    let owner = grader.as_ref().unwrap_or(&table.node);
    match owner.get(error.field) {
        Some(setting) => setting.error(&error.cause),
        None => owner.error(format_args!("{}: {}", error.field, error.cause)),
    }
}

fn schema(node: &Node<'_>, context: &mut Context<'_>) -> Result<Value> {
    let text = if node.value().is_table() {
        node.json()?
    } else if node.value().as_str().is_some_and(|name| !name.trim_start().starts_with('{')) {
        read_text(&context.file(node)?).map_err(|cause| node.error(cause))?
    } else {
        return Err(node.expected("a table, or the name of a JSON file"));
    };
    serde_json::from_str(&text).map_err(|error| node.error(format_args!("the schema is not valid JSON: {error}")))
}
