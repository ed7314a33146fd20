//! Sending a reply as scripted.

use std::{time::Duration, vec};

use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http::{Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;

use crate::{
    Break, Call, Reply,
    provider::OpenCall,
    reply::{Content, EVENT_STREAM, Interruption, JSON},
};

pub(crate) type Body = UnsyncBoxBody<Bytes, Severed>;

/// Failing the body is how hyper is made to drop a connection.
#[derive(Debug, thiserror::Error)]
#[error("the reply was scripted to break")]
pub(crate) struct Severed {
    pub(crate) reset: bool,
}

pub(crate) async fn deliver(reply: Reply, call: &Call, open: OpenCall) -> http::Result<Response<Body>> {
    if let Some(ready) = reply.held_until {
        ready.await;
    }
    let (content_type, pieces) = match reply.content {
        Content::Raw { content_type, pieces } => (content_type, pieces),
        Content::Answer(answer) if call.stream => (EVENT_STREAM, answer.events(call)),
        Content::Answer(answer) if reply.interruption.is_some() => (JSON, halves(answer.completion(call))),
        Content::Answer(answer) => (JSON, vec![answer.completion(call)]),
    };
    let mut response = Response::builder().status(reply.status).header(CONTENT_TYPE, content_type);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(body(&pieces, reply.pace, reply.interruption, open))
}

pub(crate) fn body(
    pieces: &[Bytes],
    pace: Duration,
    interruption: Option<(usize, Interruption)>,
    open: OpenCall,
) -> Body {
    if let ([only], true, None) = (pieces, pace.is_zero(), &interruption) {
        open.complete();
        return whole(only.clone());
    }
    let script = Script { pieces: Vec::from(pieces).into_iter(), sent: 0, pace, interruption, open };
    StreamBody::new(stream::try_unfold(script, Script::next).map_ok(Frame::data)).boxed_unsync()
}

pub(crate) fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

fn halves(mut bytes: Bytes) -> Vec<Bytes> {
    vec![bytes.split_to(bytes.len() / 2), bytes]
}

struct Script {
    pieces: vec::IntoIter<Bytes>,
    sent: usize,
    pace: Duration,
    interruption: Option<(usize, Interruption)>,
    open: OpenCall,
}

impl Script {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, Severed> {
        // hyper flushes when the body is pending, so this puts each piece on the wire by itself.
        tokio::task::yield_now().await;
        match self.interruption.take_if(|(after, _)| *after == self.sent) {
            None => {}
            Some((_, Interruption::Pause(ready))) => ready.await,
            Some((_, Interruption::Break(Break::Hang))) => std::future::pending().await,
            Some((_, Interruption::Break(how))) => {
                self.open.complete();
                return if how == Break::End { Ok(None) } else { Err(Severed { reset: how == Break::Reset }) };
            }
        }
        let Some(piece) = self.pieces.next() else {
            self.open.complete();
            return Ok(None);
        };
        if !self.pace.is_zero() {
            tokio::time::sleep(self.pace).await;
        }
        self.sent += 1;
        Ok(Some((piece, self)))
    }
}
