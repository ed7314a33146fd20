//! `GET /openapi.json`. Registering a handler is what describes it: who may call it, its parameters, its body and its
//! answer are all read from its signature.

mod description;
mod inference;
mod signature;

use std::sync::LazyLock;

use axum::Router;
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::extract::Member;
use super::{Api, passthrough};
use crate::error::JSON;
use description::FORM_TYPE;
pub(super) use description::{Description, JSON_TYPE};
use signature::Signature;

#[derive(Default)]
pub(super) struct Routes {
    exact: Router<Api>,
    /// Those that end in a name which may have slashes. They are tried second, since one router cannot hold both
    /// `/{*name}` and `/{name}/more`.
    open_ended: Router<Api>,
    described: Vec<(&'static str, Outline)>,
}

pub(super) struct Operation {
    handler: MethodRouter<Api>,
    outline: Outline,
}

/// Schemas are made only when the document is first asked for.
struct Outline {
    method: &'static str,
    summary: &'static str,
    steps: Vec<fn(&mut Description<'_>)>,
}

macro_rules! methods {
    ($($method:ident $filter:ident),*) => {$(
        pub(super) fn $method<H, T: 'static, Inputs>(handler: H, summary: &'static str) -> Operation
        where
            H: Handler<T, Api> + Signature<Inputs>,
        {
            let outline = Outline { method: stringify!($method), summary, steps: vec![H::describe] };
            Operation { handler: on(MethodFilter::$filter, handler), outline }
        }
    )*};
}
methods!(get GET, post POST, delete DELETE);

impl Operation {
    /// Adds what the handler's signature cannot say.
    pub(super) fn and(mut self, step: fn(&mut Description<'_>)) -> Self {
        self.outline.steps.push(step);
        self
    }
}

impl Routes {
    pub(super) fn route(mut self, path: &'static str, Operation { handler, outline }: Operation) -> Self {
        self.described.push((path, outline));
        match path.contains("{*") {
            true => Self { open_ended: self.open_ended.route(path, handler), ..self },
            false => Self { exact: self.exact.route(path, handler), ..self },
        }
    }

    pub(super) fn into_router(self, api: Api) -> Router {
        let finish =
            |router: Router<Api>| router.method_not_allowed_fallback(passthrough::wrong_method).with_state(api.clone());
        finish(self.exact).fallback_service(finish(self.open_ended.fallback(passthrough::unknown_path)))
    }

    fn document(&self) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        let mut answers = settings.for_serialize().into_generator();
        let mut paths = Map::new();
        let mut add = |method: &str, path: &str, summary: &str, describe: &dyn Fn(&mut Description<'_>)| {
            let mut description = Description::new(method, path, summary, &mut answers);
            describe(&mut description);
            paths.entry(path.replace("{*", "{")).or_insert(json!({}))[method] = description.finish();
        };
        inference::describe_all(&mut add);
        for (path, Outline { method, summary, steps }) in &self.described {
            add(method, path, summary, &|description| steps.iter().for_each(|step| step(description)));
        }
        let error = description::error_response(&mut answers);
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Lanekeeper",
                "summary": env!("CARGO_PKG_DESCRIPTION"),
                "version": env!("CARGO_PKG_VERSION"),
                "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
            },
            "servers": [{ "url": "/" }],
            "security": [{ "key": [] }],
            "paths": paths,
            "components": {
                "schemas": answers.take_definitions(true),
                "responses": { "Error": error },
                "securitySchemes": {
                    "key": {
                        "type": "http",
                        "scheme": "bearer",
                        "description": "One of the config's keys. The role `admin` needs one with `admin = true`. A \
                                        gateway with no keys serves loopback only, as an admin.",
                    },
                },
            },
        })
    }
}

pub(super) async fn document(_: Member) -> Response {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| super::routes().document().to_string().into());
    ([(CONTENT_TYPE, JSON)], DOCUMENT.clone()).into_response()
}

/// For an answer whose fields are not the gateway's to define.
pub(super) fn gives_object(description: &mut Description<'_>) {
    description.answer::<Map<String, Value>>();
}
