//! Finds the end of a JSON string 64 bytes at a time.
//!
//! Prompts are most of what the gateway reads. jiter stops at every escape, and prose has one every line or so; this
//! checks the usual escapes without stopping. Whatever it doubts is left to jiter, which also words the error.

use wide::u8x16;

const BLOCK: usize = 64;
const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

/// What follows the valid string that `json` starts with. `None` is no verdict.
pub(crate) fn after(json: &[u8]) -> Option<&[u8]> {
    json.get(length(json)?..)
}

fn length(json: &[u8]) -> Option<usize> {
    let (blocks, rest) = json.strip_prefix(b"\"")?.as_chunks::<BLOCK>();
    // Zeros are control characters, so a string that runs into the padding is refused.
    let last = std::iter::once_with(|| {
        let mut padded = [0; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    let mut first_is_escaped = 0;
    for (index, block) in blocks.iter().copied().chain(last).enumerate() {
        let lanes: [u8x16; 4] = std::array::from_fn(|lane| u8x16::from_array(block.as_chunks().0[lane]));
        let is = |lane: u8x16, byte| lane.simd_eq(u8x16::splat(byte));
        let is_control = |lane: u8x16| lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        let backslashes = bits(lanes, |lane| is(lane, b'\\'));
        let stops = bits(lanes, |lane| is(lane, b'"') | is_control(lane));
        if backslashes | stops | first_is_escaped == 0 {
            continue;
        }
        let escaped = escaped(backslashes, &mut first_is_escaped);
        let ends = stops & !escaped;
        let usual = backslashes | bits(lanes, |lane| is(lane, b'n') | is(lane, b't') | is(lane, b'"'));
        let start = 1 + index * BLOCK;
        let mut unusual = escaped & !usual & ends.wrapping_sub(1) & !ends;
        while unusual != 0 {
            is_escape(json.get(start + unusual.trailing_zeros() as usize..)?).then_some(())?;
            unusual &= unusual - 1;
        }
        if ends != 0 {
            let end = start + ends.trailing_zeros() as usize;
            return (json.get(end) == Some(&b'"')).then_some(end + 1);
        }
    }
    None
}

#[inline(always)]
fn bits(lanes: [u8x16; 4], test: impl Fn(u8x16) -> u8x16) -> u64 {
    lanes.into_iter().rev().fold(0, |bits, lane| bits << 16 | u64::from(test(lane).to_bitmask()))
}

/// The bytes that follow an odd number of backslashes, by the carry trick of Langdale and Lemire's simdjson paper:
/// adding a run's first bit to the run clears it, which tells runs that start on odd places from those on even ones.
fn escaped(backslashes: u64, first_is_escaped: &mut u64) -> u64 {
    let backslashes = backslashes & !*first_is_escaped;
    let follows = backslashes << 1 | *first_is_escaped;
    let (even_runs, carried) = (backslashes & !follows & !EVEN_BITS).overflowing_add(backslashes);
    *first_is_escaped = carried.into();
    (EVEN_BITS ^ even_runs << 1) & follows
}

/// Half a surrogate pair is valid here, as in JSON's grammar. What it means is the provider's to say.
fn is_escape(after_backslash: &[u8]) -> bool {
    match after_backslash {
        [b'u', a, b, c, d, ..] => [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit),
        other => matches!(other, [b'r' | b'/' | b'b' | b'f', ..]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::de::IgnoredAny;

    const GOOD: [&str; 11] =
        ["a", "plain words ", "é", r"\n", r"\\", r"\\\\", r#"\""#, r"\r", r"\/", r"\u00e9", r"\ud83d"];
    const RISKY: [&str; 7] = ["\\", "\"", "\n", "\0", r"\x", r"\u12", "\\\t"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 2000, ..Default::default() })]

        #[test]
        fn it_finds_the_same_end_as_serde_json_and_none_where_that_refuses(
            pieces in prop::collection::vec(prop_oneof![60 => prop::sample::select(&GOOD[..]), 1 => prop::sample::select(&RISKY[..])], 0..120),
        ) {
            let json = format!("\"{}\", \"next\\x\n", pieces.concat());
            let mut values = serde_json::Deserializer::from_str(&json).into_iter::<IgnoredAny>();
            let expected = values.next().unwrap().ok().map(|_| values.byte_offset());
            prop_assert_eq!(super::length(json.as_bytes()), expected);
        }
    }
}
