//! Steps over turns that are only a role and a text, spelt as the SDKs spell them.
//!
//! A long conversation is mostly these, and visiting their members one by one costs more than relaying them.

use crate::long_string;

/// What follows the run of such turns that `json` starts with, and whether any was the user's.
pub(super) fn after(json: &[u8]) -> Option<(&[u8], bool)> {
    let (mut rest, mut has_users) = turn(json)?;
    while let Some((next, is_users)) = token(rest, b",").and_then(turn) {
        (rest, has_users) = (next, has_users | is_users);
    }
    Some((rest, has_users))
}

#[inline]
fn turn(json: &[u8]) -> Option<(&[u8], bool)> {
    let members = token(json, b"{")?;
    let (rest, is_users) = match role(members) {
        Some((rest, is_users)) => (content(token(rest, b",")?)?, is_users),
        None => role(token(content(members)?, b",")?)?,
    };
    Some((rest.strip_prefix(b"}")?, is_users))
}

#[inline]
fn role(json: &[u8]) -> Option<(&[u8], bool)> {
    let value = token(json, br#""role":"#)?;
    let users = token(value, br#""user""#).map(|rest| (rest, true));
    users.or_else(|| Some((token(value, br#""assistant""#)?, false)))
}

#[inline]
fn content(json: &[u8]) -> Option<&[u8]> {
    long_string::after(token(json, br#""content":"#)?)
}

/// Python's `json.dumps` puts a space after each comma and colon.
#[inline]
fn token<'a, const N: usize>(json: &'a [u8], token: &[u8; N]) -> Option<&'a [u8]> {
    let (_, rest) = json.split_first_chunk().filter(|(first, _)| *first == token)?;
    Some(rest.strip_prefix(b" ").unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::{Endpoint, Request};

    const TURNS: [&str; 10] = [
        r#"{"role":"user","content":"a \" }"}"#,
        r#"{"content": "b", "role": "user"}"#,
        r#"{"content":"","role":"assistant"}"#,
        r#"{"role":"system","content":"c"}"#,
        r#"{"role":"user","content":"d","name":"n"}"#,
        r#"{"role":"assistant","reasoning_content":"r","tool_calls":[{}]}"#,
        r#"{"role":"user","content":[{"image_url":{}}]}"#,
        r#"{"role":"user","content":"e",}"#,
        r#"{"role":"user""content":"f"}"#,
        "",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 2000, ..Default::default() })]

        #[test]
        fn a_request_reads_the_same_as_when_a_tab_keeps_its_turns_from_the_shortcut(
            turns in prop::collection::vec(prop::sample::select(&TURNS[..]), 0..5),
        ) {
            let read = |turns: String| {
                let request = Request::parse(Endpoint::Chat, format!(r#"{{"messages":[{turns}]}}"#).into()).ok()?;
                Some((request.instructions(), request.loop_state(), request.messages.history.shape, request.messages.attachments))
            };
            prop_assert_eq!(read(turns.join(",")), read(turns.join(",").replace('{', "{\t")));
        }
    }
}
