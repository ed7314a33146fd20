//! Seeded property tests of the request splice and the stream reader, with `serde_json` as the independent judge.

#![allow(clippy::unwrap_used, reason = "a failing helper fails its test")]

use bytes::Bytes;
use lanekeeper_wire::responses::{SealKey, Session, Stamp};
use lanekeeper_wire::{Answer, Ending, Endpoint, ErrorBody, GateFields, Preset, RequestError, ToolCall};
use lanekeeper_wire::{Defect, Delivery, ReplyReader, Request, StreamEnd, Target, Transcript};
use policy::Usage;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Members as clients spell them, escapes and odd numbers included.
const MEMBERS: [(&str, &str); 12] = [
    (r#""mod\u0065l""#, r#""gpt-\u0035""#),
    (r#""messages""#, r#"[{"role":"system","content":"a \"model\": é"}, {"content":[{"text":"x"}],"role":"user"}]"#),
    (r#""temperature""#, "1.0"),
    (r#""seed""#, "18446744073709551616"),
    (r#""nested""#, r#"{"zebra":1e2,"apple":{"model":"inner","lanes":[]}}"#),
    (r#""""#, "null"),
    (r#""routing_mode""#, r#""cheapest""#),
    (r#""l\u0061nes""#, r#"[ "a:b" ]"#),
    (r#""privacy_tier""#, "null"),
    (r#""stream""#, "true"),
    (r#""stream_options""#, r#"{ "include_obfuscation": false }"#),
    (r#""store""#, "true"),
];

const EVENTS: [&str; 7] = [
    ": keep-alive",
    r#"data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}],"usage":null}"#,
    r#"data: {"choices":[{"delta":{"content":"日本語 🙂\n"},"index":0}]}"#,
    r#"data:{"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{\"a\""}}]}}]}"#,
    r#"data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"length"}]}"#,
    r#"data: {"choices":[],"usage":{"prompt_tokens":36,"completion_tokens":10,"total_tokens":736}}"#,
    "data: [DONE]",
];

fn spelt_members() -> impl Strategy<Value = (String, Vec<(&'static str, &'static str)>)> {
    let members = subsequence(MEMBERS.to_vec(), 0..=MEMBERS.len()).prop_shuffle();
    (members, select(["", " ", "\r\n\t"].as_slice())).prop_map(|(members, gap)| {
        let spelt: Vec<_> = members.iter().map(|(name, value)| format!("{gap}{name}{gap}:{gap}{value}{gap}")).collect();
        (format!("{gap}{{{}{gap}}}{gap}", spelt.join(",")), members)
    })
}

fn sent(body: &str, delivery: Delivery) -> String {
    let target = Target::new("lane", &[("effort".to_owned(), "\"low\"".to_owned())], &Preset::COMPATIBLE);
    let request = Request::parse(Endpoint::Chat, body.to_owned().into()).unwrap();
    String::from_utf8(request.outgoing(&target, delivery).unwrap().body.to_vec()).unwrap()
}

fn stream(events: &[&str], newline: &str) -> Vec<u8> {
    events.iter().flat_map(|event| [event, newline, newline]).collect::<String>().into_bytes()
}

fn relay(bytes: &[u8], cuts: &[usize]) -> (Vec<u8>, StreamEnd, Transcript) {
    relay_as(Endpoint::Chat, bytes, cuts)
}

fn relay_as(endpoint: Endpoint, bytes: &[u8], cuts: &[usize]) -> (Vec<u8>, StreamEnd, Transcript) {
    let mut reader = ReplyReader::new(Transcript::new(endpoint));
    reader.hides_usage = true;
    read_with(reader, bytes, cuts)
}

fn read_with(mut reader: ReplyReader, bytes: &[u8], cuts: &[usize]) -> (Vec<u8>, StreamEnd, Transcript) {
    reader.transcript.keep_answer();
    let bounds: Vec<usize> = [0].iter().chain(cuts).chain(&[bytes.len()]).copied().collect();
    let chunks = bounds.windows(2).map(|pair| Some(Bytes::copy_from_slice(&bytes[pair[0]..pair[1]])));
    let mut relayed = Vec::new();
    let end = chunks.chain([None]).find_map(|chunk| {
        let (more, end) = reader.read(chunk);
        relayed.extend_from_slice(&more);
        end
    });
    (relayed, end.unwrap(), reader.transcript)
}

fn mangled(original: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![select(b"{}[]\",:\\\n0e-".as_slice()), any::<u8>()];
    prop::collection::vec((any::<Index>(), prop::option::of(byte)), 1..4).prop_map(move |changes| {
        let mut bytes = original.clone();
        for (place, byte) in changes {
            let place = place.index(bytes.len());
            bytes.splice(place..=place, byte);
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 512, ..Default::default() })]

    #[test]
    fn a_splice_changes_only_what_it_must((body, members) in spelt_members(), mirrored: bool, large: bool) {
        let body = body + &" ".repeat(if large { 5000 } else { 0 });
        let mut expected: serde_json::Map<String, Value> = serde_json::from_str(&body).unwrap();
        let mut edited = [GateFields::NAMES.as_slice(), &["model"]].concat();
        if mirrored {
            edited.extend(["stream", "stream_options", "store"]);
        }
        expected.retain(|name, _| !edited.contains(&name.as_str()));
        if expected.contains_key("stream") {
            expected.entry("stream_options").or_insert(json!({}))["include_usage"] = json!(true);
            edited.push("stream_options");
        }
        expected.extend([("model".to_owned(), json!("lane")), ("effort".to_owned(), json!("low"))]);

        let sent = sent(&body, if mirrored { Delivery::Mirror } else { Delivery::AsAsked });
        prop_assert_eq!(serde_json::from_str::<Value>(&sent).unwrap(), Value::Object(expected));
        let mut rest = sent.as_str();
        for (name, value) in members {
            if !edited.contains(&serde_json::from_str::<String>(name).unwrap().as_str()) {
                let after = rest.split_once(value);
                prop_assert!(after.is_some(), "{name} is out of order or spelt differently in {sent}");
                rest = after.unwrap().1;
            }
        }
    }

    #[test]
    fn a_request_is_accepted_only_if_it_is_json(body in spelt_members().prop_flat_map(|(body, _)| mangled((body + "   ").into()))) {
        let is_json = std::str::from_utf8(&body).is_ok() && serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok();
        match Request::parse(Endpoint::Chat, body.into()) {
            Ok(request) => {
                prop_assert!(is_json);
                let _ = (request.question(None), request.instructions(), request.uses_provider_tools());
            }
            Err(error) => prop_assert!(!is_json || !matches!(error, RequestError::Syntax { .. } | RequestError::Encoding), "{error}"),
        }
    }

    #[test]
    fn a_mangled_stream_reads_the_same_however_it_is_cut(bytes in mangled(stream(&EVENTS, "\n")), cuts: [Index; 5]) {
        let mut cuts = cuts.map(|cut| cut.index(bytes.len()));
        cuts.sort_unstable();
        let ((_, whole_end, mut whole), (_, cut_end, mut cut)) = (relay(&bytes, &[]), relay(&bytes, &cuts));
        prop_assert_eq!((whole_end, whole.usage(), whole.take_answer()), (cut_end, cut.usage(), cut.take_answer()));
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_relayed_and_read_alike() {
    let call = ToolCall { name: "f".to_owned(), arguments: r#"{"a":1}"#.to_owned() };
    let answer =
        Answer {
            text: "日本語 🙂\n".to_owned(), tool_calls: vec![call], ending: Ending::CutOff, ..Answer::default()
        };
    for newline in ["\n", "\r\n"] {
        let (bytes, without_usage) =
            (stream(&EVENTS, newline), stream(&[&EVENTS[..5], &EVENTS[6..]].concat(), newline));
        let every_byte: Vec<usize> = (1..bytes.len()).collect();
        for cuts in every_byte.chunks(1).chain([&every_byte[..]]) {
            let (relayed, end, mut transcript) = relay(&bytes, cuts);
            assert_eq!((relayed, end), (without_usage.clone(), Ok(())), "{cuts:?}");
            assert_eq!(transcript.usage(), Some(Usage { input: 36, output: 700, ..Usage::default() }));
            assert_eq!(transcript.take_answer().as_ref(), Some(&answer));
        }
    }
}

#[test]
fn the_streams_of_other_endpoints_cut_at_any_byte_are_read_alike() {
    let usage = r#""usage":{"input_tokens":3,"output_tokens":4}"#;
    let streams = [
        (
            Endpoint::Completions,
            r#"{"choices":[{"text":"né"}]}"#,
            r#"{"choices":[{"finish_reason":"stop"}]}"#.to_owned(),
        ),
        (
            Endpoint::Transcriptions,
            r#"{"delta":"né"}"#,
            format!(r#"{{"text":"né","type":"transcript.text.done",{usage}}}"#),
        ),
        (Endpoint::Speech, r#"{"audio":"AAAA"}"#, format!(r#"{{"type":"speech.audio.done",{usage}}}"#)),
        (Endpoint::ImageEdits, r#"{"b64_json":"AAAA"}"#, format!(r#"{{"type":"image_edit.completed",{usage}}}"#)),
    ];
    for (endpoint, first, last) in streams {
        let bytes = stream(&[&format!("data: {first}"), &format!("event: e\r\ndata: {last}")], "\r\n");
        for cut in 1..bytes.len() {
            let (relayed, end, mut transcript) = relay_as(endpoint, &bytes, &[cut]);
            assert_eq!((&relayed, end), (&bytes, Ok(())), "{endpoint:?} {cut}");
            assert_eq!(transcript.usage().map(|it| it.output), last.contains("usage").then_some(4));
            assert_eq!(transcript.take_answer().unwrap().text, if first.contains("né") { "né" } else { "" });
            let is_whole = cut >= bytes.trim_ascii_end().len();
            assert_eq!(relay_as(endpoint, &bytes[..cut], &[]).1.is_ok(), is_whole, "{endpoint:?} ends at {cut}");
        }
    }
}

#[test]
fn a_stream_that_ends_before_its_finish_reason_is_cut_short_and_relays_no_half_event() {
    let bytes = stream(&EVENTS, "\n");
    for length in 0..stream(&EVENTS[..5], "\n").len() - "\n\n".len() {
        let (relayed, end, _) = relay(&bytes[..length], &[]);
        assert_eq!(end, Err(Defect::CutShort), "{length}");
        assert!(bytes.starts_with(&relayed) && (relayed.is_empty() || relayed.ends_with(b"\n\n")), "{length}");
    }
}

#[test]
fn an_error_is_found_wherever_a_provider_puts_it() {
    let events = [
        r#"data: {"error":{"message":"m","code":502}}"#,
        r#"data: {"choices":[{"delta":{},"error":{"message":"m"},"finish_reason":"error"}]}"#,
        r#"data: {"choices":[],"x_groq":{"error":"m"}}"#,
        "event: error\ndata: {\"message\":\ndata: \"m\"}",
    ];
    for event in events {
        let (relayed, end, _) = relay(&stream(&[EVENTS[2], event, "data: [DONE]"], "\n"), &[]);
        assert!(matches!(&end, Err(Defect::Reported(error)) if error.message == "m"), "{event}: {end:?}");
        assert_eq!(relayed, stream(&EVENTS[2..3], "\n"));
    }
}

#[test]
fn a_clients_words_quoted_in_an_error_are_not_taken_for_its_cause() {
    let cause = |message: &str| {
        ErrorBody::parse(json!({ "error": { "message": message } }).to_string().as_bytes()).unwrap().cause()
    };
    assert!(cause("Your credit balance is too low to access the API").is_some());
    assert_eq!(cause("Unknown parameter: 'Your credit balance is too low'"), None);
}

/// Each format that is translated or mended: the client's endpoint, the preset, and the provider's events.
fn translated_streams() -> [(Endpoint, &'static str, Vec<u8>); 6] {
    let events =
        |all: &[&str]| all.iter().flat_map(|data| ["data: ", data, "\r\n\r\n"]).collect::<String>().into_bytes();
    let anthropic = events(&[
        r#"{"type":"message_start","message":{"id":"m","model":"c","usage":{"input_tokens":36,"output_tokens":1}}}"#,
        r#"{"type":"content_block_start","content_block":{"type":"thinking","thinking":"é"}}"#,
        r#"{"type":"content_block_start","content_block":{"type":"text","text":""}}"#,
        r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"日本語 🙂\n"}}"#,
        r#"{"type":"content_block_start","content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}"#,
        r#"{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":700}}"#,
        r#"{"type":"message_stop"}"#,
    ]);
    let output = r#"[{"id":"m","type":"message","content":[{"text":"日本語 🙂\n"}]},{"type":"function_call","name":"f","arguments":"{\"a\":1}"}]"#;
    let ending =
        r#""incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":36,"output_tokens":700}"#;
    let responses = events(&[
        r#"{"type":"response.created","response":{"id":"r","output":[]}}"#,
        r#"{"type":"response.output_text.delta","item_id":"m","delta":"日本語 🙂\n"}"#,
        &format!(r#"{{"type":"response.incomplete","response":{{"id":"r","output":{output},{ending}}}}}"#),
    ]);
    let chat = stream(&EVENTS, "\n");
    [
        (Endpoint::Chat, "anthropic", anthropic.clone()),
        (Endpoint::Chat, "gemini", chat.clone()),
        (Endpoint::Chat, "azure", chat.clone()),
        (Endpoint::Responses, "openai", responses),
        (Endpoint::Responses, "mistral", chat),
        (Endpoint::Responses, "anthropic", anthropic),
    ]
}

/// What the client gets, without the time that some formats are stamped with, and what was read from it.
fn translate(
    endpoint: Endpoint,
    preset: &str,
    bytes: &[u8],
    cuts: &[usize],
) -> (String, StreamEnd, Option<Usage>, Option<Answer>) {
    let turns = if endpoint == Endpoint::Chat { "messages" } else { "input" };
    let body = json!({"stream": true, turns: [{"role": "user", "content": "a"}]});
    let stamp = Some(Stamp { key: SealKey::new(1, b"secret").into(), org: "org".into(), thread: 2 });
    let request =
        Request::parse(endpoint, body.to_string().into()).unwrap().in_session(Session { stamp, ..Session::default() });
    let reader =
        request.outgoing(&Target::new("a:b", &[], Preset::named(preset).unwrap()), Delivery::AsAsked).unwrap().reader;
    let (relayed, end, mut transcript) = read_with(reader, bytes, cuts);
    let relayed = String::from_utf8_lossy(&relayed);
    let undated = relayed.split("\"created\":").map(|rest| rest.trim_start_matches(|it: char| it.is_ascii_digit()));
    (undated.collect(), end, transcript.usage(), transcript.take_answer())
}

#[test]
fn a_translated_stream_cut_at_any_byte_is_relayed_and_read_alike() {
    for (endpoint, preset, bytes) in translated_streams() {
        let whole @ (_, end, usage, answer) = &translate(endpoint, preset, &bytes, &[]);
        let Answer { text, tool_calls, ending, .. } = answer.clone().unwrap();
        assert_eq!((end, usage.map(|it| (it.input, it.output))), (&Ok(()), Some((36, 700))), "{preset}");
        assert_eq!(
            (&*text, &*tool_calls[0].arguments, ending),
            ("日本語 🙂\n", r#"{"a":1}"#, Ending::CutOff),
            "{preset}"
        );
        let every_byte: Vec<usize> = (1..bytes.len()).collect();
        for cuts in every_byte.chunks(1).chain([&every_byte[..]]) {
            assert_eq!(&translate(endpoint, preset, &bytes, cuts), whole, "{preset} {cuts:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 1024, ..Default::default() })]

    #[test]
    fn a_mangled_translated_stream_ends_the_same_however_it_is_cut(
        (endpoint, preset, bytes) in select(translated_streams().to_vec()).prop_flat_map(|(a, b, bytes)| (Just(a), Just(b), mangled(bytes))),
        cuts: [Index; 5],
    ) {
        let mut cuts = cuts.map(|cut| cut.index(bytes.len()));
        cuts.sort_unstable();
        let (whole, cut) = (translate(endpoint, preset, &bytes, &[]), translate(endpoint, preset, &bytes, &cuts));
        prop_assert_eq!(whole.1.is_ok(), cut.1.is_ok());
        prop_assert!(whole.1.is_err() || (whole.2, whole.3) == (cut.2, cut.3));
    }
}
