//! The Embeddings API, as far as grading and relaying need it.

use base64::Engine;
use bytes::Bytes;
use serde::Deserialize;

use crate::json::Reader;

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

/// The same reply with each vector as little-endian floats in base64. An SDK that asked for that decodes whatever comes.
pub(crate) fn in_base64(body: &[u8]) -> Option<Bytes> {
    let mut lists = Vec::new();
    let mut datum = |datum: &mut Reader<'_>| {
        datum.members(|value, key| {
            if key.spelling == b"embedding" && value.peek()? == jiter::Peek::Array {
                lists.push(value.visit(|_| Ok(()))?);
            }
            Ok(())
        })
    };
    Reader::new(body)
        .members(|value, key| if key.spelling == b"data" { value.items(&mut datum) } else { Ok(()) })
        .ok()?;
    let (mut encoded, mut copied_to) = (Vec::new(), 0);
    for list in lists {
        let vector: Vec<f32> = serde_json::from_slice(body.get(list.clone())?).ok()?;
        let text =
            base64::prelude::BASE64_STANDARD.encode(Vec::from_iter(vector.into_iter().flat_map(f32::to_le_bytes)));
        for piece in [body.get(copied_to..list.start)?, b"\"", text.as_bytes(), b"\""] {
            encoded.extend_from_slice(piece);
        }
        copied_to = list.end;
    }
    encoded.extend_from_slice(body.get(copied_to..)?);
    Some(encoded.into())
}

pub fn estimated_tokens(texts: &[&str]) -> u64 {
    texts.iter().map(|text| (text.len() as u64).div_ceil(crate::BYTES_PER_TOKEN)).sum()
}
