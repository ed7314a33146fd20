//! Headers pass by allow-list in both directions, so credentials and cookies pass in neither.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName, HeaderValue};
use wire::Dropped;

const DROPPED: HeaderName = HeaderName::from_static("x-lanekeeper-dropped");
const UPSTREAM_REQUEST_ID: HeaderName = HeaderName::from_static("x-lanekeeper-upstream-request-id");

/// The client's headers that go to the provider. `OpenAI-Organization` and `OpenAI-Project` do not: they belong to
/// the client's credentials.
pub fn forwarded(client: &HeaderMap) -> HeaderMap {
    let passes = |name: &str| {
        matches!(
            name,
            "x-client-request-id"
                | "openai-beta"
                | "anthropic-beta"
                | "http-referer"
                | "x-title"
                | "traceparent"
                | "tracestate"
        )
    };
    let mut kept = HeaderMap::new();
    for (name, value) in client.iter().filter(|(name, _)| passes(name.as_str())) {
        kept.append(name, value.clone());
    }
    kept
}

/// The provider's headers that go to the client, with room for the gateway's own.
pub(crate) fn relayed(provider: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::with_capacity(12);
    for (name, value) in provider {
        let name = match name.as_str() {
            "x-request-id" | "request-id" => UPSTREAM_REQUEST_ID,
            "openai-processing-ms" | "openai-version" | "x-should-retry" => name.clone(),
            other if other.starts_with("x-ratelimit-") => name.clone(),
            _ => continue,
        };
        kept.insert(name, value.clone());
    }
    kept
}

pub(crate) fn name_dropped(headers: &mut HeaderMap, dropped: &Dropped) {
    if !dropped.names().is_empty()
        && let Ok(names) = HeaderValue::try_from(dropped.to_string())
    {
        headers.insert(DROPPED, names);
    }
}

pub(crate) fn retry_after(provider: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name: &str| provider.get(name)?.to_str().ok();
    let number = |name: &str, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(text(RETRY_AFTER.as_str())?).ok()?.duration_since(now).ok();
    number("retry-after-ms", 0.001).or_else(|| number(RETRY_AFTER.as_str(), 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        let now = httpdate::parse_http_date("Sat, 02 Jan 2027 10:00:00 GMT").unwrap();
        let cases = [
            ("retry-after", "7", Some(7000)),
            ("retry-after", "0.5", Some(500)),
            ("retry-after", "Sat, 02 Jan 2027 10:00:30 GMT", Some(30_000)),
            ("retry-after", "Sat, 02 Jan 2027 09:00:00 GMT", None),
            ("retry-after", "-1", None),
            ("retry-after", "1e300", None),
            ("retry-after-ms", "250", Some(250)),
        ];
        for (name, value, millis) in cases {
            let headers = HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now), millis.map(Duration::from_millis), "{name}: {value}");
        }
    }
}
