//! An HTTP proxy that tunnels to one address and no other.

use std::{io, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

type Heads = Arc<Mutex<Vec<String>>>;

pub(crate) struct ConnectProxy {
    pub(crate) address: SocketAddr,
    heads: Heads,
    _accepting: JoinSet<()>,
}

impl ConnectProxy {
    pub(crate) async fn start(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let heads = Heads::default();
        let seen = Arc::clone(&heads);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut tunnels = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                tunnels.spawn(tunnel(client, target, Arc::clone(&seen)));
            }
        });
        Self { address, heads, _accepting: accepting }
    }

    /// The request line and headers of everything that the proxy was asked.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.heads.lock().clone()
    }
}

async fn tunnel(client: TcpStream, target: SocketAddr, heads: Heads) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let allowed = head.starts_with(&format!("CONNECT {target} "));
    heads.lock().push(head);
    if !allowed {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").await;
    }
    let mut upstream = TcpStream::connect(target).await?;
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
}
