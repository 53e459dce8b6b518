//! `weirgate sidecar`.

mod args;
pub(crate) mod values;

use std::{num::NonZeroUsize, process::ExitCode};

use weirgate::{Node, Retention};
use weirgate_sidecar::{Config, Logs, Timeouts, TlsFiles};

pub(crate) use self::args::Args;
use crate::place::Place;

/// One thread forwards tens of thousands of requests a second, and the app wants the other cores.
const MOST_THREADS_UNASKED: NonZeroUsize = NonZeroUsize::new(4).unwrap();

pub(crate) fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let Args { service, listen, upstream, command, policy, app, instance, history, listener, timeouts, log } = args;
    let service = place.service(&service)?;
    let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN).min(MOST_THREADS_UNASKED);
    let config = Config {
        service: service.to_string(),
        listen,
        tls: listener.tls_cert.zip(listener.tls_key).map(|(cert, key)| TlsFiles { cert, key }),
        admin: listener.admin,
        egress: listener.egress,
        upstream,
        protocol: app.upstream_protocol,
        upstream_ca: app.upstream_ca,
        upstream_name: app.upstream_name,
        health: app.health.map(TryInto::try_into).transpose()?,
        upgrades: listener.upgrade,
        threads: listener.threads.unwrap_or_else(cores),
        max_header_size: listener.max_header_size,
        max_connections: listener.max_connections,
        timeouts: Timeouts {
            connect: timeouts.connect_timeout,
            head: timeouts.head_timeout,
            response: timeouts.response_timeout,
            stall: timeouts.stall_timeout,
            idle: timeouts.idle_timeout,
            pool: timeouts.pool_timeout,
            drain_delay: timeouts.drain_delay,
            drain: timeouts.drain_timeout,
        },
        access_log: log.access_log,
        command,
    };

    let kept = Retention::default();
    let mut node = Node::builder(service.service.as_str())
        .namespace(service.namespace.as_str())
        .store(&place.store_url()?)
        .state_dir(place.state_dir()?)
        .fail_open(policy.fail_open)
        .heartbeat(instance.heartbeat_interval, instance.heartbeat_ttl)
        .retention(Retention {
            detail: history.keep_detail.unwrap_or(kept.detail),
            rollups: history.keep_rollups.unwrap_or(kept.rollups),
        })
        .healthy(false);
    node = policy.rules.into_iter().fold(node, |node, path| node.rules_file(path));
    node = policy.trusted_proxy.into_iter().fold(node, |node, proxies| node.trusted_proxy(proxies));
    node = instance.name.iter().fold(node, |node, name| node.instance_name(name.trim()));
    node = instance.app_version.iter().fold(node, |node, version| node.version(version.trim()));
    node = instance.weight.into_iter().fold(node, |node, weight| node.weight(weight));
    node = instance.region.iter().fold(node, |node, region| node.label("region", region.trim()));
    node = instance.label.iter().fold(node, |node, (key, value)| node.label(key, value));
    node = instance.capability.iter().fold(node, |node, name| node.capability(name.trim()));

    let logs = Logs::start(log.log_format, log.log_level);
    let start_node = async |bound| {
        let address = instance.advertise.map_or(bound, |advertised| advertised.or_port_of(bound));
        node.advertise(address).start().await
    };
    Ok(weirgate_sidecar::run(&config, &logs, start_node)?)
}
