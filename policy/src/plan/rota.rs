//! Whose turn it is to get a copy of a mirrored request.

use super::Plan;

const STANDBY_EVERY: u64 = 4;
const SELF_CHECK_EVERY: u64 = 8;

/// Who answers a mirrored request, besides the lane that served it and the reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Turn {
    /// A position among the plan's candidates.
    Lane(usize),
    /// The reference answers again, to measure how far it agrees with itself.
    Reference,
    Nobody,
}

/// Each choice shuffles by its own sequence, so that none can fall in step with another.
#[derive(Clone, Copy)]
enum Choice {
    Standby,
    SelfCheck,
    Lane,
    Skip,
}

impl Plan {
    /// The turn for the route's `n`-th mirrored request.
    ///
    /// `wants_self_check` is [`SelfAgreement::wants_more`](crate::SelfAgreement::wants_more), which bounds the
    /// reference's turns.
    pub fn turn(&self, mut n: u64, wants_self_check: bool) -> Turn {
        if !self.standbys.is_empty() {
            match reserve(n, STANDBY_EVERY, Choice::Standby) {
                Slot::Reserved(round) => {
                    return Turn::Lane(self.standbys[seat(round, self.standbys.len() as u64, Choice::Lane) as usize]);
                }
                Slot::Free(rest) => n = rest,
            }
        }
        if self.challengers.is_empty() {
            return Turn::Nobody;
        }
        if wants_self_check && self.reference_serves {
            match reserve(n, SELF_CHECK_EVERY, Choice::SelfCheck) {
                Slot::Reserved(_) => return Turn::Reference,
                Slot::Free(rest) => n = rest,
            }
        }
        let seats = self.challengers.len() as u64;
        let challenger = seat(n, seats, Choice::Lane) as usize;
        let skip_level = self.skip_levels.get(challenger).copied().unwrap_or_default();
        match seat(n / seats, 1 << skip_level, Choice::Skip) {
            0 => Turn::Lane(self.challengers[challenger]),
            _ => Turn::Nobody,
        }
    }
}

/// A turn, renumbered among those of its kind.
enum Slot {
    Reserved(u64),
    Free(u64),
}

/// Sets aside one turn in each round of `every`.
fn reserve(n: u64, every: u64, choice: Choice) -> Slot {
    match seat(n, every, choice) {
        0 => Slot::Reserved(n / every),
        seat => Slot::Free(n / every * (every - 1) + seat - 1),
    }
}

/// Every seat comes up once in each round of `seats` turns, but each round starts at an arbitrary one.
/// A fixed order would show each lane its own part of periodic traffic.
fn seat(n: u64, seats: u64, choice: Choice) -> u64 {
    let start = scramble((n / seats) << 2 | choice as u64) % seats;
    (start + n % seats) % seats
}

/// The SplitMix64 finalizer. No two numbers give the same result.
pub fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
