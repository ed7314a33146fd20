//! The kinds of traffic, and who is compared on each.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use lanekeeper_benches::{
    bodies,
    chat::{self, Prompts},
    client::Pieces,
    gateway::EMBEDDER,
    load::Check,
    tls::{self, Identity},
};
use sim::{Provider, Reply};

use crate::{
    api::Api,
    contender::Proxy::{self, *},
};

pub(crate) const EVENTS_PER_STREAM: usize = 200;
const EVENT_PACE: Duration = Duration::from_millis(5);
const KB: usize = 1024;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) prompts: fn() -> Prompts,
    pub(crate) api: Api,
    pub(crate) is_streamed: bool,
    pub(crate) has_tls: bool,
    /// Requests a second, well within what the slowest proxy that is timed can serve.
    pub(crate) rate: u32,
    pub(crate) proxies: &'static [Proxy],
    /// The most CPU that Lanekeeper may use, as a multiple of nginx's.
    pub(crate) nginx_target: Option<f64>,
    /// The same, of the fastest other gateway's.
    pub(crate) gateway_target: f64,
}

const SMALL: Case = Case {
    name: "1kb",
    prompts: || Prompts::new(KB, false),
    api: Api::Chat,
    is_streamed: false,
    has_tls: false,
    rate: 3000,
    proxies: &[Nginx, Lanekeeper],
    nginx_target: None,
    gateway_target: 1.0,
};

const LARGE: Case =
    Case { rate: 200, proxies: &[Nginx, Lanekeeper, VllmRouter, Smg], nginx_target: Some(1.25), ..SMALL };

pub(crate) static CASES: [Case; 14] = [
    Case {
        proxies: &[Direct, Nginx, Lanekeeper, Redis, Crowded, Mirroring, Hanging, VllmRouter, Smg, Litellm],
        nginx_target: Some(1.15),
        gateway_target: 0.5,
        ..SMALL
    },
    Case {
        name: "128kb",
        prompts: || Prompts::new(128 * KB, false),
        rate: 1000,
        proxies: &[Nginx, Lanekeeper, Mirroring, VllmRouter, Smg, Litellm],
        ..LARGE
    },
    Case {
        name: "1mb",
        prompts: || Prompts::new(KB * KB, false),
        rate: 100,
        proxies: &[Nginx, Lanekeeper, VllmRouter, Smg, Litellm],
        ..LARGE
    },
    Case { name: "short-messages", prompts: || bodies::short_messages(128 * KB), ..LARGE },
    Case { name: "escapes", prompts: || bodies::heavy_escapes(128 * KB), ..LARGE },
    Case { name: "non-latin", prompts: || bodies::non_latin(128 * KB), ..LARGE },
    Case { name: "image", prompts: || bodies::image(KB * KB), rate: 100, ..LARGE },
    Case { name: "tools", prompts: || bodies::tool_schemas(128 * KB), ..LARGE },
    Case {
        name: "stream",
        prompts: || Prompts::new(KB, true),
        is_streamed: true,
        rate: 80,
        nginx_target: Some(1.15),
        ..LARGE
    },
    Case { name: "tls", has_tls: true, ..SMALL },
    Case { name: "responses", prompts: || bodies::responses(KB), api: Api::Responses, ..SMALL },
    Case { name: "responses-to-chat", prompts: || bodies::responses(KB), api: Api::Translated, ..SMALL },
    Case { name: "anthropic", api: Api::Anthropic, ..SMALL },
    Case { name: "embeddings", prompts: || bodies::embeddings(EMBEDDER, KB), api: Api::Embeddings, ..SMALL },
];

impl Case {
    pub(crate) fn connections(&self) -> usize {
        if self.is_streamed { 128 } else { 32 }
    }

    pub(crate) async fn upstream(&self, identity: Option<&Identity>) -> io::Result<Provider> {
        if !self.is_streamed {
            return tls::provider(identity).start_fixed("application/json", vec![self.api.reply()]).await;
        }
        // The role, the finish reason and `[DONE]` are events too.
        let (answer, completion) = (chat::answer() + " ", chat::completion());
        let words = String::from_iter(answer.split_inclusive(' ').cycle().take(EVENTS_PER_STREAM - 3));
        let reply = move |call: &sim::Call| match call.stream {
            true => Reply::text(&words).pace(EVENT_PACE),
            false => Reply::json(completion.clone()),
        };
        tls::provider(identity).start(reply).await
    }

    /// Passes only the whole of the upstream's answer: its exact bytes, unless this proxy rewrites them.
    pub(crate) fn check(&self, proxy: Proxy) -> Check {
        let (reply, is_streamed) = (self.api.reply(), self.is_streamed);
        let mark = if proxy == Litellm { Some("") } else { self.api.mark_of_rewriting().filter(|_| proxy != Nginx) };
        Arc::new(move |response| {
            let (body, text) = (response.body(), || str::from_utf8(response.body()));
            let is_whole = match mark {
                _ if is_streamed => text()?.matches("data:").count() == EVENTS_PER_STREAM,
                Some(mark) => [mark, "packaging away with them"].iter().all(|it| text().is_ok_and(|t| t.contains(it))),
                None => *body == reply,
            };
            ensure!(is_whole, "the answer was changed to {body:?}");
            let Pieces(pieces) = response.extensions().get().copied().context("no count of pieces")?;
            // A few events arrive together whenever the machine stalls.
            ensure!(!is_streamed || pieces > EVENTS_PER_STREAM * 3 / 4, "events were held back: {pieces} pieces");
            Ok(())
        })
    }
}
