//! What a handler can ask about its connection's TLS.

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

use super::Session;

impl Session {
    /// The client's own certificate, which the configuration's verifier has accepted.
    pub fn client_certificate(&self) -> Option<&CertificateDer<'static>> {
        self.client_certificate.as_ref()
    }

    /// Whether the client's certificate has `name`, a host name or an IP address, among its subject
    /// alternative names.
    ///
    /// ```
    /// use lastcall::tls::Session;
    /// use lastcall::{HttpError, Router};
    ///
    /// let routes = Router::new().post("/reboot", |_, req, res| {
    ///     let session = req.connection().get::<Session>();
    ///     if !session.is_some_and(|it| it.client_is_named("console.example.com")) {
    ///         return Err(HttpError::new(403, "only the console may do that"));
    ///     }
    ///     res.text("rebooting\n");
    ///     Ok(())
    /// });
    /// ```
    pub fn client_is_named(&self, name: &str) -> bool {
        let parsed = self.client_certificate().and_then(|it| ParsedCertificate::try_from(it).ok());
        let both = parsed.zip(ServerName::try_from(name).ok());
        both.is_some_and(|(certificate, name)| verify_server_name(&certificate, &name).is_ok())
    }
}
