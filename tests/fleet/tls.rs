//! TLS towards clients.

use std::{fs, io, sync::Arc};

use http_body_util::Full;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use store::testing::Certificates;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::*;

type Connection = SendRequest<Full<bytes::Bytes>>;

async fn connect(node: &Gateway, trusted: &Certificates) -> io::Result<Connection> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(trusted.ca_file()).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(upstream::crypto()).with_safe_default_protocol_versions().unwrap();
    let connector = TlsConnector::from(Arc::new(config.with_root_certificates(roots).with_no_client_auth()));
    let stream = connector.connect("localhost".try_into().unwrap(), TcpStream::connect(node.address).await?).await?;
    let (connection, driver) = handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(driver);
    Ok(connection)
}

async fn assert_chats(connection: &mut Connection) {
    let body = json!({"model": CHEAP, "messages": [{"role": "user", "content": "hello"}]}).to_string();
    let request = http::Request::post(CHAT).header("host", "localhost").body(body.into()).unwrap();
    connection.ready().await.unwrap();
    let response = connection.send_request(request).await.unwrap();
    assert_eq!(response.status(), 200);
    http_body_util::BodyExt::collect(response.into_body()).await.unwrap();
}

#[tokio::test]
async fn a_renewed_certificate_is_served_once_its_key_has_arrived_and_open_connections_go_on() {
    let (old, new) = (Certificates::generate(), Certificates::generate());
    let (certificate, key) = (old.certificate_file(), old.key_file());
    let (_models, node) = plain(&format!("server.tls = {{ cert_file = {certificate:?}, key_file = {key:?} }}")).await;
    let mut open = connect(&node, &old).await.unwrap();
    assert_chats(&mut open).await;
    assert!(connect(&node, &new).await.is_err());

    fs::copy(new.certificate_file(), certificate).unwrap();
    eventually("half a renewal is refused", async || !node.logged("config refused").is_empty()).await;
    assert_chats(&mut connect(&node, &old).await.unwrap()).await;

    fs::copy(new.key_file(), key).unwrap();
    eventually("the new certificate is served", async || connect(&node, &new).await.is_ok()).await;
    assert_chats(&mut connect(&node, &new).await.unwrap()).await;
    assert!(connect(&node, &old).await.is_err());
    assert_chats(&mut open).await;
}
