//! `/openapi.json` against real requests and answers. Those are the rows of the isolation test, whose table is held
//! to the router's source, so a new endpoint is checked here without a word.

use std::collections::BTreeSet;

use crate::isolation::{ENDPOINTS, FORM, MEMBER, OWNER, furnish, send};
use crate::support::*;

const JSON: &str = "application/json";

struct Document(Value);

impl Document {
    async fn of(gateway: &Gateway) -> Self {
        Self(gateway.get("/openapi.json").await.ok().json())
    }

    /// From a method and a pattern in the router.
    #[track_caller]
    fn operation(&self, endpoint: &str) -> &Value {
        let (method, pattern) = endpoint.split_once(' ').unwrap();
        let found = self.0["paths"][pattern.replace("{*", "{")].get(method.to_lowercase());
        found.unwrap_or_else(|| panic!("{endpoint} is not described"))
    }

    fn operations(&self) -> impl Iterator<Item = (String, &Value)> {
        self.0["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .iter()
                .map(move |(method, it)| (format!("{} {path}", method.to_uppercase()), it))
        })
    }

    /// Stricter than a client would be: a field that the schema does not name is a fault.
    fn faults(&self, schema: &Value, instance: &Value) -> Vec<String> {
        assert!(!schema.is_null(), "nothing describes {instance}");
        let mut root = json!({"allOf": [schema], "components": {"schemas": self.0["components"]["schemas"]}});
        close(&mut root);
        let validator = jsonschema::draft202012::new(&root).unwrap();
        validator.iter_errors(instance).map(|error| format!("{}: {error}", error.instance_path())).collect()
    }

    #[track_caller]
    fn check(&self, endpoint: &str, response: &Response) {
        let described = self.operation(endpoint)["responses"].get(response.status.to_string());
        let described = described.unwrap_or(&self.0["components"]["responses"]["Error"]);
        let media_type = response.header("content-type").unwrap();
        let content =
            described["content"].as_object().into_iter().flatten().find(|(it, _)| media_type.starts_with(*it));
        let Some((name, content)) = content else { panic!("{endpoint} is not said to give {response:?}") };
        if name == JSON {
            assert_eq!(self.faults(&content["schema"], &response.json()), [""; 0], "{endpoint}: {response:?}");
        }
        let own =
            response.headers.keys().filter(|name| response.status == 200 && name.as_str().starts_with("x-lanekeeper"));
        own.for_each(|name| assert!(described["headers"].get(name.as_str()).is_some(), "{endpoint} sends {name}"));
    }
}

fn close(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(close),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(close);
            if keywords.contains_key("properties") {
                keywords.entry("additionalProperties").or_insert(false.into());
            }
        }
        _ => {}
    }
}

#[tokio::test]
async fn every_endpoints_request_answer_and_refusal_is_as_described() {
    let models = Models::start().await;
    let (gateway, ids) = furnish(&models).await;
    let document = Document::of(&gateway).await;
    for (endpoint, path, body, _) in ENDPOINTS {
        let operation = document.operation(endpoint);
        let parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        for (name, _) in path.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('=')) {
            assert!(parameters.iter().any(|it| it["name"] == name && it["in"] == "query"), "{endpoint} takes {name}");
        }
        let content = &operation["requestBody"]["content"];
        match *body {
            "" => assert!(content.is_null(), "{endpoint} needs no body"),
            FORM => assert!(content["multipart/form-data"].is_object(), "{endpoint} takes a form"),
            _ => assert_eq!(document.faults(&content[JSON]["schema"], &body.parse().unwrap()), [""; 0], "{endpoint}"),
        }

        document.check(endpoint, &send(&gateway, &ids, "", endpoint, path, body).await);
        let mut answer = send(&gateway, &ids, MEMBER, endpoint, path, body).await;
        let needs_admin = operation["security"] == json!([{"key": ["admin"]}]);
        assert_eq!(answer.status == 403, needs_admin, "{endpoint}: {answer:?}");
        if answer.status != 200 {
            answer = send(&gateway, &ids, OWNER, endpoint, path, body).await;
        }
        document.check(endpoint, &answer.ok());
    }
}

#[tokio::test]
async fn what_is_described_beyond_the_router_is_served() {
    let (_models, gateway) = routed(r#"routes.app.fallback = "none""#).await;
    let document = Document::of(&gateway).await;
    let routed = BTreeSet::from_iter(ENDPOINTS.iter().map(|(endpoint, ..)| endpoint.replace("{*", "{")));
    let others = Vec::from_iter(document.operations().map(|(endpoint, _)| endpoint).filter(|it| !routed.contains(it)));
    let inference = wire::Endpoint::ALL.map(|endpoint| format!("POST {}", endpoint.url()));
    assert!(inference.iter().all(|endpoint| others.contains(endpoint)), "{others:?}");
    for endpoint in others {
        let (method, path) = endpoint.split_once(' ').unwrap();
        let response = gateway.get(path).method(method).await;
        assert!(![404, 405].contains(&response.status), "{endpoint}: {response:?}");
        document.check(&endpoint, &response);
    }

    let chat = format!("POST {CHAT}");
    document.check(&chat, &gateway.chat(BEST).await.ok());
    document.check(&chat, &gateway.chat(BEST).stream(true).await.ok());
    let refused = gateway.chat("app").await;
    refused.assert_error(409, "no_lane_passes_eval_gate");
    document.check(&chat, &refused);
}

#[tokio::test]
async fn a_wrong_type_and_a_missing_or_unknown_field_are_faults() {
    let (_models, gateway) = plain("").await;
    let document = Document::of(&gateway).await;
    let schema = &document.operation("GET /v1/models/{*id}")["responses"]["200"]["content"][JSON]["schema"];
    let model = gateway.get(&format!("/v1/models/{BEST}")).await.ok().json();
    let changes: [fn(&mut Value); 3] = [
        |it| it["created"] = "today".into(),
        |it| it["more"] = 1.into(),
        |it| drop(it.as_object_mut().unwrap().remove("id")),
    ];
    for change in changes {
        let mut changed = model.clone();
        change(&mut changed);
        assert_eq!(document.faults(schema, &changed).len(), 1, "{changed}");
    }
}
