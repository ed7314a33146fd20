//! A connection that is driven by whoever is using it, not by a task of its own.
//!
//! That saves two task switches for every chunk, and dropping an [`Exchange`] closes the socket at once, which is
//! how a provider learns that the client has left.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::Request;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use tokio::task::unconstrained;
use wire::Spliced;

use super::socket::Socket;
use super::{NetError, hushed, pool};

pub(super) struct Connection {
    pub(super) origin: u64,
    sender: http1::SendRequest<RequestBody>,
    /// `None` once the socket has closed.
    driver: Option<http1::Connection<TokioIo<Socket>, RequestBody>>,
}

/// The body of a response. The connection returns to the pool when the body has been read to its end.
pub(crate) struct Exchange {
    connection: Option<Box<Connection>>,
    body: Incoming,
}

/// For polling what only the driver can complete: it is polled again after every turn of the driver anyway.
fn unwoken() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

impl Connection {
    pub(super) async fn handshake(origin: u64, socket: Socket) -> hyper::Result<Box<Self>> {
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
        Ok(Box::new(Self { origin, sender, driver: Some(driver) }))
    }

    pub(super) async fn send(
        mut self: Box<Self>,
        request: Request<RequestBody>,
    ) -> hyper::Result<(http::response::Parts, Exchange)> {
        // The wake-up would go to the task that last used this connection.
        let (response, _) = hushed(|| self.sender.send_request(request));
        // Out of tokio's cooperative budget it would ask to be polled again, through a waker that does nothing.
        let mut response = pin!(unconstrained(response));
        let response = poll_fn(|cx| {
            self.drive(cx);
            response.as_mut().poll(&mut unwoken())
        });
        let (head, body) = response.await?.into_parts();
        Ok((head, Exchange { connection: Some(self), body }))
    }

    /// A close that came while it was idle is noticed before anything is written, and the request is then sent anew.
    pub(super) fn takes_requests(&mut self) -> bool {
        self.sender.is_ready() || self.is_reusable()
    }

    /// Notices a close that came while the connection was idle.
    pub(super) fn is_reusable(&mut self) -> bool {
        // Out of the cooperative budget, a closed socket would look like a quiet one.
        let look = poll_fn(|cx| {
            self.drive(cx);
            Poll::Ready(())
        });
        let _ = pin!(unconstrained(look)).poll(&mut unwoken());
        self.driver.is_some() && self.sender.is_ready()
    }

    fn drive(&mut self, cx: &mut Context<'_>) {
        // An error also reaches the response or its body, which is where it is reported.
        if self.driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(cx).is_ready()) {
            self.driver = None;
        }
    }
}

impl Exchange {
    pub(crate) fn length(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, NetError>> {
        loop {
            let Some(connection) = &mut self.connection else { return Poll::Ready(Ok(None)) };
            let is_over = self.body.is_end_stream();
            // The driver needs no wake-up when a chunk is taken: it gets its turn as soon as another is wanted.
            let mut take = || hushed(|| Pin::new(&mut self.body).poll_frame(&mut unwoken())).0;
            let mut frame = if is_over { Poll::Ready(None) } else { take() };
            if frame.is_pending() {
                connection.drive(cx);
                frame = take();
            }
            match std::task::ready!(frame).transpose()?.map(Frame::into_data) {
                Some(Ok(chunk)) => return Poll::Ready(Ok(Some(chunk))),
                Some(Err(_trailers)) => {}
                None => self.connection.take().into_iter().for_each(pool::put),
            }
        }
    }
}

pub(crate) enum RequestBody {
    Whole(Spliced),
    /// With their length, if it is known. If they stop short of that, the request fails.
    Streamed(mpsc::Receiver<Bytes>, Option<u64>),
    /// What was read of a body, and then the rest as it arrives.
    Continued(Spliced, mpsc::Receiver<Bytes>),
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = match self.get_mut() {
            Self::Whole(body) => body.next_piece(),
            Self::Continued(start, _) if start.remaining() > 0 => start.next_piece(),
            Self::Streamed(chunks, _) | Self::Continued(_, chunks) => std::task::ready!(chunks.poll_recv(cx)),
        };
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(body) => SizeHint::with_exact(body.remaining() as u64),
            Self::Streamed(_, length) => length.map(SizeHint::with_exact).unwrap_or_default(),
            Self::Continued(..) => SizeHint::default(),
        }
    }
}
