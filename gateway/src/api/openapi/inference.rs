//! The endpoints that the proxy answers itself. Their bodies are OpenAI's and pass through unparsed, so what is
//! described is what the gateway reads and adds.

use serde_json::json;
use wire::{Endpoint, GateFields};

use super::{Description, FORM_TYPE, JSON_TYPE};
use crate::proxy::Probe;

const EVENTS: &str = "text/event-stream";

type Add<'a> = dyn FnMut(&str, &str, &str, &dyn Fn(&mut Description<'_>)) + 'a;

struct Shape {
    summary: &'static str,
    body: &'static str,
    /// What it answers with, other than JSON.
    answers: &'static [&'static str],
}

pub(super) fn describe_all(add: &mut Add<'_>) {
    for endpoint in Endpoint::ALL {
        add("post", endpoint.url(), shape(endpoint).summary, &|description| inference(description, endpoint));
    }
    add("get", "/healthz", "Whether the process is alive", &probe);
    add("get", "/readyz", "Whether the node takes requests", &|description| {
        probe(description);
        let responses = &mut description.operation["responses"];
        responses["503"] = json!({ "description": "It is draining", "content": responses["200"]["content"] });
    });
}

fn shape(endpoint: Endpoint) -> Shape {
    let (summary, body, answers): (_, _, &[_]) = match endpoint {
        Endpoint::Chat => ("Create a chat completion", JSON_TYPE, &[EVENTS]),
        Endpoint::Responses => ("Create a response", JSON_TYPE, &[EVENTS]),
        Endpoint::Completions => ("Complete a text", JSON_TYPE, &[EVENTS]),
        Endpoint::Embeddings => ("Create embeddings", JSON_TYPE, &[]),
        Endpoint::Moderations => ("Classify content", JSON_TYPE, &[]),
        Endpoint::ImageGenerations => ("Generate images", JSON_TYPE, &[EVENTS]),
        Endpoint::ImageEdits => ("Edit images", FORM_TYPE, &[EVENTS]),
        Endpoint::ImageVariations => ("Vary an image", FORM_TYPE, &[]),
        Endpoint::Speech => ("Speak a text", JSON_TYPE, &["audio/*", "application/octet-stream", EVENTS]),
        Endpoint::Transcriptions => ("Transcribe audio", FORM_TYPE, &["text/plain", EVENTS]),
        Endpoint::Translations => ("Translate audio into English text", FORM_TYPE, &["text/plain"]),
    };
    Shape { summary, body, answers }
}

fn inference(description: &mut Description<'_>, endpoint: Endpoint) {
    let Shape { body, answers, .. } = shape(endpoint);
    description.body::<GateFields>(body);
    let schema = &mut description.operation["requestBody"]["content"][body]["schema"];
    schema["description"] = "OpenAI's request for this endpoint. These are the fields that the gateway reads.".into();
    schema["additionalProperties"] = true.into();
    let about = "A route, a lane, any `provider:model`, or else a model of the default provider.";
    schema["properties"]["model"] = json!({ "type": "string", "description": about });
    if answers.contains(&EVENTS) && endpoint != Endpoint::Speech {
        schema["properties"]["stream"] = json!({ "type": ["boolean", "null"] });
    }

    super::gives_object(description);
    answers.iter().for_each(|media_type| description.answer_of_type(media_type));
    description.operation["responses"]["200"]["description"] = "The lane's answer, in OpenAI's shape".into();
    description.operation["externalDocs"] = json!({ "url": "https://platform.openai.com/docs/api-reference" });
    let text = || json!({ "type": "string" });
    for (name, about, schema) in [
        ("lane", "The lane that answered", text()),
        (
            "gate",
            "Whether that lane had passed",
            json!({ "type": "string", "enum": ["passed", "fallback", "ungated"] }),
        ),
        ("cost", "In US dollars, when the answer is not streamed and the price is known", text()),
        ("dropped", "The fields that the provider was not sent, which do not change the answer", text()),
        ("skipped", "The lanes that could not serve this request, each with its reason", text()),
        ("upstream-request-id", "The provider's id for the request", text()),
    ] {
        description.answer_header(&format!("x-lanekeeper-{name}"), about, schema);
    }
}

fn probe(description: &mut Description<'_>) {
    description.operation["security"] = json!([]);
    description.answer::<Probe>();
}
