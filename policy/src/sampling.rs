//! Which requests are mirrored, and which may leave the fallback.
//!
//! Both follow the fractional part of `k` times an irrational number, in 64-bit fixed point. That is evenly spread,
//! cannot lock onto periodic traffic as a fixed stride does, and a higher rate picks a superset.

/// The fractional part of the golden ratio.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
/// The fractional part of √2. It has no rational relation to `GOLDEN`, so the two choices are independent.
const ROOT_TWO: u64 = 0x6A09_E667_F3BC_C909;

/// A share from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Rate(f64);

impl Rate {
    pub const ZERO: Self = Self(0.0);
    pub const ONE: Self = Self(1.0);

    pub const fn new(share: f64) -> Option<Self> {
        if share >= 0.0 && share <= 1.0 { Some(Self(share.abs())) } else { None }
    }

    pub const fn get(self) -> f64 {
        self.0
    }

    /// This share of `rows`, to the nearest row.
    pub fn of(self, rows: u32) -> u32 {
        (f64::from(rows) * self.0).round() as u32
    }

    /// Whether a fixed-point fraction falls within this share. Its top 53 bits convert exactly.
    fn covers(self, fraction: u64) -> bool {
        ((fraction >> 11) as f64) < self.0 * (1u64 << 53) as f64
    }
}

/// Whether request `k` of a route is mirrored.
pub fn sampled(k: u64, rate: Rate) -> bool {
    rate.covers(k.wrapping_mul(GOLDEN))
}

/// Whether request `k` of a route is within `max_share`.
pub fn within_share(k: u64, share: Rate) -> bool {
    share.covers(k.wrapping_mul(ROOT_TWO))
}

/// Exactly `count` of `rows` rows (or all of them), in rising order: one from each equal stretch, at a golden-ratio
/// position within it.
pub fn sample_rows(rows: u32, count: u32) -> impl Iterator<Item = u32> {
    let (rows, count) = (u64::from(rows), u64::from(count.min(rows)));
    (0..count).map(move |stretch| {
        let (start, end) = (stretch * rows / count, (stretch + 1) * rows / count);
        (start + ((((stretch + 1).wrapping_mul(GOLDEN) >> 32) * (end - start)) >> 32)) as u32
    })
}
