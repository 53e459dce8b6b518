//! Opening connections.
//!
//! The redis crate's own TLS uses the process-wide crypto provider, and panics in an application that enables two or
//! none. So the stream is made here, with a provider of our own, and handed to it.

use std::{error::Error, io, sync::Arc, time::Duration};

use redis::{
    AsyncConnectionConfig, RedisConnectionInfo, RedisResult,
    aio::{MultiplexedConnection, PubSub},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::url::{Address, Login, TlsFiles};

const PATIENCE: Duration = Duration::from_secs(2);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) async fn commands(
    to: &Address,
    login: &Login,
    tls: Option<&TlsFiles>,
) -> RedisResult<MultiplexedConnection> {
    in_time(async {
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&settings(login), stream(to, tls).await?, config).await?;
        tokio::spawn(driver);
        Ok(connection)
    })
    .await
}

pub(super) async fn subscriber(to: &Address, login: &Login, tls: Option<&TlsFiles>) -> RedisResult<PubSub> {
    in_time(async { PubSub::new(&settings(login), stream(to, tls).await?).await }).await
}

/// Gives up on a step that a healthy server answers at once.
pub(super) async fn in_time<T>(step: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout(PATIENCE, step).await.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "no answer in 2 s"))?
}

/// Reads the files anew each time, so that a renewed certificate needs no restart.
pub(super) fn tls_config(files: &TlsFiles) -> Result<ClientConfig, Box<dyn Error + Send + Sync>> {
    let certificates = |path: &str| {
        let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        match all.map_err(|error| format!("{path}: {error}"))? {
            all if all.is_empty() => Err(format!("{path} holds no PEM certificate")),
            all => Ok(all),
        }
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &files.ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    #[allow(deprecated, reason = "for lacking post-quantum key exchange; it needs no C toolchain beyond cc")]
    let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let Some((cert, key)) = &files.identity else { return Ok(config.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| format!("{key}: {error}"))?;
    Ok(config.with_client_auth_cert(certificates(cert)?, key)?)
}

async fn stream(to: &Address, tls: Option<&TlsFiles>) -> io::Result<Box<dyn Stream>> {
    match to {
        Address::Tcp(host, port) => {
            let tcp = TcpStream::connect((host.as_str(), *port)).await?;
            tcp.set_nodelay(true)?;
            let Some(files) = tls else { return Ok(Box::new(tcp)) };
            let connector = TlsConnector::from(Arc::new(tls_config(files).map_err(io::Error::other)?));
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            Ok(Box::new(connector.connect(name, tcp).await?))
        }
        #[cfg(unix)]
        Address::Unix(path) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
        #[cfg(not(unix))]
        Address::Unix(_) => Err(io::Error::other("this system has no Unix sockets")),
    }
}

fn settings(login: &Login) -> RedisConnectionInfo {
    let mut settings = RedisConnectionInfo::default().set_db(login.db.into()).set_skip_set_lib_name();
    if let Some(user) = &login.user {
        settings = settings.set_username(user).set_password("");
    }
    login.password.iter().fold(settings, RedisConnectionInfo::set_password)
}
