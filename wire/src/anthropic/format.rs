//! `response_format`: Anthropic's structured output where the schema fits it, or else a forced call to one tool.

use super::schema::{self, Beyond};
use super::slices::{Json, fields, inner};
use super::tools::Tools;
use super::{Fit, Model, unfit};

/// A schema that Anthropic enforces.
pub(super) struct Format(Vec<u8>);

impl Format {
    pub(super) fn read<'a>(format: Option<&'a [u8]>, model: Model, tools: &mut Tools<'a>) -> Fit<Option<Self>> {
        let [kind, details] = fields(format, ["type", "json_schema"]);
        let [given, strict, description] = fields(details, ["schema", "strict", "description"]);
        let is_strict = strict == Some(b"true");
        let beyond = match (inner(kind), given) {
            _ if format.is_none() => return Ok(None),
            (Some(b"text"), _) => return Ok(None),
            (Some(b"json_schema"), Some(given)) => match schema::adapt(given, is_strict, description) {
                Ok(schema) => return Ok(Some(Self(schema))),
                Err(beyond) => beyond,
            },
            (Some(b"json_schema" | b"json_object"), _) => Beyond::FreeForm,
            _ => return unfit("this type of `response_format`"),
        };
        // A tool's input is always an object, which is all that these formats promise.
        let is_object = given.is_none() || fields(given, ["type"])[0] == Some(br#""object""#);
        if beyond == Beyond::FreeForm && is_object && !is_strict && model.can_be_forced && tools.is_empty() {
            tools.answer_through_one(given, description);
            return Ok(None);
        }
        unfit(format_args!("a `response_format` {beyond}"))
    }

    pub(super) fn write(&self, out: &mut Json<'_>) {
        out.next(r#""format":{"type":"json_schema","schema":"#).put(&self.0).put("}");
    }
}
