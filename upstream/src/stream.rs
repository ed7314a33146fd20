//! The rest of a streamed answer, relayed as it arrives. One that breaks ends in an error event, or for audio in a
//! broken connection.

use std::io;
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
    Severed,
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
            (Err(failure), _) if self.tab.reader.is_binary => {
                self.tab.failed(&failure);
                self.state = State::Severed;
            }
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
            State::Over | State::Severed => {}
        }
        Poll::Ready(())
    }
}

impl<M: Meter> Body for Stream<M> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.ready.is_empty() {
            match self.state {
                State::Over => return Poll::Ready(None),
                State::Severed => return Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into()))),
                State::Relaying(_) | State::WindingDown(_) => ready!(self.poll_source(cx)),
            }
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.ready)))))
    }
}
