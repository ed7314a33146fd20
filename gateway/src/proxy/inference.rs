//! An inference request: identify, scan, choose lanes, relay.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use jobs::{Jobs, RequestMeter, RequestSpan};
use routing::{Ask, Caller, Refusal, Selection};
use upstream::{Call, Failure, Reply, Whole};
use wire::Endpoint;

use super::response::Body;
use super::{Proxy, access, body, upload};
use crate::error::{ApiError, JSON, error_response};

const LANE: HeaderName = HeaderName::from_static("x-lanekeeper-lane");
const GATE: HeaderName = HeaderName::from_static("x-lanekeeper-gate");
const COST: HeaderName = HeaderName::from_static("x-lanekeeper-cost");

pub(super) async fn complete(
    Proxy { jobs, batches, responses, .. }: &Proxy,
    endpoint: Endpoint,
    request: Request<Incoming>,
    peer: IpAddr,
    span: Option<&RequestSpan>,
) -> Result<Response<Body>, ApiError> {
    let (http::request::Parts { headers, .. }, incoming) = request.into_parts();
    let (caller, limits) = match admit(jobs, &headers, peer) {
        Ok(admitted) => admitted,
        Err(error) => return Err(body::discard(incoming, error)),
    };
    let (request, rest) = if endpoint.takes_forms() && !is_json(&headers) {
        let has_one_lane = |request: &wire::Request| {
            let model = request.model();
            let ask =
                Ask { endpoint, model: model.as_deref(), fields: None, headers: &headers, instructions: &String::new };
            request.gate().is_none() && !caller.has_route_for(&ask)
        };
        Box::pin(upload::read(endpoint, &headers, incoming, (limits, &jobs.buffers), has_one_lane)).await?
    } else {
        (wire::Request::parse(endpoint, body::read_body(incoming, limits, &jobs.buffers).await?)?, None)
    };
    let file_ids = request.file_ids();
    let names_files = !file_ids.is_empty();
    if names_files {
        // Boxed so that the usual request does not carry room for reading the store.
        Box::pin(batches.files.check_owner(&caller.org.name, file_ids)).await?;
    }
    let (request, mut selection) = if endpoint == Endpoint::Responses {
        let resolved = Box::pin(responses.resolve(&caller, request)).await?;
        let mut selection = select(jobs, &caller, &resolved.request, &headers).await?;
        (responses.open(resolved, &mut selection)?, selection)
    } else {
        let selection = select(jobs, &caller, &request, &headers).await?;
        (request, selection)
    };
    let mut skipped = selection.suit(&request);
    if request.session().is_none_or(|session| session.home.is_none())
        && (names_files || request.provider_state().is_some())
    {
        selection.stay_at(&jobs.snapshot.load().config.default_provider.name, &request, &mut skipped);
    }
    let Selection { first_choices, last_resort, account, mirrors, restricted, .. } = selection;

    let promise = account.promise.clone();
    let mut meter = RequestMeter::new(jobs.clone(), account, span.cloned());
    let keep_answer = meter.sample(mirrors, restricted, &request, &headers);
    let call = Call { request: &request, headers: &upstream::forwarded(&headers), keep_answer, buffers: &jobs.buffers };
    let (lane, reply) = match rest {
        None => upstream::dispatch(&first_choices, &last_resort, call, meter).await,
        Some(rest) => (&last_resort, Box::pin(upload::send(&last_resort, call, rest, meter)).await?),
    };

    let mut response = reply.map_or_else(|failure| failed(*failure), answered);
    skipped.add_to(response.headers_mut());
    response.headers_mut().insert(LANE, lane.header.clone());
    response.headers_mut().insert(GATE, HeaderValue::from_static(promise.gate(lane).as_str()));
    Ok(response)
}

async fn select(
    jobs: &Arc<Jobs>,
    caller: &Arc<Caller>,
    request: &wire::Request,
    headers: &HeaderMap,
) -> Result<Selection, Refusal> {
    let (endpoint, model, instructions) = (request.endpoint(), request.model(), &|| request.instructions());
    jobs.select(caller, &Ask { endpoint, model: model.as_deref(), fields: request.gate(), headers, instructions }).await
}

/// The checks that need no body.
fn admit(jobs: &Jobs, headers: &HeaderMap, peer: IpAddr) -> Result<(Arc<Caller>, config::Limits), ApiError> {
    let snapshot = jobs.snapshot.load();
    let caller = access::identify(&snapshot, headers, peer)?;
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        let message = "The request body must not be compressed.";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_encoding", message));
    }
    caller.admit(jobs::now)?;
    Ok((caller, snapshot.config.limits))
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()))
}

fn answered(reply: Reply<RequestMeter>) -> Response<Body> {
    let (headers, body) = match reply {
        Reply::Whole(Whole { mut headers, body, cost }) => {
            headers.entry(CONTENT_TYPE).or_insert(JSON);
            if let Some(Ok(cost)) = cost.map(|cost| HeaderValue::try_from(cost.to_string())) {
                headers.insert(COST, cost);
            }
            (headers, Body::whole(body))
        }
        Reply::Stream(mut headers, stream) => {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/event-stream; charset=utf-8"));
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
            // Or an nginx in front would hold events back.
            headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
            (headers, Body::Stream(stream))
        }
    };
    let mut response = Response::new(body);
    *response.headers_mut() = headers;
    response
}

fn failed(Failure { status, headers, body, retry_after, .. }: Failure) -> Response<Body> {
    error_response(status, headers, body, retry_after).map(Body::whole)
}
