//! A request as the provider received it.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, Method, Uri, header::CONTENT_TYPE, request::Parts};
use serde::Deserialize;
use serde_json::Value;

/// One call that a script answers.
#[derive(Clone, Debug)]
pub struct Call {
    pub model: String,
    pub stream: bool,
    /// Whether a stream was asked to end with its usage.
    pub include_usage: bool,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Default, Deserialize)]
struct Fields {
    #[serde(default)]
    model: String,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

impl Call {
    pub(crate) fn parse(head: Parts, body: Bytes) -> serde_json::Result<Self> {
        let parts = form_parts(&head.headers, &body);
        let text = |name: &str| parts.iter().find(|part| part.0 == name).map(|part| String::from_utf8_lossy(&part.1));
        let fields: Fields = match (text("model"), text("stream")) {
            _ if parts.is_empty() && !body.is_empty() => serde_json::from_slice(&body)?,
            (model, stream) => Fields {
                model: model.unwrap_or_default().into(),
                stream: stream.map(|it| it == "true"),
                ..Fields::default()
            },
        };
        Ok(Self {
            model: fields.model,
            stream: fields.stream == Some(true),
            include_usage: fields.stream_options.is_some_and(|options| options.include_usage == Some(true)),
            method: head.method,
            uri: head.uri,
            headers: head.headers,
            body,
        })
    }

    /// Parses the whole body. It is null when nested too deeply for a `Value`.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The last message's content, or nothing when that is not plain text.
    pub fn prompt(&self) -> String {
        let json = self.json();
        let turns =
            json.get("messages").or(json.get("input").filter(|_| self.is_for_responses())).unwrap_or(&Value::Null);
        let last = turns.as_array().and_then(|turns| turns.last()).map_or(turns, |turn| &turn["content"]);
        last.as_str().unwrap_or_default().to_owned()
    }

    /// The name and content of each part of a form, in order. Empty unless the body is a whole form.
    pub fn form(&self) -> Vec<(String, Bytes)> {
        form_parts(&self.headers, &self.body)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

fn form_parts(headers: &HeaderMap, body: &Bytes) -> Vec<(String, Bytes)> {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let Ok(boundary) = multer::parse_boundary(kind.unwrap_or_default()) else { return Vec::new() };
    let mut form =
        multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body.clone())]).chain(stream::pending()), boundary);
    let read = async move {
        let mut parts = Vec::new();
        while let Some(field) = form.next_field().await.ok()? {
            parts.push((field.name()?.to_owned(), field.bytes().await.ok()?));
        }
        Some(parts)
    };
    read.now_or_never().flatten().unwrap_or_default()
}
