//! What clients and providers send.

use std::sync::LazyLock;

use bytes::Bytes;
use serde::de::IgnoredAny;
use wire::batch::{InputLine, Lines, ProviderLine, inline_item};
use wire::responses::{SealKey, Session, Stamp};
use wire::{Delivery, Endpoint, ErrorBody, Preset, ReplyReader, Request, Target};

use crate::parts;

/// Each preset, with the Responses API and without.
static LANES: LazyLock<Vec<Target>> = LazyLock::new(|| {
    let lane = |preset, has_responses| {
        let mut lane = Target::new("model", &[], preset);
        lane.has_responses &= has_responses;
        lane
    };
    Preset::ALL.iter().flat_map(|preset| [lane(preset, true), lane(preset, false)]).collect()
});

/// As `serde_json` sees it, which is the independent judge.
fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

/// What is accepted is JSON, and so is whatever it is translated into.
pub(crate) fn request(body: &[u8]) {
    for endpoint in Endpoint::ALL {
        let Ok(request) = Request::parse(endpoint, Bytes::copy_from_slice(body)) else { continue };
        assert!(is_json(body));
        let _ = (request.model(), request.instructions(), request.file_ids(), request.question(None));
        let _ = (request.estimated_context(), request.choices(), request.loop_state(), request.uses_provider_tools());
        let _ = (request.pointers(), request.items(), request.account_resource(), request.provider_state());
        for lane in LANES.iter().take(if endpoint.is_conversation() { usize::MAX } else { 1 }) {
            let sent = [Delivery::AsAsked, Delivery::Mirror].map(|delivery| request.outgoing(lane, delivery));
            sent.iter().flatten().for_each(|sent| assert!(is_json(&sent.body.to_vec()), "{endpoint:?}: {sent:?}"));
        }
    }
}

/// The first part is an endpoint's path and a preset. Where a stream is cut makes no difference to what is made of it.
pub(crate) fn reply(input: &[u8]) {
    let mut parts = parts(input);
    let (Some(header), chunks) = (parts.next(), Vec::from_iter(parts)) else { return };
    let whole = chunks.concat();
    let _ = ErrorBody::parse(&whole).map(|error| (error.cause(), error.status(), error.envelope()));
    if let Some(Ok(body)) = reader(header, false).map(|mut reader| reader.read_whole(whole.clone().into())) {
        assert!(!body.starts_with(b"{") || is_json(&body) || !is_json(&whole));
    }
    let relay = |chunks: &[&[u8]]| {
        let mut reader = reader(header, true)?;
        let chunks = chunks.iter().map(|chunk| Some(Bytes::copy_from_slice(chunk)));
        let end = chunks.chain([None]).find_map(|chunk| reader.read(chunk).1);
        Some(end.map(|end| end.ok().map(|()| (reader.transcript.usage(), reader.transcript.take_answer()))))
    };
    assert_eq!(relay(&chunks), relay(&[&whole]));
}

fn reader(header: &[u8], stream: bool) -> Option<ReplyReader> {
    let (path, preset) = str::from_utf8(header).ok()?.split_once(' ')?;
    let (input, messages) =
        (r#""input":"Hi","encoding_format":"base64""#, r#""messages":[{"role":"user","content":"Hi"}]"#);
    let question = if path.contains("chat") {
        messages
    } else if path.contains("embed") {
        input
    } else {
        r#""input":"Hi""#
    };
    let body = format!(r#"{{"model":"m",{question},"stream":{stream}}}"#);
    let stamp = Some(Stamp { key: SealKey::new(1, b"secret").into(), org: "org".into(), thread: 0 });
    let request =
        Request::parse(Endpoint::at(path)?, body.into()).ok()?.in_session(Session { stamp, ..Session::default() });
    let mut reader =
        request.outgoing(&Target::new("model", &[], Preset::named(preset)?), Delivery::AsAsked).ok()?.reader;
    reader.transcript.keep_answer();
    Some(reader)
}

pub(crate) fn batch(input: &[u8]) {
    let (mut cutter, mut lines) = (Lines::new(1000), Vec::new());
    for chunk in parts(input) {
        cutter.push(Bytes::copy_from_slice(chunk));
        lines.extend(std::iter::from_fn(|| cutter.take()));
    }
    for line in lines.into_iter().chain(cutter.finish()).filter_map(|line| line.text) {
        assert!(InputLine::parse(line.clone()).is_err() || is_json(&line));
        let items = [Endpoint::Chat, Endpoint::Completions].map(|endpoint| inline_item(endpoint, line.clone()));
        assert!(items.iter().flatten().all(|(_, body)| is_json(&body.to_vec())));
        let _ = (wire::anthropic::batch::read_result(&line, 1, 0), ProviderLine::parse(line));
    }
}
