//! Endpoints that the gateway does not serve itself. They expose a whole provider account, so a key must be allowed.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::Response;
use http::{Method, StatusCode};
use upstream::Passed;

use super::Api;
use super::extract::Member;
use crate::error::{ApiError, error_response};
use crate::proxy::{discard, stream_body};

const PROVIDER: &str = "x-lanekeeper-provider";
/// How the rest of OpenAI's paths begin. It only chooses the words of a refusal.
const OPENAI_PATHS: &str = "assistants threads vector_stores fine_tuning containers videos skills chatkit organization \
    realtime live evals/ models/ chat/completions/ audio/voice";

pub(super) async fn unknown_path(api: State<Api>, caller: Member, request: Request) -> Result<Response, ApiError> {
    let (method, path) = (request.method(), request.uri().path());
    let refusal = match wire::Endpoint::at(path) {
        Some(_) => wrong(method, path),
        None => {
            let message = format!("This gateway has no endpoint {method} {path:.200}.");
            ApiError::new(StatusCode::NOT_FOUND, "unknown_url", message)
        }
    };
    pass(api, caller, request, refusal).await
}

pub(super) async fn wrong_method(api: State<Api>, caller: Member, request: Request) -> Result<Response, ApiError> {
    let refusal = wrong(request.method(), request.uri().path());
    match (request.method(), request.uri().path().starts_with("/v1/models/")) {
        // That is how a fine-tuned model is deleted.
        (&Method::DELETE, true) => pass(api, caller, request, refusal).await,
        _ => Err(refusal),
    }
}

fn wrong(method: &Method, path: &str) -> ApiError {
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("{path:.200} does not take {method}."))
}

async fn pass(
    State(api): State<Api>,
    Member(caller): Member,
    request: Request,
    unknown: ApiError,
) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    let path = head.uri.path_and_query().and_then(|it| it.as_str().strip_prefix("/v1/"));
    let Some(path) = path.filter(|_| is_plain(head.uri.path())) else { return Err(discard(body, unknown)) };
    if !caller.key.as_ref().is_some_and(|key| key.passthrough) {
        let message = format!(
            "{} {:.200} reaches the whole provider account, so it needs a key with passthrough = true in the config.",
            head.method,
            head.uri.path()
        );
        // An SDK whose base URL already ends in the endpoint asks for this, and more access would not help it.
        let is_doubled = path.starts_with("chat/completions/chat/");
        let is_known = !is_doubled && OPENAI_PATHS.split_whitespace().any(|known| path.starts_with(known));
        let forbidden = ApiError::new(StatusCode::FORBIDDEN, "passthrough_not_allowed", message);
        return Err(discard(body, if is_known { forbidden } else { unknown }));
    }
    let snapshot = api.jobs.snapshot.load_full();
    let name = head.headers.get(PROVIDER).map(|name| String::from_utf8_lossy(name.as_bytes()));
    let name = name.as_deref().unwrap_or(&snapshot.config.default_provider.name);
    let provider = snapshot.lanes.provider(name).ok_or_else(|| ApiError::not_found("provider", name));
    let provider = match caller.admit(jobs::now).map_err(ApiError::from).and(provider) {
        Ok(provider) => provider,
        Err(error) => return Err(discard(body, error)),
    };
    let passed = Passed { method: head.method.clone(), path, headers: &head.headers, length: body.size_hint().exact() };
    let broken =
        |why| ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", format!("The request body is unusable: {why}."));
    Ok(match provider.pass(passed, stream_body(body, snapshot.config.limits)).await.map_err(broken)? {
        Ok(response) => response.map(|download| Body::from_stream(download.into_stream())),
        Err(failure) => {
            error_response(failure.status, failure.headers, failure.body, failure.retry_after).map(Body::from)
        }
    })
}

/// A provider may resolve these, and so take the path for one outside its API, or for one that the gateway meters.
fn is_plain(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    !["%2e", "%2f", "%5c", "\\"].iter().any(|trick| path.contains(trick))
        && path.split('/').skip(1).all(|segment| !matches!(segment, "" | "." | ".."))
}
