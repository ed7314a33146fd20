//! The rest of a streamed answer, relayed as it arrives. A stream that breaks ends in an error event.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame};

use crate::attempt::Source;
use crate::meter::Tab;
use crate::{Failure, Lane, Meter};

const WIND_DOWN: Duration = Duration::from_millis(250);

pub struct Stream<M: Meter> {
    lane: Arc<Lane>,
    tab: Tab<M>,
    /// Read, and not yet given to the client.
    ready: Bytes,
    state: State,
}

enum State {
    Relaying(Source),
    WindingDown(Source),
    Over,
}

impl<M: Meter> Stream<M> {
    pub(crate) fn new(lane: Arc<Lane>, tab: Tab<M>, held: Bytes, ended: bool, source: Source) -> Box<Self> {
        let mut stream = Box::new(Self { lane, tab, ready: held, state: State::Relaying(source) });
        if ended {
            stream.end(Ok(()));
        }
        stream
    }

    fn end(&mut self, how: Result<(), Box<Failure>>) {
        match (how, std::mem::replace(&mut self.state, State::Over)) {
            (Ok(()), State::Relaying(mut source)) => {
                self.tab.answered();
                source.wind_down(WIND_DOWN);
                self.state = State::WindingDown(source);
            }
            (Ok(()), _) => {}
            (Err(failure), _) => {
                self.tab.failed(&failure);
                self.ready = [std::mem::take(&mut self.ready), self.tab.reader.fail(&failure.body)].concat().into();
            }
        }
    }

    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.state {
            State::Relaying(source) => match ready!(source.poll_chunk(cx)) {
                Ok(chunk) => {
                    let end;
                    (self.ready, end) = self.tab.reader.read(chunk);
                    source.begun = self.tab.reader.transcript.has_content();
                    if let Some(end) = end {
                        self.end(end.map_err(|defect| Failure::from_defect(&self.lane, defect)));
                    }
                }
                Err(error) => self.end(Err(Failure::from_net(&self.lane, &error))),
            },
            // Anything but the end of the message means that the connection is not worth keeping.
            State::WindingDown(source) => {
                let _ = ready!(source.poll_chunk(cx));
                self.state = State::Over;
            }
            State::Over => {}
        }
        Poll::Ready(())
    }
}

impl<M: Meter> Body for Stream<M> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while self.ready.is_empty() {
            if matches!(self.state, State::Over) {
                return Poll::Ready(None);
            }
            ready!(self.poll_source(cx));
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.ready)))))
    }
}
