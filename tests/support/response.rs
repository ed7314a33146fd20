//! What the gateway answered.

use std::fmt;

use http::HeaderMap;
use serde_json::Value;

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let Ok(json) = serde_json::from_slice(&self.body) else { panic!("not JSON: {self:?}") };
        json
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{self:?}");
        self
    }

    /// The lane and the gate of a successful answer.
    #[track_caller]
    pub(crate) fn served(&self) -> (&str, &str) {
        assert_eq!(self.status, 200, "{self:?}");
        (self.header("x-lanekeeper-lane").unwrap(), self.header("x-lanekeeper-gate").unwrap())
    }

    /// The status and code of an error, which must be in OpenAI's envelope.
    #[track_caller]
    pub(crate) fn error(&self) -> (u16, Value) {
        let error = &self.json()["error"];
        assert!(error["message"].is_string() && error["type"].is_string(), "not an error envelope: {self:?}");
        for field in ["param", "code"] {
            assert!(error.get(field).is_some_and(|value| value.is_null() || value.is_string()), "{field}: {self:?}");
        }
        (self.status, error["code"].clone())
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, code: &str) {
        assert_eq!(self.error(), (status, code.into()), "{self:?}");
    }

    /// The text of a whole answer, streamed or not.
    #[track_caller]
    pub(crate) fn content(&self) -> String {
        assert_eq!(self.status, 200, "{self:?}");
        if !self.header("content-type").unwrap().starts_with("text/event-stream") {
            return self.json()["choices"][0]["message"]["content"].as_str().unwrap().to_owned();
        }
        assert!(self.text().ends_with("data: [DONE]\n\n"), "the stream is unfinished: {self:?}");
        self.events().iter().filter_map(|event| event["choices"][0]["delta"]["content"].as_str()).collect()
    }

    /// A stream's events, other than `[DONE]`.
    pub(crate) fn events(&self) -> Vec<Value> {
        let data = self.text().lines().filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]");
        data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| panic!("a broken event in {self:?}"))).collect()
    }

    #[track_caller]
    pub(crate) fn assert_stream_failed(&self) {
        assert_eq!(self.status, 200, "{self:?}");
        assert!(self.events().last().is_some_and(|event| event["error"]["message"].is_string()), "{self:?}");
        assert!(!self.text().contains("[DONE]"), "{self:?}");
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} {:.2000}", self.status, self.headers, String::from_utf8_lossy(&self.body))
    }
}
