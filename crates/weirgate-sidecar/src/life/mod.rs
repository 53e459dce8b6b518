//! A sidecar from start to exit.

mod admin;
mod child;
mod health;
mod signals;

use std::{net::SocketAddr, process::ExitCode, rc::Rc, sync::Arc, time::Duration};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    task::spawn_local,
    time::{sleep, timeout},
};
use tower::{Layer, service_fn};
use weirgate::Node;

use self::{child::Child, health::Health, signals::Signals};
use crate::{
    Config, Error, Logs, Protocol,
    egress::Egress,
    forward::{Forwarder, Origin},
    net::{Certificate, Dialer, Port, Verifier},
    server::{self, Client, Server},
    upstream::{self, Upstream},
};

const MOST_CONNECTIONS: u64 = 100_000;
/// How long the app has to end after it is told to, before it is killed.
const APP_ENDS_WITHIN: Duration = Duration::from_secs(10);
/// How long the admin and egress ports have to finish what they have begun.
const SIDE_DRAIN_WITHIN: Duration = Duration::from_secs(2);
/// How long the store has to take the last counts.
const FLUSH_WITHIN: Duration = Duration::from_secs(10);

/// Runs a sidecar until it is signalled or its app ends, and gives the status to exit with.
///
/// `start_node` is told the address that was bound. Its node should start unhealthy: the sidecar reports the app's health.
pub fn run(
    config: &Config,
    logs: &Logs,
    start_node: impl AsyncFnOnce(SocketAddr) -> Result<Node, weirgate::Error>,
) -> Result<ExitCode, Error> {
    crate::alarm::keep_time().map_err(Error::System)?;
    let runtime = server::local_runtime(true)?;
    let result = runtime.block_on(live(config, logs, start_node));
    runtime.shutdown_background();
    result
}

async fn live(
    config: &Config,
    logs: &Logs,
    start_node: impl AsyncFnOnce(SocketAddr) -> Result<Node, weirgate::Error>,
) -> Result<ExitCode, Error> {
    let dialer = dialer(config)?;
    let certificate = config.tls.as_ref().map(Certificate::load).transpose()?;
    if config.upstream.leads_to(config.listen) {
        return Err(Error::Loop(config.listen));
    }
    if let Some(address) = config.egress.filter(|address| !address.ip().to_canonical().is_loopback()) {
        return Err(Error::PublicEgress(address));
    }
    let port = Port::open(config.listen, &config.service).await?;
    let side_port = async |address: Option<SocketAddr>, role| match address {
        Some(address) => Port::open(address, &format!("{} {role}", config.service)).await.map(Some),
        None => Ok(None),
    };
    let (admin_port, egress_port) =
        (side_port(config.admin, "admin").await?, side_port(config.egress, "egress").await?);
    let node = start_node(port.address).await?;

    let mut signals = Signals::listen(!config.command.is_empty())?;
    // The app starts before the limit on descriptors is raised, since programs that use `select` break above it.
    let mut child = Child::start(&config.command)?;
    // The app may need to call out before it is healthy.
    let egress = egress_port.map(|port| start_egress(config, port, &node)).transpose()?;
    let pooling = pooling(config, config.protocol);
    let inbound = start_inbound(config, certificate.clone(), &node, &dialer, pooling)?;
    let mut health = Health::new(Upstream::new(dialer, pooling), config.health.clone(), node.clone());
    health.check().await;
    let health = spawn_local(health.follow());
    certificate.map(|certificate| spawn_local(certificate.follow()));

    tracing::info!("listening on {}", port.address);
    let mut admin = None;
    if let Some(admin_port) = admin_port {
        let server = admin::start(config, &node, &inbound, logs)?;
        tracing::info!("admin on {}", admin_port.address);
        admin = Some((admin_port, server));
    }
    let serve = async {
        // In a restart, the sidecar before this one serves until this one can.
        while port.is_shared() && node.readiness().is_err() {
            sleep(Duration::from_millis(20)).await;
        }
        inbound.accept(port.listener()?);
        if let Some((port, server)) = &admin {
            server.accept(port.listener()?);
        }
        while node.readiness().is_err() {
            sleep(Duration::from_millis(50)).await;
        }
        tracing::info!("ready to serve {} from {}", config.service, config.upstream);
        std::future::pending::<Result<(), Error>>().await
    };
    let stop = tokio::select! {
        Err(error) = serve => return Err(error),
        stop = signals.stop(&mut child) => stop,
    };

    tracing::info!("leaving");
    health.abort();
    // Nobody has to notice if the port stays open, and nobody is served by waiting if the app is gone.
    let is_noticed = stop == Some(Signal::TERM) && !port.is_shared();
    let drain = async {
        if let Some(admin) = admin.take_if(|(port, _)| port.is_shared()) {
            close(admin).await;
        }
        let delay = if is_noticed { config.timeouts.drain_delay } else { Duration::ZERO };
        let _ = tokio::join!(timeout(delay.max(Duration::from_secs(1)), node.leave()), sleep(delay));
        port.close().await;
        inbound.drain().await;
        let _ = timeout(config.timeouts.drain, inbound.drained()).await;
    };
    tokio::select! {
        () = drain => {}
        () = signals.hurry(&mut child) => {}
    }
    if let open @ 1.. = inbound.crew.connections() {
        tracing::warn!("cutting {open} connections that have not ended");
    }
    drop(inbound);
    let status = child.end(stop.unwrap_or(Signal::TERM), APP_ENDS_WITHIN).await;
    if let Some(egress) = egress {
        close(egress).await;
    }
    if timeout(FLUSH_WITHIN, node.shutdown()).await.is_err() {
        tracing::warn!("the store did not take the last counts in time");
    }
    tracing::info!("stopped");
    Ok(status)
}

fn dialer(config: &Config) -> Result<Arc<Dialer>, Error> {
    let target = config.upstream.clone();
    if !target.secure && (config.upstream_ca.is_some() || config.upstream_name.is_some()) {
        return Err(Error::UpstreamTls(format!("a certificate is described, but {target} is not https://")));
    }
    let name = config.upstream_name.as_deref().unwrap_or(target.host());
    let tls = target.secure.then(|| Verifier::new(name, config.upstream_ca.as_deref())).transpose()?;
    Ok(Arc::new(Dialer { target, tls, timeout: config.timeouts.connect }))
}

fn pooling(config: &Config, protocol: Protocol) -> upstream::Settings {
    upstream::Settings { protocol, timeouts: config.timeouts, max_header_size: config.max_header_size }
}

/// The settings of a listener with no TLS and no tunnels. It raises the limit on descriptors as far as it goes.
fn plain_settings(config: &Config) -> server::Settings {
    // A quarter of the descriptors is left for connections to the app.
    let affordable = (raise_descriptor_limit() / 4 * 3).min(MOST_CONNECTIONS) as usize;
    server::Settings {
        threads: config.threads.get(),
        tls: None,
        timeouts: config.timeouts,
        max_header_size: config.max_header_size,
        max_connections: config.max_connections.map_or(affordable, Into::into),
        upgrades: Vec::new(),
        takes_connect: false,
        access_log: config.access_log,
        has_timers: false,
    }
}

fn start_egress(config: &Config, port: Port, node: &Node) -> Result<(Port, Server), Error> {
    let (address, node, pooling) = (port.address, node.clone(), pooling(config, Protocol::Auto));
    let server = Server::start(
        server::Settings { takes_connect: true, has_timers: true, ..plain_settings(config) },
        move || {
            let egress = Rc::new(Egress::new(address, node.clone(), pooling));
            move |client: &Rc<Client>| {
                let (egress, client) = (egress.clone(), client.clone());
                service_fn(move |request| egress.clone().answer(client.clone(), request))
            }
        },
    )?;
    server.accept(port.listener()?);
    tracing::info!("egress on {address}");
    Ok((port, server))
}

/// Closes a port that is not the main one.
async fn close((port, server): (Port, Server)) {
    port.close().await;
    server.drain().await;
    let _ = timeout(SIDE_DRAIN_WITHIN, server.drained()).await;
}

fn start_inbound(
    config: &Config,
    certificate: Option<Arc<Certificate>>,
    node: &Node,
    dialer: &Arc<Dialer>,
    pooling: upstream::Settings,
) -> Result<Server, Error> {
    let tls = certificate.map(Certificate::acceptor);
    let settings = server::Settings { tls, upgrades: config.upgrades.clone(), ..plain_settings(config) };
    let (node, dialer) = (node.clone(), dialer.clone());
    Server::start(settings, move || {
        let (node, upstream) = (node.clone(), Rc::new(Upstream::new(dialer.clone(), pooling)));
        move |client: &Rc<Client>| {
            let ip = client.address.ip();
            let origin = Origin::new(ip, client.is_secure(), node.trusts_proxy(ip));
            let forwarder = Rc::new(Forwarder { client: client.clone(), origin, upstream: upstream.clone() });
            let forward = service_fn(move |request| forwarder.clone().forward(request));
            node.inbound().peer(client.address).layer(forward)
        }
    })
}

fn raise_descriptor_limit() -> u64 {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(2 * MOST_CONNECTIONS)), maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
