//! The Embeddings API, as far as grading needs it.

use bytes::Bytes;
use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub struct Embedded {
    /// In the order of the texts.
    pub vectors: Vec<Vec<f32>>,
    pub input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Datum>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Datum {
    /// Gemini leaves out an index of 0.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

/// `params` are top-level field names with their JSON text.
pub fn request(model: &str, params: &[(String, String)], texts: &[&str]) -> Bytes {
    let mut body = serde_json::json!({ "model": model, "input": texts });
    for (name, json) in params.iter().filter(|(name, _)| !["input", "encoding_format"].contains(&&**name)) {
        body[name] = serde_json::from_str(json).unwrap_or_default();
    }
    body.to_string().into()
}

/// `None` unless it holds one vector for each of `count` texts.
pub fn read(body: &[u8], count: usize) -> Option<Embedded> {
    let Response { mut data, usage } = serde_json::from_slice(body).ok()?;
    data.sort_by_key(|datum| datum.index);
    data.iter().map(|datum| datum.index).eq(0..count).then(|| Embedded {
        vectors: data.into_iter().map(|datum| datum.embedding).collect(),
        input_tokens: usage.and_then(|usage| usage.prompt_tokens.or(usage.total_tokens)),
    })
}

pub fn estimated_tokens(texts: &[&str]) -> u64 {
    texts.iter().map(|text| (text.len() as u64).div_ceil(crate::BYTES_PER_TOKEN)).sum()
}
