//! Jinja, as prompts use it. What a template inserts is never read as a template.

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

const MAX_SOURCE_BYTES: usize = 1 << 20;
/// A step is one instruction, or 64 bytes of text.
const MAX_STEPS: u64 = 500_000;
const NAME: &str = "prompt";
/// Where a scope has this variable, all text that is inserted goes between tags of that name.
pub(crate) const FENCE: &str = "lanekeeper fence";

#[derive(Debug)]
pub struct Template {
    environment: Environment<'static>,
    variables: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unfilled {
    #[error("the prompt uses a value that is not there")]
    Undefined,
    #[error("the prompt is over the limit of {MAX_STEPS} steps, or about 30 MB of text")]
    TooLong,
    #[error("the prompt cannot be filled in: {0}")]
    Other(minijinja::Error),
}

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("the template is over the limit of {MAX_SOURCE_BYTES} bytes"));
        }
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(MAX_STEPS));
        environment.set_formatter(|out, state, value| {
            let is_text = !matches!(value.kind(), ValueKind::Number | ValueKind::Bool);
            let fence = state.lookup(FENCE).filter(|tag| is_text && tag.as_str().is_some());
            fence.iter().try_for_each(|tag| writeln!(out, "<{tag}>"))?;
            match value.kind() {
                ValueKind::String | ValueKind::Undefined => write!(out, "{value}")?,
                _ => out.write_str(&serde_json::to_string(value).unwrap_or_default())?,
            }
            Ok(fence.iter().try_for_each(|tag| write!(out, "\n</{tag}>"))?)
        });
        let invalid = |error| format!("the template is not valid: {error}");
        environment.add_template_owned(NAME, source.to_owned()).map_err(invalid)?;
        let mut variables = Vec::from_iter(environment.get_template(NAME).map_err(invalid)?.undeclared_variables(true));
        variables.sort_unstable();
        Ok(Self { environment, variables })
    }

    /// Such as `item.question`, sorted.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    pub fn render(&self, scope: Value) -> Result<String, Unfilled> {
        let rendered = self.environment.get_template(NAME).and_then(|template| template.render(scope));
        rendered.map_err(|error| match error.kind() {
            ErrorKind::UndefinedError => Unfilled::Undefined,
            ErrorKind::OutOfFuel => Unfilled::TooLong,
            _ => Unfilled::Other(error),
        })
    }
}
