//! One request of a batch, as a line of a file or as an inline item.

use bytes::Bytes;

use super::MAX_LINE_FIELDS;
use crate::splice::{Edit, Object};
use crate::{Endpoint, GateFields, Request, RequestError, Spliced, json};

const MAX_ID_BYTES: usize = 512;
/// The last two are the client's own notes, and are not read.
const ITEM_FIELDS: [&str; 6] = ["customer_item_id", "model", "privacy_tier", "input", "metadata", "expected_output"];

#[derive(Clone, Debug)]
pub struct InputLine {
    pub custom_id: String,
    pub request: Request,
}

/// Never holds any of the line's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct LineError {
    pub code: &'static str,
    pub param: Option<String>,
    pub message: String,
}

impl InputLine {
    pub fn parse(line: Bytes) -> Result<Self, LineError> {
        let object = scan(line, "line")?;
        let custom_id = id(&object, "custom_id")?;
        if !text(&object, "method")?.eq_ignore_ascii_case("POST") {
            return Err(LineError::invalid("method", "\"POST\""));
        }
        let endpoint = Endpoint::at(&text(&object, "url")?).filter(|endpoint| endpoint.takes_batches());
        let endpoint = endpoint.ok_or_else(LineError::url_mismatch)?;
        let mut request = Request::parse(endpoint, member(&object, "body")?).map_err(|error| LineError {
            code: "invalid_request",
            param: Some(error.param().map_or_else(|| "body".to_owned(), |field| format!("body.{field}"))),
            message: error.to_string(),
        })?;
        if request.is_streamed() {
            return Err(LineError::invalid("body.stream", "false or absent: a batch's answers are not streamed"));
        }
        if endpoint == Endpoint::Chat && !request.has_messages() {
            return Err(LineError::invalid("body.messages", "a list of messages"));
        }
        // Ignoring these would run the line ungated, or mirror it.
        if let Some(name) = GateFields::NAMES.iter().find(|name| **name != "privacy_tier" && object.get(name).is_some())
        {
            return Err(LineError::invalid(name, "inside `body`, or given for the whole batch"));
        }
        let beside = GateFields::parse(|name| object.get(name));
        if beside.map_err(|_| LineError::invalid("privacy_tier", "\"standard\" or \"restricted\""))?.restricted {
            request.restrict();
        }
        Ok(Self { custom_id, request })
    }
}

/// The id and request body of `{customer_item_id, model, privacy_tier, input}`.
pub fn inline_item(endpoint: Endpoint, item: Bytes) -> Result<(String, Spliced), LineError> {
    let item = scan(item, "item")?;
    let custom_id = id(&item, "customer_item_id")?;
    if let Some(name) = item.other_than(&ITEM_FIELDS) {
        let name = format!("{name:.100}");
        let message = format!("The field `{name}` is not one that an item has. Request and gate fields go in `input`.");
        return Err(LineError { code: "invalid_request", param: Some(name), message });
    }
    let mut input = member(&item, "input")?;
    if input.starts_with(b"\"") {
        input = [br#"{"input":"#, &input[..], b"}"].concat().into();
    }
    let input = scan(input, "input").map_err(|_| LineError::invalid("input", "an object or text"))?;
    let mut edits: Vec<Edit<'_>> = Vec::new();
    // Neither tier can lift the other's restriction.
    let tier = (input.get("privacy_tier") != Some(b"\"restricted\"")).then_some("privacy_tier");
    for name in ["model"].into_iter().chain(tier) {
        edits.extend(member(&item, name).ok().map(|value| (name, Some(value))));
    }
    match (input.get("input"), input.get("messages")) {
        (Some(text), None) if endpoint == Endpoint::Completions || endpoint.makes_images() => {
            edits.extend([("input", None), ("prompt", Some(input.bytes().slice_ref(text)))]);
        }
        _ if endpoint != Endpoint::Chat => {}
        (None, Some(_)) => {}
        (Some(text), None) if text.starts_with(b"\"") => {
            let messages = [br#"[{"role":"user","content":"#, text, b"}]"].concat();
            edits.extend([("input", None), ("messages", Some(messages.into()))]);
        }
        _ => return Err(LineError::invalid("input", "an object with either `input` (text) or `messages`")),
    }
    Ok((custom_id, input.splice(&edits)))
}

/// Adds one line of a batch's input file.
pub fn write_input_line(file: &mut Vec<u8>, custom_id: &str, url: &str, mut body: Spliced) {
    let custom_id = serde_json::Value::from(custom_id);
    file.extend_from_slice(format!(r#"{{"custom_id":{custom_id},"method":"POST","url":"{url}","body":"#).as_bytes());
    while let Some(piece) = body.next_piece() {
        super::write_compact(file, &piece);
    }
    file.extend_from_slice(b"}\n");
}

fn scan(bytes: Bytes, what: &str) -> Result<Object, LineError> {
    let problem = match Object::scan(bytes.clone(), MAX_LINE_FIELDS, |_, _| Ok(())) {
        Ok(object) if bytes.starts_with(b"{") && object.len() < MAX_LINE_FIELDS => return Ok(object),
        Ok(_) => format!("must be one JSON object, with fewer than {MAX_LINE_FIELDS} fields"),
        Err(_) if bytes.contains(&0) || str::from_utf8(&bytes).is_err() => "is not UTF-8 text; save it as UTF-8".into(),
        Err(_) if bytes.starts_with(b"[") => "starts a JSON list, but a batch file has one object on each line".into(),
        Err(_) if bytes.windows(3).any(|it| it == b"}\r{") => "holds several, ended by CR alone; use LF or CRLF".into(),
        Err(error) => match RequestError::syntax(&error, &bytes) {
            RequestError::Syntax { cause, column, .. } => format!("is not valid JSON: {cause} at column {column}"),
            _ => "is not valid JSON".into(),
        },
    };
    Err(LineError { code: "invalid_json_line", param: None, message: format!("This {what} {problem}.") })
}

fn member(object: &Object, name: &str) -> Result<Bytes, LineError> {
    object.get(name).map(|value| object.bytes().slice_ref(value)).ok_or_else(|| LineError {
        code: "missing_required_parameter",
        param: Some(name.to_owned()),
        message: format!("The field `{name}` is required."),
    })
}

fn text(object: &Object, name: &str) -> Result<String, LineError> {
    json::text(&member(object, name)?).map(Into::into).ok_or_else(|| LineError::invalid(name, "a string, in UTF-8"))
}

fn id(object: &Object, name: &str) -> Result<String, LineError> {
    Some(text(object, name)?)
        .filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
        .ok_or_else(|| LineError::invalid(name, &format!("1 to {MAX_ID_BYTES} bytes long")))
}

impl LineError {
    pub fn url_mismatch() -> Self {
        Self { code: "url_mismatch", ..Self::invalid("url", "the batch's endpoint, such as /v1/chat/completions") }
    }

    fn invalid(field: &str, expected: &str) -> Self {
        let message = format!("The field `{field}` must be {expected}.");
        Self { code: "invalid_request", param: Some(field.to_owned()), message }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GOOD: &str =
        r#"{"custom_id":"a","method":"POST","url":"/v1/chat/completions","body":{"messages":[],"model":"m"}}"#;

    #[test]
    fn a_bad_line_names_its_fault_and_field() {
        let cases = [
            ("}}", "}", "invalid_json_line", None),
            (GOOD, "[]", "invalid_json_line", None),
            ("\"custom_id\"", "\"id\"", "missing_required_parameter", Some("custom_id")),
            ("\"a\"", "7", "invalid_request", Some("custom_id")),
            ("\"a\"", "\"\"", "invalid_request", Some("custom_id")),
            ("POST", "GET", "invalid_request", Some("method")),
            ("chat/completions", "audio/speech", "url_mismatch", Some("url")),
            ("\"m\"", "1", "invalid_request", Some("body.model")),
            ("\"m\"", "\"m\",\"stream\":true", "invalid_request", Some("body.stream")),
        ];
        for (from, to, code, param) in cases {
            let error = InputLine::parse(GOOD.replace(from, to).into()).unwrap_err();
            assert_eq!((error.code, error.param.as_deref()), (code, param), "{to}");
        }
    }

    #[test]
    fn a_file_in_another_layout_is_told_apart_from_broken_json() {
        for (line, cause) in
            [("[".to_owned(), "JSON list"), (format!("{GOOD}\r{GOOD}"), "CR alone"), ("{".into(), "column")]
        {
            assert!(InputLine::parse(line.into()).unwrap_err().message.contains(cause), "{cause}");
        }
    }

    #[test]
    fn an_inline_item_becomes_a_line_with_its_other_fields_untouched() {
        let item = "{\"customer_item_id\":\"\\\"\",\"model\":\"m\",\"input\":{\"z\":1.0,\n\"input\":\"hi\"}}";
        let (custom_id, body) = inline_item(Endpoint::Chat, item.into()).unwrap();
        let mut file = Vec::new();
        write_input_line(&mut file, &custom_id, Endpoint::Chat.url(), body);
        let expected = r#""body":{"z":1.0,"model":"m","messages":[{"role":"user","content":"hi"}]}}"#;
        assert!(str::from_utf8(&file).unwrap().ends_with(&format!("{expected}\n")));
        assert_eq!(InputLine::parse(file.into()).unwrap().custom_id, "\"");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn a_line_with_any_byte_changed_is_accepted_only_if_it_is_json(at in 0..GOOD.len(), byte in 0..128u8) {
            let mut line = GOOD.as_bytes().to_vec();
            line[at] = byte;
            let is_json = serde_json::from_slice::<serde_json::Value>(&line).is_ok();
            prop_assert!(InputLine::parse(line.into()).is_err() || is_json);
        }
    }
}
