//! Providers that stall, reset, rate-limit and send rubbish, and count the answers that they give whole.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use lanekeeper_benches::chat;
use serde_json::json;
use sim::{Break, Call, Provider, Reply};

use crate::clients::{LEAVING, SLOW};

const PACE: Duration = Duration::from_millis(2);

#[derive(Clone, Default)]
pub(crate) struct Weather {
    is_foul: Arc<AtomicBool>,
    whole_answers: Arc<AtomicU64>,
}

impl Weather {
    pub(crate) async fn provider(&self) -> io::Result<Provider> {
        let weather = self.clone();
        Provider::start(move |call| weather.reply(call)).await
    }

    pub(crate) fn turn_foul(&self) {
        self.is_foul.store(true, Relaxed);
    }

    pub(crate) fn whole_answers(&self) -> u64 {
        self.whole_answers.load(Relaxed)
    }

    fn reply(&self, call: &Call) -> Reply {
        let answer = || Reply::text(chat::answer());
        // Before a stream's first word or after it, and always before the end.
        let sent = fastrand::usize(..if call.stream { 8 } else { 2 });
        // An answer that races with its client's leaving would be neither whole nor not.
        if call.prompt().contains(LEAVING) {
            return if fastrand::bool() { Reply::hang() } else { answer().break_after(sent, Break::Hang) };
        }
        match fastrand::u32(..400) + if self.is_foul.load(Relaxed) { 0 } else { 400 } {
            0 => Reply::hang(),
            1 => answer().break_after(sent, Break::Hang),
            2..5 => answer().break_after(sent, Break::Reset),
            5..8 => answer().break_after(sent, Break::Close),
            8..10 => answer().break_after(sent, Break::End),
            10 => Reply::error(429, "rate_limit_exceeded", "Slow down").header("retry-after-ms", "50"),
            11..14 => Reply::error(500, "server_error", "Sorry"),
            14..16 => Reply::raw("text/html", ["<h1>Bad gateway</h1>"]),
            16..18 => Reply::json(Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3000))),
            18..20 => Reply::events(["data: {\"choices\": [{\"del", "\0\n\n"]),
            _ => {
                self.whole_answers.fetch_add(1, Relaxed);
                let details = json!({"cached_tokens": 1});
                let usage = json!({"prompt_tokens": 260, "completion_tokens": 140, "prompt_tokens_details": details});
                if call.stream && call.prompt().contains(SLOW) {
                    // More than the sockets hold, so that a slow reader holds the provider back.
                    return Reply::text(format!("{} ", "x".repeat(20_000)).repeat(400)).usage(usage);
                }
                answer().usage(usage).pace(if call.stream { PACE } else { Duration::ZERO })
            }
        }
    }
}
