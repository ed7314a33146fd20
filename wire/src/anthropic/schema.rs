//! Fits a JSON Schema to the subset that Anthropic enforces, keeping the order of its properties.

use foldhash::HashSet;

use super::slices::{Json, fields, inner};
use crate::json::{self, Reader};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// The bounds that Zod gives every integer. They say no more than its type does.
const SAFE_INTEGER: &[u8] = b"9007199254740991";
const FORMATS: &str = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
/// The keywords that limit a value and that Anthropic does not enforce, or not in every form.
const CONSTRAINTS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength format \
    minItems maxItems uniqueItems contains prefixItems minProperties maxProperties patternProperties propertyNames \
    dependentRequired dependentSchemas not if oneOf";

/// Why a schema is outside the subset, worded to follow what has the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Beyond {
    #[error("with an object or value whose shape is left open")]
    FreeForm,
    #[error("with `{0}` in a strict schema")]
    Constraint(&'static str),
    #[error("with a schema of over {MAX_BYTES} bytes or {MAX_DEPTH} levels")]
    TooLarge,
}

/// A constraint that cannot be enforced is refused if the schema is strict, and otherwise told in its description.
pub(super) fn adapt(schema: &[u8], is_strict: bool, description: Option<&[u8]>) -> Result<Vec<u8>, Beyond> {
    if schema.len() > MAX_BYTES {
        return Err(Beyond::TooLarge);
    }
    let mut adapter = Adapter { out: Json::with_capacity(schema.len() + 64), is_strict };
    adapter.schema(schema, description, 0)?;
    Ok(adapter.out.into_vec())
}

struct Adapter {
    out: Json<'static>,
    is_strict: bool,
}

impl Adapter {
    fn schema(&mut self, schema: &[u8], preface: Option<&[u8]>, depth: usize) -> Result<(), Beyond> {
        if depth > MAX_DEPTH {
            return Err(Beyond::TooLarge);
        }
        let members = members(schema);
        let get = |wanted: &str| members.iter().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| *value);
        let is_literal = get("enum").or(get("const")).is_some();
        if !is_literal && ["type", "$ref", "anyOf", "oneOf", "allOf"].into_iter().all(|name| get(name).is_none()) {
            return Err(Beyond::FreeForm);
        }
        let may_be =
            |kind: &[u8]| !is_literal && get("type").is_some_and(|it| memchr::memmem::find(it, kind).is_some());
        let is_object = may_be(b"object");
        let is_open_list = may_be(b"array") && get("items").is_none();
        if is_open_list || (is_object && !can_be_closed(schema)) {
            return Err(Beyond::FreeForm);
        }

        let mut told = Vec::from_iter([preface, get("description")].into_iter().flatten().filter_map(json::text));
        self.out.put("{");
        for &(name, value) in &members {
            match name {
                b"description" | b"additionalProperties" | b"$schema" | b"$id" | b"$comment" => {}
                // Anthropic refuses a list of types beside values, which say it all.
                b"type" if is_literal && value.starts_with(b"[") => {}
                b"minimum" | b"maximum" if value.strip_prefix(b"-").unwrap_or(value) == SAFE_INTEGER => {}
                b"properties" | b"$defs" | b"definitions" => self.named_schemas(name, value, depth)?,
                b"anyOf" | b"allOf" => self.listed_schemas(name, value, depth)?,
                b"oneOf" if !self.is_strict && get("anyOf").is_none() => self.listed_schemas(b"anyOf", value, depth)?,
                b"items" => self.key(name).schema(value, None, depth + 1)?,
                _ if is_enforced(name, value) => _ = self.key(name).out.put(value),
                _ => match CONSTRAINTS.split(' ').find(|it| self.is_strict && it.as_bytes() == name) {
                    Some(constraint) => return Err(Beyond::Constraint(constraint)),
                    None => told.push(String::from_utf8_lossy(&[name, b": ", value].concat()).into_owned().into()),
                },
            }
        }
        if !told.is_empty() {
            self.key(b"description").out.string(&told.join("\n"));
        }
        if is_object {
            self.out.member("properties", get("properties").is_none().then_some(b"{}"));
            self.out.next(r#""additionalProperties":false"#);
        }
        self.out.put("}");
        Ok(())
    }

    fn named_schemas(&mut self, keyword: &[u8], schemas: &[u8], depth: usize) -> Result<(), Beyond> {
        self.key(keyword).out.put("{");
        for (name, schema) in members(schemas) {
            self.key(name).schema(schema, None, depth + 1)?;
        }
        self.out.put("}");
        Ok(())
    }

    fn listed_schemas(&mut self, keyword: &[u8], schemas: &[u8], depth: usize) -> Result<(), Beyond> {
        self.key(keyword).out.put("[");
        for schema in values(schemas) {
            self.out.next("");
            self.schema(schema, None, depth + 1)?;
        }
        self.out.put("]");
        Ok(())
    }

    fn key(&mut self, spelling: &[u8]) -> &mut Self {
        self.out.next("\"").put(spelling).put("\":");
        self
    }
}

fn is_enforced(keyword: &[u8], value: &[u8]) -> bool {
    match keyword {
        b"type" | b"title" | b"enum" | b"const" | b"required" | b"$ref" | b"pattern" => true,
        b"format" => FORMATS.split(' ').any(|format| inner(Some(value)) == Some(format.as_bytes())),
        b"minItems" => matches!(value, b"0" | b"1"),
        _ => false,
    }
}

/// Anthropic allows no member that an object does not list. That may narrow a schema, but must not empty it.
fn can_be_closed(object: &[u8]) -> bool {
    match fields(Some(object), ["additionalProperties", "properties", "required"]) {
        [Some(others), ..] => others == b"false",
        [None, properties, required] => {
            let listed = HashSet::from_iter(members(properties.unwrap_or(b"{}")).into_iter().map(|(name, _)| name));
            let is_listed = |name| inner(Some(name)).is_some_and(|name| listed.contains(name));
            !listed.is_empty() && values(required.unwrap_or(b"[]")).into_iter().all(is_listed)
        }
    }
}

/// Each name as it is spelt. The request's scan has already checked the syntax.
fn members(object: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut all = Vec::new();
    let _ = Reader::new(object).members(|value, key| value.raw().map(|raw| all.push((key.spelling, raw))));
    all
}

fn values(list: &[u8]) -> Vec<&[u8]> {
    let mut all = Vec::new();
    let _ = Reader::new(list).items(|item| item.raw().map(|raw| all.push(raw)));
    all
}
