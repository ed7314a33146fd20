//! The dashboard's files. They hold no data, so they need no key.

use bytes::Bytes;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LOCATION, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};

use crate::error::ApiError;

/// The page shows what models and their users wrote. Under this policy no string can become markup or script, and
/// nothing is fetched from another host.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; media-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    name: &'static str,
    kind: &'static str,
    etag: &'static str,
    text: &'static str,
}

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/dashboard.rs"));

/// `None` for a request that is not for the dashboard.
pub(super) fn serve<B>(request: &Request<B>) -> Option<Result<Response<Bytes>, ApiError>> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    Some(match request.uri().path().strip_prefix("/ui").filter(|_| is_read)? {
        "" => file("index.html", request.headers()),
        // The page's links are relative to `/ui`, so that it also works under a proxy's path prefix.
        "/" | "/index.html" => Ok(respond(StatusCode::TEMPORARY_REDIRECT, [(LOCATION, "../ui")], "")),
        path => file(path.strip_prefix('/')?, request.headers()),
    })
}

fn file(name: &str, headers: &HeaderMap) -> Result<Response<Bytes>, ApiError> {
    let file = FILES.iter().find(|file| file.name == name);
    let file = file.ok_or_else(|| ApiError::not_found("file", &format!("{name:.200}")))?;
    let is_cached = headers.get(IF_NONE_MATCH).is_some_and(|etag| etag == file.etag);
    let (status, text) = if is_cached { (StatusCode::NOT_MODIFIED, "") } else { (StatusCode::OK, file.text) };
    let headers = [
        (CONTENT_TYPE, file.kind),
        (ETAG, file.etag),
        (CACHE_CONTROL, "no-cache"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Ok(respond(status, headers, text))
}

fn respond(
    status: StatusCode,
    headers: impl IntoIterator<Item = (http::HeaderName, &'static str)>,
    text: &'static str,
) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(text));
    *response.status_mut() = status;
    response.headers_mut().extend(headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
