//! An eval as JSON, which is how the API takes one and how a sweep remembers its own.

use std::sync::Arc;

use datasets::{Prompt, Task};
use graders::{EvalSpec, GraderSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Eval;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EvalDefinition {
    pub name: Option<String>,
    pub prompt: Option<Prompt>,
    pub output_schema: Option<Box<RawValue>>,
    #[serde(default)]
    pub lenient_json: bool,
    pub graders: Vec<GraderSpec>,
}

#[derive(Debug, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct DefinitionError {
    /// Such as `graders[1].extract`.
    pub field: String,
    pub cause: String,
}

impl EvalDefinition {
    pub fn compile(self, id: &str, org: Arc<str>) -> Result<Eval, DefinitionError> {
        let error = |field: &str, cause: String| DefinitionError { field: field.to_owned(), cause };
        let schema = self.output_schema.as_ref().map(|schema| serde_json::from_str(schema.get())).transpose();
        let output_schema = schema.map_err(|cause| error("output_schema", cause.to_string()))?;
        let spec = EvalSpec { output_schema, lenient_json: self.lenient_json, graders: self.graders };
        let graders = graders::Eval::new(spec).map_err(|found| {
            let grader = found.grader.map(|index| format!("graders[{index}].")).unwrap_or_default();
            error(&(grader + found.field), found.cause.to_string())
        })?;
        let task = Task::new(self.prompt, self.output_schema).map_err(|cause| error("prompt", cause))?;
        Ok(Eval { id: id.into(), org, name: self.name, graders, task })
    }
}

impl Eval {
    pub fn definition(&self) -> EvalDefinition {
        EvalDefinition {
            name: self.name.clone(),
            prompt: self.task.prompt().cloned(),
            output_schema: self.task.output_schema().map(ToOwned::to_owned),
            lenient_json: self.graders.spec().lenient_json,
            graders: self.graders.spec().graders.clone(),
        }
    }
}
