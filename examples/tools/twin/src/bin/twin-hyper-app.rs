//! `twin-hyper-full` with TLS (`TLS_CERT` and `TLS_KEY`), a WebSocket echo at `/ws`, and as many
//! threads as `THREADS` says. It is a binary of its own so that the other pays for none of these.

use std::env;
use std::io;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future};
use http_body_util::Either;
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_tungstenite::HyperWebsocket;
use hyper_tungstenite::tungstenite::protocol::WebSocketConfig;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use twin::Shutdown;
use twin::full::{App, Response, with_write_timeout};
use twin::hyper_server::{BoxError, accept_until_stopped};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// As in lastcall.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// What tungstenite advises for many connections. Its default is 128 KiB for each.
const READ_BUFFER_BYTES: usize = 4096;

fn main() -> io::Result<ExitCode> {
    let runtime = match twin::setting("THREADS", 1u8)? {
        0 | 1 => Builder::new_current_thread().enable_all().build()?,
        threads => {
            Builder::new_multi_thread().worker_threads(threads.into()).enable_all().build()?
        }
    };
    let tls = tls_from_env()
        .map_err(|why| io::Error::other(format!("TLS_CERT and TLS_KEY cannot be used: {why}")))?;
    runtime.block_on(async {
        let (shutdown, app) = (Shutdown::from_env()?, App::from_env()?);
        shutdown.supervise(run(twin::listen()?, app, tls)).await
    })
}

/// rustls's defaults, as lastcall uses them, and so the same session resumption.
fn tls_from_env() -> Result<Option<TlsAcceptor>, BoxError> {
    let Some(cert) = env::var_os("TLS_CERT") else { return Ok(None) };
    let chain = CertificateDer::pem_file_iter(&cert)?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(env::var_os("TLS_KEY").unwrap_or(cert))?;
    #[allow(deprecated, reason = "lastcall uses ring, and both sides must run the same ciphers")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}

async fn run(listener: TcpListener, app: &'static App, tls: Option<TlsAcceptor>) -> io::Result<()> {
    // `GracefulShutdown` does not take an HTTP/1 connection that can be upgraded. It is this inside.
    let closing = watch::Sender::new(());
    let serve = |stream| {
        let (stream, closing) = (with_write_timeout(stream), closing.subscribe());
        match &tls {
            None => tokio::spawn(serve_http(stream, app, closing)),
            Some(tls) => {
                let handshake = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream));
                tokio::spawn(async move { serve_http(handshake.await??, app, closing).await })
            }
        };
    };
    accept_until_stopped(&listener, serve).await;
    drop(listener);
    app.end_streams();
    closing.send_replace(());
    closing.closed().await;
    Ok(())
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    app: &'static App,
    mut closing: watch::Receiver<()>,
) -> Result<(), BoxError> {
    let service = service_fn(|req| respond(app, req));
    let mut connection =
        pin!(app.http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        biased;
        ended = connection.as_mut() => return Ok(ended?),
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}

async fn respond(app: &App, mut req: Request<Incoming>) -> Result<Response, BoxError> {
    if req.uri().path() != "/ws" || !hyper_tungstenite::is_upgrade_request(&req) {
        return Ok(app.respond(req).await?);
    }
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES));
    let (response, socket) = hyper_tungstenite::upgrade(&mut req, Some(config))?;
    tokio::spawn(echo(socket));
    Ok(response.map(|body| Either::Left(Either::Left(body))))
}

/// `forward` flushes only when no more input is ready, so a burst is echoed with one write.
async fn echo(socket: HyperWebsocket) -> Result<(), BoxError> {
    let (output, input) = socket.await?.split();
    let messages = input.try_filter(|it| future::ready(it.is_text() || it.is_binary()));
    Ok(messages.forward(output).await?)
}
