//! TLS on the listener and to the app.

use std::{fs, net::TcpStream, sync::Arc};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use weirgate_testkit::wait::until;

use crate::{
    line::Line,
    rig::{App, GET, OK, Rig, State},
};

/// A self-signed certificate for `localhost` and its key, as files.
pub(crate) struct Identity {
    pub(crate) cert: String,
    pub(crate) key: String,
}

impl Identity {
    pub(crate) fn new(state: &State, name: &str) -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let identity = Self { cert: state.path(&format!("{name}.crt")), key: state.path(&format!("{name}.key")) };
        fs::write(&identity.cert, made.cert.pem()).unwrap();
        fs::write(&identity.key, made.signing_key.serialize_pem()).unwrap();
        identity
    }

    pub(crate) fn flags(&self) -> [&str; 4] {
        ["--tls-cert", &self.cert, "--tls-key", &self.key]
    }

    fn certificate(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(&self.cert).unwrap()
    }
}

#[allow(deprecated, reason = "the provider that the sidecar is built with")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn connect(rig: &Rig, trusted: &CertificateDer<'static>) -> Option<StreamOwned<ClientConnection, TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.clone()).unwrap();
    let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
    let config = config.with_root_certificates(roots).with_no_client_auth();
    let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(connection, rig.connect().stream());
    stream.conn.complete_io(&mut stream.sock).is_ok().then_some(stream)
}

#[test]
fn a_new_certificate_is_taken_up_and_a_half_written_one_is_not() {
    let files = State::new();
    let (served, next) = (Identity::new(&files, "served"), Identity::new(&files, "next"));
    let first = served.certificate();
    let rig = Rig::new(&served.flags());

    fs::copy(&next.cert, &served.cert).unwrap();
    rig.sidecar.process.line_after("keeping the last good certificate");
    let mut client = Line::over(connect(&rig, &first).unwrap());

    fs::copy(&next.key, &served.key).unwrap();
    until("the new certificate", || connect(&rig, &next.certificate()));
    assert!(connect(&rig, &first).is_none());

    client.send(GET);
    let mut app = rig.app.accept();
    assert_eq!(app.request().get("x-forwarded-proto"), Some("https"));
    app.send(OK);
    client.response().assert(200, "ok");
}

#[test]
fn a_client_that_never_shakes_hands_is_closed() {
    let files = State::new();
    let rig = Rig::new(&[&Identity::new(&files, "served").flags()[..], &["--head-timeout", "200ms"]].concat());
    assert!(rig.connect().has_ended());
}

#[test]
fn the_apps_certificate_is_verified() {
    let state = State::new();
    let (own, other) = (Identity::new(&state, "app"), Identity::new(&state, "other"));
    let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::from_pem_file(&own.key).unwrap();
    let config = Arc::new(config.with_no_client_auth().with_single_cert(vec![own.certificate()], key).unwrap());
    let address = App::new().serve(move |stream| {
        let mut line = Line::over(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream));
        if std::io::BufRead::fill_buf(&mut line.0).is_ok_and(|bytes| !bytes.is_empty()) {
            line.request();
            line.send("HTTP/1.0 200 OK\r\n\r\nok");
        }
    });
    for (authority, name, status, text) in [
        (&own, "localhost", 200, "ok"),
        (&own, "elsewhere", 502, "not valid for name"),
        (&other, "localhost", 502, "invalid peer certificate"),
    ] {
        let flags = ["--upstream-ca", &authority.cert, "--upstream-name", name];
        let sidecar = state.sidecar(&format!("https://{address}"), &flags);
        Line::connect(sidecar.address).ask(GET).assert(status, text);
        assert_eq!(sidecar.is_ready(), status == 200);
    }
}
