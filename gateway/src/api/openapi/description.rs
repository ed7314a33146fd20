//! One operation of the OpenAPI document, as it is put together.

use routing::EvalGate;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use wire::ErrorBody;

pub(in crate::api) const JSON_TYPE: &str = "application/json";
pub(super) const FORM_TYPE: &str = "multipart/form-data";

pub(in crate::api) struct Description<'a> {
    pub(super) operation: Value,
    parameters: Vec<Value>,
    answers: &'a mut SchemaGenerator,
}

impl<'a> Description<'a> {
    pub(super) fn new(method: &str, path: &str, summary: &str, answers: &'a mut SchemaGenerator) -> Self {
        let segments = Vec::from_iter(path.trim_start_matches("/v1").split('/').skip(1));
        let names = segments.iter().filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path = |name: &str| json!({ "name": name.trim_start_matches('*'), "in": "path", "required": true, "schema": { "type": "string" } });
        let id = segments.join("_").replace('{', "by_").replace(['*', '}'], "").replace('.', "_");
        let operation = json!({
            "operationId": format!("{method}_{id}"),
            "summary": summary,
            "tags": [if path.starts_with("/v1/") { segments[0] } else { "operations" }],
            "responses": {
                "200": { "description": "Success" },
                "default": { "$ref": "#/components/responses/Error" },
            },
        });
        let mut description = Self { operation, parameters: names.map(in_path).collect(), answers };
        description.answer_header("x-request-id", "The gateway's id for the request", json!({ "type": "string" }));
        description
    }

    pub(super) fn needs_admin(&mut self) {
        self.operation["security"] = json!([{ "key": ["admin"] }]);
    }

    pub(in crate::api) fn query<T: JsonSchema>(&mut self) {
        let query = request_schema::<T>();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let mut parameter = json!({ "name": name, "in": "query", "required": required });
            let mut schema = without_null(schema.clone());
            if let Some(about) = schema.as_object_mut().and_then(|schema| schema.remove("description")) {
                parameter["description"] = about;
            }
            parameter["schema"] = schema;
            self.parameters.push(parameter);
        }
    }

    pub(in crate::api) fn header(&mut self, name: &str, about: &str) {
        self.parameters
            .push(json!({ "name": name, "in": "header", "description": about, "schema": { "type": "string" } }));
    }

    pub(in crate::api) fn body<T: JsonSchema>(&mut self, media_type: &str) {
        self.body_of(media_type, request_schema::<T>());
    }

    /// `fields` holds the schemas of all but the file.
    pub(in crate::api) fn form(&mut self, file: &str, mut fields: Value, required: &[&str]) {
        fields[file] = json!({ "type": "string", "format": "binary" });
        self.body_of(FORM_TYPE, json!({ "type": "object", "properties": fields, "required": required }));
    }

    fn body_of(&mut self, media_type: &str, schema: Value) {
        self.operation["requestBody"] = json!({ "required": true, "content": { media_type: { "schema": schema } } });
    }

    pub(in crate::api) fn answer<T: JsonSchema>(&mut self) {
        let schema = self.answers.subschema_for::<T>();
        self.operation["responses"]["200"]["content"][JSON_TYPE] = json!({ "schema": schema });
    }

    /// An answer that is not JSON.
    pub(in crate::api) fn answer_of_type(&mut self, media_type: &str) {
        self.operation["responses"]["200"]["content"][media_type] = json!({});
    }

    pub(super) fn answer_header(&mut self, name: &str, about: &str, schema: Value) {
        self.operation["responses"]["200"]["headers"][name] = json!({ "description": about, "schema": schema });
    }

    pub(super) fn finish(mut self) -> Value {
        if !self.parameters.is_empty() {
            self.operation["parameters"] = self.parameters.into();
        }
        self.operation
    }
}

/// Written out in place, since a type that is both read and written requires other fields each way.
fn request_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

/// An optional parameter is left out, and never null.
fn without_null(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    keywords.retain(|keyword, value| keyword != "default" || !(value.is_null() || value == ""));
    for choices in keywords.values_mut().filter_map(Value::as_array_mut) {
        choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    schema
}

pub(super) fn error_response(answers: &mut SchemaGenerator) -> Value {
    let mut error = Value::from(ErrorBody::json_schema(answers));
    error["properties"]["eval_gate"] = answers.subschema_for::<EvalGate>().into();
    let header = |about: &str, kind: &str| json!({ "description": about, "schema": { "type": kind } });
    json!({
        "description": "A refusal or a failure, in OpenAI's envelope. `code` names the cause, and `param` the field. \
                        A 409 `no_lane_passes_eval_gate` has `eval_gate`, which says why each lane did not pass.",
        "headers": {
            "retry-after": header("Seconds to wait, with a 429 or a 503", "integer"),
            "retry-after-ms": header("The same in milliseconds", "integer"),
            "x-should-retry": header("False when trying again is pointless", "boolean"),
        },
        "content": {
            JSON_TYPE: { "schema": { "type": "object", "required": ["error"], "properties": { "error": error } } },
        },
    })
}
