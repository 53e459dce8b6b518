//! TLS on the listener and to the app.

use std::{fs, io, path::Path, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use http::Version;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Socket;
use crate::{Error, TlsFiles};

const REREAD_EVERY: Duration = Duration::from_secs(1);
const HTTP1: &[u8] = b"http/1.1";
const HTTP2: &[u8] = b"h2";

/// The listener's certificate.
#[derive(Debug)]
pub(crate) struct Certificate {
    files: TlsFiles,
    current: ArcSwap<CertifiedKey>,
}

/// Sets up TLS to an app, and checks its certificate.
pub(crate) struct Verifier {
    name: ServerName<'static>,
    http1: TlsConnector,
    http2: TlsConnector,
    either: TlsConnector,
}

impl Certificate {
    pub(crate) fn load(files: &TlsFiles) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self { files: files.clone(), current: ArcSwap::from_pointee(read_pair(files)?) }))
    }

    pub(crate) fn acceptor(self: Arc<Self>) -> TlsAcceptor {
        let mut config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = vec![HTTP2.into(), HTTP1.into(), b"http/1.0".into()];
        Arc::new(config).into()
    }

    /// Takes up each new pair that appears in the files. A pair that is half written changes nothing.
    pub(crate) async fn follow(self: Arc<Self>) {
        // Contents, since a swapped link or a copy can keep a file's time.
        let contents = || [&self.files.cert, &self.files.key].map(|path| fs::read(path).ok());
        let mut seen = None;
        loop {
            tokio::time::sleep(REREAD_EVERY).await;
            let now = Some(contents());
            if seen == now {
                continue;
            }
            seen = now;
            match read_pair(&self.files) {
                Ok(pair) if pair.cert == self.current.load().cert => {}
                Ok(pair) => {
                    self.current.store(pair.into());
                    tracing::info!("serving the new certificate in {}", self.files.cert.display());
                }
                Err(error) => tracing::warn!("keeping the last good certificate: {error}"),
            }
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

impl Verifier {
    /// Expects a certificate for `name`, signed by one in the file `authorities`, or else by one of the system's.
    pub(crate) fn new(name: &str, authorities: Option<&Path>) -> Result<Self, Error> {
        let name = ServerName::try_from(name.trim().to_owned())
            .map_err(|_| Error::UpstreamTls(format!("{name:?} is neither a host name nor an address")))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match authorities {
            Some(path) => read_certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(Error::UpstreamTls("no authority is trusted; name a PEM file with --upstream-ca".into()));
        }
        let config = ClientConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        let offering = |protocols: &[&[u8]]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
            Arc::new(config).into()
        };
        Ok(Self { name, http1: offering(&[HTTP1]), http2: offering(&[HTTP2]), either: offering(&[HTTP1, HTTP2]) })
    }

    pub(super) async fn connect(&self, stream: TcpStream, version: Option<Version>) -> io::Result<Socket> {
        let connector = match version {
            Some(Version::HTTP_2) => &self.http2,
            Some(_) => &self.http1,
            None => &self.either,
        };
        Ok(Socket::Tls(Box::new(connector.connect(self.name.clone(), stream).await?.into())))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn read_pair(files: &TlsFiles) -> Result<CertifiedKey, Error> {
    let chain = read_certificates(&files.cert)?;
    let key = PrivateKeyDer::from_pem_file(&files.key)
        .map_err(|error| Error::Pem(files.key.clone(), format!("cannot read an unencrypted PEM key: {error}")))?;
    CertifiedKey::from_der(chain, key, &provider())
        .map_err(|error| Error::Pem(files.key.clone(), format!("not a key for {}: {error}", files.cert.display())))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(chain) if chain.is_empty() => Err(Error::Pem(path.into(), "holds no PEM certificate".into())),
        Ok(chain) => Ok(chain),
        Err(error) => Err(Error::Pem(path.into(), format!("cannot read PEM certificates: {error}"))),
    }
}
