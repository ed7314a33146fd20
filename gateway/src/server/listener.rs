//! Accepts connections and deals them to the workers in turn. A connection stays on its worker's thread.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use config::Limits;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::ApiError;
use crate::proxy::Proxy;

const BACKLOG: i32 = 4096;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// An idle connection lasts this many times `client_timeout`: by default longer than a load balancer's 60 seconds,
/// so that the balancer is the one to close it.
const IDLE_FACTOR: f64 = 2.5;
/// A client that acknowledges or reads nothing for this long is gone, and its upstream call is cancelled.
const DEAD_PEER: Duration = Duration::from_secs(120);
/// At shutdown, a request that is already on its way gets this long to arrive.
const LAST_CALL: Duration = Duration::from_millis(200);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub(super) struct Listener(Arc<Shared>);

struct Shared {
    proxy: Proxy,
    limits: Limits,
    tasks: TaskTracker,
    draining: CancellationToken,
    closing: CancellationToken,
}

/// Accepted sockets inherit these options.
pub(super) fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    // Shells start programs with room for about 500 streams. If this is refused, accepting will say so.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    );
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(DEAD_PEER / 2))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(DEAD_PEER))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

impl Listener {
    pub(super) fn start(
        socket: std::net::TcpListener,
        proxy: Proxy,
        workers: Vec<Handle>,
        limits: Limits,
    ) -> io::Result<Self> {
        let (tasks, draining, closing) = Default::default();
        let shared = Arc::new(Shared { proxy, limits, tasks, draining, closing });
        let first = workers.first().cloned().unwrap_or_else(Handle::current);
        let _entered = first.enter();
        shared.tasks.spawn(shared.clone().accept(tokio::net::TcpListener::from_std(socket)?, workers));
        Ok(Self(shared))
    }

    /// Stops accepting, and returns when every open request has been answered.
    pub(super) async fn drain(&self) {
        self.0.proxy.state.start_draining();
        self.0.draining.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    pub(super) async fn close(&self) {
        self.0.closing.cancel();
        self.drain().await;
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: tokio::net::TcpListener, workers: Vec<Handle>) {
        let mut workers = workers.iter().cycle();
        let mut failing = false;
        while let Some(accepted) = self.draining.run_until_cancelled(listener.accept()).await {
            let accepted = accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer)));
            let was_failing = std::mem::replace(&mut failing, accepted.is_err());
            match accepted {
                Ok((stream, peer)) => self.deal(stream, peer.ip(), workers.next()),
                Err(error) => {
                    if !was_failing {
                        tracing::error!(%error, "cannot accept connections; is the limit on open files too low?");
                    }
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
        // The kernel has already accepted these, and would reset them when the listener closes.
        let Ok(listener) = listener.into_std() else { return };
        for (stream, peer) in std::iter::from_fn(|| listener.accept().ok()).take(BACKLOG as usize) {
            if stream.set_nonblocking(true).is_ok() {
                self.deal(stream, peer.ip(), workers.next());
            }
        }
    }

    fn deal(self: &Arc<Self>, mut stream: TcpStream, peer: IpAddr, worker: Option<&Handle>) {
        // One of the tasks is the one that accepts.
        let Some(worker) = worker.filter(|_| self.tasks.len() <= self.limits.max_connections) else {
            self.proxy.jobs.metrics.refused(503);
            let body = ApiError::overloaded("The gateway has as many connections as it allows.").response().into_body();
            let head = "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: application/json";
            let _ =
                stream.write(&[format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), &body].concat());
            return;
        };
        let shared = self.clone();
        let connection = async move {
            shared.proxy.jobs.metrics.connections.inc();
            let _ = shared.open(stream, peer).await;
            shared.proxy.jobs.metrics.connections.dec();
        };
        self.tasks.spawn_on(connection, worker);
    }

    async fn open(&self, stream: TcpStream, peer: IpAddr) -> io::Result<()> {
        let stream = upstream::Tcp(tokio::net::TcpStream::from_std(stream)?);
        match self.proxy.state.tls.load_full() {
            None => self.serve(stream, peer).await,
            Some(tls) => {
                let secured = async {
                    let handshake = timeout(self.limits.client_timeout, TlsAcceptor::from(tls).accept(stream));
                    if let Some(stream) = self.closing.run_until_cancelled(handshake).await {
                        self.serve(stream??, peer).await;
                    }
                    io::Result::Ok(())
                };
                Box::pin(secured).await?;
            }
        }
        Ok(())
    }

    /// Polling the token takes a lock that all workers share. So it is polled once, to be woken by it, and then not
    /// until the gateway is draining.
    async fn told_to_stop(&self) {
        let (mut cancelled, mut is_first) = (pin!(self.draining.cancelled()), true);
        let mut is_worth_it = || std::mem::take(&mut is_first) || self.proxy.state.is_draining();
        poll_fn(|cx| if is_worth_it() { cancelled.as_mut().poll(cx) } else { Poll::Pending }).await;
    }

    /// A connection's errors are its client's: it left, or sent something that is not HTTP.
    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: IpAddr) {
        let service = service_fn(|request| async move { Ok::<_, Infallible>(self.proxy.handle(request, peer).await) });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.limits.client_timeout.mul_f64(IDLE_FACTOR))
                .max_header_size(MAX_HEADER_BYTES)
                .serve_connection(TokioIo::new(stream), service)
        );
        let told_to_stop = tokio::select! {
            biased;
            _ = upstream::hushable(connection.as_mut()) => false,
            () = self.told_to_stop() => true,
        };
        let still_open = told_to_stop && timeout(LAST_CALL, connection.as_mut()).await.is_err();
        if still_open {
            connection.as_mut().graceful_shutdown();
            self.closing.child_token().run_until_cancelled(connection).await;
        }
    }
}
