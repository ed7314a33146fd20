//! Who a request is from: the holder of a key, or with no keys a program on this machine.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use routing::{Caller, Snapshot};

use crate::error::ApiError;

pub(super) fn identify(snapshot: &Snapshot, headers: &HeaderMap, peer: IpAddr) -> Result<Arc<Caller>, ApiError> {
    if let Some(anonymous) = snapshot.anonymous() {
        // A web page can make a browser call loopback, directly or by rebinding its own name. These headers show it.
        let names = headers.get_all(HOST).into_iter().chain(headers.get_all(ORIGIN));
        if peer.to_canonical().is_loopback() && names.into_iter().all(names_loopback) {
            return Ok(anonymous.clone());
        }
        let message = "This gateway has no keys, so it serves only loopback clients whose Host and Origin are loopback \
                       too. Add a [keys.NAME] table to its config to serve others.";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden_host", message));
    }
    let refuse = |message| ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message);
    let secret = bearer(headers).ok_or_else(|| refuse("Send a Lanekeeper key as `Authorization: Bearer KEY`."))?;
    snapshot.caller(secret).cloned().ok_or_else(|| refuse("This is not one of the gateway's keys."))
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| secret.trim_ascii())
}

fn names_loopback(value: &HeaderValue) -> bool {
    Uri::try_from(value.as_bytes()).is_ok_and(|uri| {
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
