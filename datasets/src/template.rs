//! Jinja templates over a row's fields. A field's text is never read as a template.

use std::sync::Arc;

use graders::Unfilled;
use minijinja::Value;
use minijinja::value::{Object, Serde};

use crate::error::listed;
use crate::row::{Row, parse};

#[derive(Debug)]
pub(crate) struct Template(graders::Template);

impl Template {
    pub(crate) fn new(source: &str) -> Result<Self, String> {
        graders::Template::new(source).map(Self)
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.0.variables().next().is_none()
    }

    /// A field is `item.NAME`, and also plain `NAME`, as promptfoo has it.
    pub(crate) fn render(&self, fields: &Arc<Row>) -> Result<String, String> {
        let is_field = fields.field("item").is_some() && self.0.variables().any(|name| name == "item");
        let scope = Value::from_object(Scope { fields: Arc::clone(fields), has_item: !is_field });
        self.0.render(scope).map_err(|why| match why {
            Unfilled::Undefined => {
                format!(
                    "the prompt uses {}, and the row has only {}",
                    listed(self.0.variables()),
                    listed(fields.names())
                )
            }
            why => why.to_string(),
        })
    }
}

/// What `item` stands for.
pub(crate) fn item(fields: Arc<Row>) -> Value {
    Value::from_object(Scope { fields, has_item: false })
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
            return Some(item(Arc::clone(&self.fields)));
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
