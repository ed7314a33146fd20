//! Finds the end of a JSON string 64 bytes at a time.
//!
//! Prompts are most of what the gateway reads. jiter stops at every escape, and prose has one every line or so; this
//! checks the usual escapes without stopping. Whatever it doubts is left to jiter, which also words the error.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const BLOCK: usize = 64;
const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

/// What follows the valid string that `json` starts with. `None` is no verdict.
pub(crate) fn after(json: &[u8]) -> Option<&[u8]> {
    json.get(dispatch!(Level::new(), simd => length(simd, json))?..)
}

/// Inlined, so that it is compiled once for each width of vector that a processor may have.
#[inline(always)]
fn length<S: Simd>(simd: S, json: &[u8]) -> Option<usize> {
    let (blocks, rest) = json.strip_prefix(b"\"")?.as_chunks::<BLOCK>();
    let mut first_is_escaped = 0;
    for index in 0..=blocks.len() {
        let block = match blocks.get(index) {
            Some(block) => u8x64::from_slice(simd, block),
            None => {
                // Zeros are control characters, so a string that runs into the padding is refused.
                let mut padded = [0; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                u8x64::from_slice(simd, &padded)
            }
        };
        let (quotes, backslashes) = (block.simd_eq(b'"').to_bitmask(), block.simd_eq(b'\\').to_bitmask());
        let stops = quotes | block.simd_le(0x1f).to_bitmask();
        if backslashes | stops | first_is_escaped == 0 {
            continue;
        }
        let escaped = escaped(backslashes, &mut first_is_escaped);
        let ends = stops & !escaped;
        let usual = backslashes | quotes | (block.simd_eq(b'n') | block.simd_eq(b't')).to_bitmask();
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
            prop_assert_eq!(super::after(json.as_bytes()).map(|rest| json.len() - rest.len()), expected);
        }
    }
}
