//! What handlers take from a request, refused in OpenAI's envelope when it is wrong.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use routing::Caller;
use serde::de::DeserializeOwned;

use super::Api;
use crate::error::ApiError;
use crate::proxy::{Form, read_body};

/// Any key. The proxy has already identified it.
pub(super) struct Member(pub(super) Arc<Caller>);

pub(super) struct Admin(pub(super) Arc<Caller>);

pub(super) struct Path(pub(super) String);

pub(super) struct Query<T>(pub(super) T);

pub(super) struct RawBody(pub(super) Bytes);

pub(super) struct Json<T>(pub(super) T);

impl FromRequestParts<Api> for Member {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, ApiError> {
        let unknown = || ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", "The caller is unknown.");
        parts.extensions.get().cloned().map(Self).ok_or_else(unknown)
    }
}

impl FromRequestParts<Api> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        let Member(caller) = Member::from_request_parts(parts, api).await?;
        require_admin(&caller).map(|()| Self(caller))
    }
}

pub(super) fn require_admin(caller: &Caller) -> Result<(), ApiError> {
    let refuse = || ApiError::new(StatusCode::FORBIDDEN, "admin_key_required", "This needs a key with admin = true.");
    caller.is_admin().then_some(()).ok_or_else(refuse)
}

impl FromRequest<Api> for Form {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> Result<Self, ApiError> {
        let (head, body) = request.into_parts();
        Self::new(&head.headers, body, api.jobs.snapshot.load().config.limits)
    }
}

impl FromRequestParts<Api> for Path {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, api).await;
        path.map(|path| Self(path.0))
            .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, "invalid_url", error.body_text()))
    }
}

impl<T: DeserializeOwned> FromRequestParts<Api> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, ApiError> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, "invalid_query", error.body_text()))
    }
}

impl FromRequest<Api> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> Result<Self, ApiError> {
        let limits = api.jobs.snapshot.load().config.limits;
        read_body(request.into_body(), limits, &api.jobs.buffers).await.map(Self)
    }
}

impl<T: DeserializeOwned> FromRequest<Api> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> Result<Self, ApiError> {
        let RawBody(body) = RawBody::from_request(request, api).await?;
        axum::Json::from_bytes(&body).map(|json| Self(json.0)).map_err(|error| {
            let code = if error.status() == StatusCode::BAD_REQUEST { "invalid_json" } else { "invalid_field" };
            ApiError::new(StatusCode::BAD_REQUEST, code, error.body_text())
        })
    }
}
