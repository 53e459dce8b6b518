//! Where notices go. Destinations come only from a console's own settings, so no token can make it call anywhere else.

use std::{
    error::Error,
    fmt,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Notice;

/// How long one try may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const COLLEAGUE_PATIENCE: Duration = Duration::from_secs(3);

/// A webhook or a mailbox. It prints without its secrets.
#[derive(Clone)]
pub struct Destination {
    way: Way,
    name: String,
    fingerprint: String,
}

#[derive(Clone)]
enum Way {
    Webhook(Uri),
    Slack(Uri),
    Mail(Box<(AsyncSmtpTransport<Tokio1Executor>, Mailbox, Mailbox)>),
}

/// The client that calls webhooks and other consoles.
pub(crate) struct Post(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

impl Destination {
    /// A URL that is sent each notice as JSON.
    pub fn webhook(url: &str) -> Result<Self, String> {
        Self::hook(url, Way::Webhook)
    }

    /// An incoming webhook of Slack's, or of a chat that takes the same form.
    pub fn slack(url: &str) -> Result<Self, String> {
        Self::hook(url, Way::Slack)
    }

    /// A mailbox, through the server `smtp://[USER:PASSWORD@]HOST[:PORT]`, or `smtps://` for TLS from the start.
    ///
    /// Beyond loopback, `smtp://` uses STARTTLS where the server offers it, and insists on it if there is a password.
    /// `?tls=required`, `opportunistic` or `off` says otherwise.
    pub fn mail(server: &str, from: &str, to: &str) -> Result<Self, String> {
        let mailbox =
            |text: &str| text.trim().parse::<Mailbox>().map_err(|_| format!("{text:?} is not an e-mail address"));
        let (from, to, server) = (mailbox(from)?, mailbox(to)?, server.trim());
        let url = if server.contains("://") { server.to_owned() } else { format!("smtp://{server}") };
        let example =
            "write the mail server as smtp://HOST:PORT, with USER:PASSWORD@ in percent-escapes if it needs them";
        let uri: Uri = url.parse().map_err(|_| example)?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_relay = uri.scheme_str() == Some("smtp") && uri.port().is_none() && !url.contains(['@', '?']);
        let url = match uri.query() {
            Some("tls=off") => url.trim_end_matches("?tls=off").to_owned(),
            None if !is_local => format!("{url}?tls={}", if url.contains('@') { "required" } else { "opportunistic" }),
            _ => url,
        };
        let transport =
            AsyncSmtpTransport::<Tokio1Executor>::from_url(&url).map_err(|error| format!("{error}; {example}"))?;
        let transport = if is_relay { transport.port(25) } else { transport };
        let (name, identity) = (to.email.to_string(), to.email.to_string().to_lowercase());
        Ok(Self::new(Way::Mail(Box::new((transport.build(), from, to))), name, &identity))
    }

    /// `webhook`, `slack` or `mail`.
    pub fn kind(&self) -> &'static str {
        match self.way {
            Way::Webhook(_) => "webhook",
            Way::Slack(_) => "slack",
            Way::Mail(_) => "mail",
        }
    }

    /// The same at every console that has this destination.
    pub(super) fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn hook(url: &str, way: fn(Uri) -> Way) -> Result<Self, String> {
        let uri = url.trim().parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.ok_or("write a webhook's whole URL, starting with https:// or http://")?;
        let name = uri.authority().map(ToString::to_string).unwrap_or_default();
        if name.contains('@') {
            return Err("a webhook's URL cannot have a user and password; put its secret in the path".to_owned());
        }
        Ok(Self::new(way(uri.clone()), name, &uri.to_string()))
    }

    fn new(way: Way, name: String, identity: &str) -> Self {
        let mut destination = Self { way, name, fingerprint: String::new() };
        let hash = blake3::hash(format!("{} {identity}", destination.kind()).as_bytes());
        destination.fingerprint = hash.to_hex()[..12].to_owned();
        destination
    }
}

impl Post {
    pub(super) fn new(destinations: &[Destination]) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        if destinations.iter().any(|to| !matches!(to.way, Way::Mail(_))) {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        #[allow(deprecated, reason = "for lacking post-quantum key exchange; it needs no C toolchain beyond cc")]
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        Self(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector))
    }

    /// Makes one try. The error holds no secret.
    pub(crate) async fn send(&self, to: &Destination, notice: &Notice) -> Result<(), String> {
        let result = match timeout(PATIENCE, self.try_send(to, notice)).await {
            Ok(result) => result.map_err(|error| {
                let root = std::iter::successors(Some(&*error as &dyn Error), |error| (*error).source()).last();
                format!("{:.300}", root.map(ToString::to_string).unwrap_or_default())
            }),
            Err(_) => Err(format!("no answer in {PATIENCE:?}")),
        };
        match &result {
            Ok(()) => tracing::info!("sent to {to}: {}", notice.title),
            Err(cause) => tracing::warn!("cannot send an alert to {to}: {cause:?}"),
        }
        result
    }

    /// Another console's answer, if it gives one.
    pub(super) async fn get<T: DeserializeOwned>(&self, address: SocketAddr, path: &str) -> Option<T> {
        let ask = async {
            let response = self.0.get(format!("http://{address}{path}").parse().ok()?).await.ok()?;
            serde_json::from_slice(&Limited::new(response.into_body(), 4096).collect().await.ok()?.to_bytes()).ok()
        };
        timeout(COLLEAGUE_PATIENCE, ask).await.ok()?
    }

    async fn try_send(&self, to: &Destination, notice: &Notice) -> Result<(), Box<dyn Error + Send + Sync>> {
        let (uri, body) = match &to.way {
            Way::Webhook(uri) => (uri, serde_json::to_string(notice)?),
            Way::Slack(uri) => (uri, notice.for_slack().to_string()),
            Way::Mail(mail) => {
                let (transport, from, to) = &**mail;
                let mut message = Message::builder().from(from.clone()).to(to.clone()).subject(&notice.title);
                if let Some(incident) = notice.id.strip_suffix(".resolved") {
                    message = message.in_reply_to(format!("<{incident}.firing@weirgate>"));
                }
                let message =
                    message.message_id(Some(format!("<{}@weirgate>", notice.id))).header(ContentType::TEXT_PLAIN);
                transport.send(message.body(notice.text.clone())?).await?;
                return Ok(());
            }
        };
        let request = Request::post(uri)
            .header("content-type", "application/json")
            .header("user-agent", concat!("weirgate/", env!("CARGO_PKG_VERSION")))
            .header("idempotency-key", &notice.id);
        match self.0.request(request.body(body.into())?).await?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}").into()),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
