//! The Lua scripts, and the encoding of their arguments.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation, ToRedisArgs};

use super::keys;
use crate::limits::{RESEND_WINDOW, TRIP_BYTES, millis};
use crate::transaction::{Action, Expect, Transaction, Write};

const ALLOW_OOM: &str = " flags=allow-oom";

static COMMIT: LazyLock<Script> = LazyLock::new(|| script("", include_str!("lua/commit.lua")));
/// A full Redis must still take the transactions that make room.
static COMMIT_WITHOUT_GROWTH: LazyLock<Script> = LazyLock::new(|| script(ALLOW_OOM, include_str!("lua/commit.lua")));
pub(super) static LEASE: LazyLock<Script> = LazyLock::new(|| script(ALLOW_OOM, include_str!("lua/lease.lua")));
pub(super) static HEARTBEAT: LazyLock<Script> = LazyLock::new(|| script(ALLOW_OOM, include_str!("lua/heartbeat.lua")));
pub(super) static READ: LazyLock<Script> = LazyLock::new(|| script(" flags=no-writes", include_str!("lua/read.lua")));
pub(super) static PERMISSIONS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/permissions.lua")));

fn script(flags: &str, body: &str) -> Script {
    let layout = include_str!("lua/layout.lua").replace("$TRIP_BYTES", &TRIP_BYTES.to_string());
    Script::new(&format!("#!lua{flags}\n{layout}{body}"))
}

pub(super) fn for_org(script: &'static Script, org: &str) -> ScriptInvocation<'static> {
    let mut call = script.key(keys::org_prefix(org));
    call.key(keys::DUE);
    call
}

pub(super) fn commit(transaction: &Transaction, channel: &str) -> ScriptInvocation<'static> {
    let grows = transaction.writes.iter().any(|write| {
        matches!(
            write.action,
            Action::Put { .. }
                | Action::Append { .. }
                | Action::Add { .. }
                | Action::Raise { .. }
                | Action::Enqueue { .. }
        )
    });
    let mut call = for_org(if grows { &COMMIT } else { &COMMIT_WITHOUT_GROWTH }, &transaction.org);
    let ticket = transaction.ticket();
    call.arg((&*ticket.process, ticket.slot, ticket.number, ticket.next_send(), millis(RESEND_WINDOW)));
    for Write { name, action } in transaction.writes.iter() {
        let (verb, id, expected, args): (_, &str, _, _) = match action {
            Action::Put { id, value, expect, ttl } => ("put", id, expectation(*expect), list((&value[..], ttl))),
            Action::Delete { id, expect } => ("delete", id, expectation(*expect), Vec::new()),
            Action::Append { entries, expect_epoch, new_epoch, new_first } => {
                let mut args = list((new_epoch, new_first));
                args.extend(entries.iter().map(|entry| entry.to_vec()));
                ("append", "", expect_epoch.map(|epoch| epoch.to_string()), args)
            }
            Action::Trim { through } => ("trim", "", None, list(through)),
            Action::ExpireLog { ttl } => ("expire_log", "", None, list(ttl)),
            Action::Add { field, delta } => ("add", field, None, list(digits(*delta))),
            Action::Raise { field, floor } => ("raise", field, None, list(digits(*floor))),
            Action::ExpireCounters { ttl } => ("expire_counters", "", None, list(ttl)),
            Action::Enqueue { id, payload, delay, attempts } => {
                ("enqueue", id, None, list((&payload[..], delay, attempts)))
            }
            Action::Renew { id, token, duration } => ("renew", id, Some(token.to_string()), list(duration)),
            Action::Release { id, token, delay } => ("release", id, Some(token.to_string()), list(delay)),
            Action::Finish { id, token } => ("finish", id, Some(token.to_string()), Vec::new()),
            Action::Notify => {
                ("notify", "", None, list((channel, serde_json::json!([&*transaction.org, name]).to_string())))
            }
        };
        call.arg((verb, name, id, expected.unwrap_or_default(), args.len(), args));
    }
    call
}

fn list(args: impl ToRedisArgs) -> Vec<Vec<u8>> {
    args.to_redis_args()
}

fn expectation(expect: Expect) -> Option<String> {
    match expect {
        Expect::Any => None,
        Expect::Absent => Some("absent".into()),
        Expect::Version(version) => Some(version.to_string()),
    }
}

const BASE: i128 = 10i128.pow(13);

/// Three digits small enough for Lua to add exactly. Only the high one is signed.
fn digits(value: i128) -> (i64, i64, i64) {
    let upper = value.div_euclid(BASE);
    (upper.div_euclid(BASE) as i64, upper.rem_euclid(BASE) as i64, value.rem_euclid(BASE) as i64)
}

pub(super) fn counter(stored: &str) -> Option<i128> {
    stored
        .split(' ')
        .try_fold(0i128, |value, digit| Some(value.saturating_mul(BASE).saturating_add(digit.parse().ok()?)))
}
