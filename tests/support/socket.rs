//! A bare connection, for requests that no HTTP client would send.

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{CHAT, Gateway, Response, in_time};

pub(crate) struct Socket(BufReader<TcpStream>);

impl Socket {
    /// Sends a chat request's first line and `Host`, then exactly `rest`.
    pub(crate) async fn post(gateway: &Gateway, rest: &str) -> Self {
        let mut stream = TcpStream::connect(gateway.address).await.unwrap();
        let request = format!("POST {CHAT} HTTP/1.1\r\nhost: {}\r\n{rest}", gateway.address);
        // The gateway may answer and hang up before it has read everything.
        drop(in_time("the request is sent", stream.write_all(request.as_bytes())).await);
        Self(BufReader::new(stream))
    }

    /// Reads a response that states its length.
    pub(crate) async fn response(mut self) -> Response {
        let status = self.line().await.split(' ').nth(1).expect("no response").parse().unwrap();
        let mut response = Response { status, headers: http::HeaderMap::new(), body: Vec::new() };
        while let Some((name, value)) = self.line().await.split_once(':') {
            response.headers.append(name.parse::<http::HeaderName>().unwrap(), value.trim().parse().unwrap());
        }
        response.body = vec![0; response.header("content-length").unwrap().parse().unwrap()];
        in_time("the body arrives", self.0.read_exact(&mut response.body)).await.unwrap();
        response
    }

    /// Waits until the gateway closes or resets the connection.
    pub(crate) async fn closed(mut self) {
        drop(in_time("the gateway hangs up", self.0.read_to_end(&mut Vec::new())).await);
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        in_time("the gateway answers", self.0.read_line(&mut line)).await.unwrap();
        line
    }
}
