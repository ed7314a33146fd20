//! Each target feeds any bytes to some parsers, and panics if one panics or breaks a promise.
//!
//! `seeds/TARGET.txt` has one input on each line, with `¶` for a line break and `§` between parts. An input that has
//! found a fault is added there, which makes it a test.

mod files;
mod traffic;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("request", traffic::request),
    ("reply", traffic::reply),
    ("batch", traffic::batch),
    ("dataset", files::dataset),
    ("grading", files::grading),
    ("config", files::config),
    ("words", files::words),
];

fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|byte| *byte == 0x1e)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_seed_and_finding_passes() {
        for (name, target) in super::TARGETS {
            let seeds = std::fs::read_to_string(format!("{}/seeds/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap();
            assert!(!seeds.is_empty(), "{name}");
            seeds.lines().for_each(|seed| target(seed.replace('¶', "\n").replace('§', "\x1e").as_bytes()));
        }
    }
}
