//! Jinja templates over a row's fields. A field's text is never read as a template.

use std::sync::Arc;

use minijinja::value::{Object, Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use crate::error::listed;
use crate::row::{Row, parse};

const MAX_SOURCE_BYTES: usize = 1 << 20;
/// A step is one instruction, or 64 bytes of text.
const MAX_STEPS: u64 = 500_000;
const NAME: &str = "prompt";

#[derive(Debug)]
pub(crate) struct Template {
    environment: Environment<'static>,
    /// Such as `item.question`, sorted.
    variables: Vec<String>,
}

impl Template {
    pub(crate) fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("the template is over the limit of {MAX_SOURCE_BYTES} bytes"));
        }
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(MAX_STEPS));
        environment.set_formatter(|out, _, value| {
            let written = match value.kind() {
                ValueKind::String | ValueKind::Undefined => write!(out, "{value}"),
                _ => out.write_str(&serde_json::to_string(value).unwrap_or_default()),
            };
            Ok(written?)
        });
        let invalid = |error| format!("the template is not valid: {error}");
        environment.add_template_owned(NAME, source.to_owned()).map_err(invalid)?;
        let mut variables = Vec::from_iter(environment.get_template(NAME).map_err(invalid)?.undeclared_variables(true));
        variables.sort_unstable();
        Ok(Self { environment, variables })
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.variables.is_empty()
    }

    /// A field is `item.NAME`, and also plain `NAME`, as promptfoo has it.
    pub(crate) fn render(&self, fields: &Arc<Row>) -> Result<String, String> {
        let is_field = fields.field("item").is_some() && self.variables.iter().any(|name| name == "item");
        let scope = Value::from_object(Scope { fields: Arc::clone(fields), has_item: !is_field });
        match self.environment.get_template(NAME).and_then(|template| template.render(scope)) {
            Ok(text) => Ok(text),
            Err(error) if error.kind() == ErrorKind::UndefinedError => Err(format!(
                "the prompt uses {}, and the row has only {}",
                listed(self.variables.iter().map(String::as_str)),
                listed(fields.names())
            )),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => {
                Err(format!("the prompt is over the limit of {MAX_STEPS} steps, or about 30 MB of text"))
            }
            Err(error) => Err(format!("the prompt cannot be filled in: {error}")),
        }
    }
}

#[derive(Debug)]
struct Scope {
    fields: Arc<Row>,
    has_item: bool,
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        if self.has_item && name == "item" {
            return Some(Value::from_object(Self { fields: Arc::clone(&self.fields), has_item: false }));
        }
        Some(match parse(self.fields.field(name)?)? {
            serde_json::Value::Null => Value::from(""),
            value => Value::from(Serde(&value)),
        })
    }

    fn enumerate(self: &Arc<Self>) -> minijinja::value::Enumerator {
        minijinja::value::Enumerator::Values(self.fields.names().map(Value::from).collect())
    }
}
