//! Key names. `lua/layout.lua` describes what each holds.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The format version, and a mark that is new whenever Redis has been emptied.
pub(super) const META: &str = "lanekeeper:meta";
/// Organizations by their earliest deadline.
pub(super) const DUE: &str = "lanekeeper:due";
pub(super) const OF_ANY_ORG: &str = "lanekeeper:{*";
pub(super) const LOGS: &str = "logs";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What all of an organization's keys start with. Escaping keeps a name from closing the braces.
pub(super) fn org_prefix(org: &str) -> String {
    format!("lanekeeper:{{{}}}:", utf8_percent_encode(org, ESCAPED))
}

/// The organization of a key, and what follows its prefix.
pub(super) fn split(key: &str) -> Option<(String, &str)> {
    let (org, rest) = key.strip_prefix("lanekeeper:{")?.split_once("}:")?;
    Some((percent_decode_str(org).decode_utf8().ok()?.into_owned(), rest))
}

/// Channels are shared by all the databases of a server.
pub(super) fn channel(db: u16) -> String {
    format!("lanekeeper:notices:{db}")
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_key_gives_back_its_organization(org in "[a{}:%é*\\x00]{0,8}", rest in "[a{}:%]{0,8}") {
            let key = org_prefix(&org) + &rest;
            assert_eq!(split(&key), Some((org, rest.as_str())));
        }
    }
}
