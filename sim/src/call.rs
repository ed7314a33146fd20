//! A chat request as the provider received it.

use bytes::Bytes;
use http::{HeaderMap, Uri, request::Parts};
use serde::Deserialize;
use serde_json::Value;

/// One call to the chat or embeddings endpoint.
#[derive(Clone, Debug)]
pub struct Call {
    pub model: String,
    pub stream: bool,
    /// Whether a stream was asked to end with its usage.
    pub include_usage: bool,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Deserialize)]
struct Fields {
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
        let fields: Fields = serde_json::from_slice(&body)?;
        Ok(Self {
            model: fields.model,
            stream: fields.stream == Some(true),
            include_usage: fields.stream_options.is_some_and(|options| options.include_usage == Some(true)),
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
        let last = json["messages"].as_array().and_then(|messages| messages.last());
        last.and_then(|message| message["content"].as_str()).unwrap_or_default().to_owned()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
