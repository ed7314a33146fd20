//! The harness. Most tests start from [`plain`], [`routed`] or [`admitted`], each of which takes TOML to lay over
//! its configuration.

mod batches;
mod client;
mod config;
mod gateway;
mod models;
mod proxy;
mod receiver;
mod reports;
mod response;
mod s3;
mod socket;
mod sweeps;
mod tls;
mod wait;

pub(crate) use rust_decimal::Decimal;
pub(crate) use rustix::process::Signal;
pub(crate) use serde_json::{Value, json};
pub(crate) use sim::{Break, Call, Reply};

pub(crate) use self::{
    batches::{form, id, line, lines},
    client::{CHAT, Request},
    config::{BEST, CHEAP, Config, MIDDLE, PROVIDER_KEY},
    gateway::Gateway,
    models::{Models, right, right_answer, wrong},
    proxy::ConnectProxy,
    receiver::{Received, Receiver},
    reports::{count, money, usd},
    response::Response,
    s3::S3,
    socket::Socket,
    sweeps::{lane, row_of, rows},
    tls::Authority,
    wait::{Latch, eventually, in_time},
};

/// Three lanes and an eval, but no route.
pub(crate) async fn plain(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let gateway = Config::new(&models).with(overlay).start().await;
    (models, gateway)
}

/// The route `app`, on which nothing has been measured yet.
pub(crate) async fn routed(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let gateway = Config::new(&models).routed().with(overlay).start().await;
    (models, gateway)
}

/// The route `app` with `cheap` and `middle` admitted and mirroring off, so that every call is a client's.
pub(crate) async fn admitted(overlay: &str) -> (Models, Gateway) {
    // Only lanes cheaper than the serving one audition, so the dearer one goes first.
    let (models, mut gateway) = routed(r#"routes.app.lanes = ["sim:middle"]"#).await;
    gateway.admit(MIDDLE).await;
    gateway.reload(r#"routes.app.lanes = ["sim:middle", "sim:cheap"]"#).await;
    gateway.admit(CHEAP).await;
    gateway.stop(Signal::TERM).await;
    gateway.edit("routes.app.shadow_rate = 0.0");
    gateway.edit(overlay);
    gateway.start_again().await;
    models.forget_calls();
    (models, gateway)
}
