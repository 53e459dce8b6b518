//! The flags of `weirgate sidecar`.

use std::{ffi::OsString, net::SocketAddr, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use tracing::level_filters::LevelFilter;
use weirgate_core::quantity;
use weirgate_sidecar::{LogFormat, Protocol, Target, Upgrade};

use super::values::{self, Advertised};

/// Run in front of an HTTP app: count its requests and enforce its rules
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The app's name
    #[arg(long, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    pub(super) service: String,
    /// Where callers connect: HOST:PORT, or PORT on every interface
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_LISTEN", value_parser = values::public_address)]
    pub(super) listen: SocketAddr,
    /// The app: http://HOST:PORT, https://HOST:PORT or unix:PATH
    #[arg(long, value_name = "URL", env = "WEIRGATE_UPSTREAM")]
    pub(super) upstream: Target,
    /// Start the app, pass signals on to it, and exit with its status
    #[arg(last = true)]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) policy: Policy,
    #[command(flatten)]
    pub(super) listener: Listener,
    #[command(flatten)]
    pub(super) app: App,
    #[command(flatten)]
    pub(super) instance: Instance,
    #[command(flatten)]
    pub(super) history: History,
    #[command(flatten)]
    pub(super) timeouts: Timeouts,
    #[command(flatten)]
    pub(super) log: Log,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub(super) struct Policy {
    /// Rules that apply beside the store's, re-read when the file changes
    #[arg(long, value_name = "FILE", env = "WEIRGATE_RULES")]
    pub(super) rules: Option<PathBuf>,
    /// Believe the forwarding headers from these addresses
    #[arg(long, value_name = "CIDR", env = "WEIRGATE_TRUSTED_PROXY", value_delimiter = ',', value_parser = weirgate_core::addresses::network)]
    pub(super) trusted_proxy: Vec<IpNet>,
    /// Let requests pass while no rules are known, rather than answer 503
    #[arg(long, env = "WEIRGATE_FAIL_OPEN", value_parser = BoolishValueParser::new())]
    pub(super) fail_open: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Listener")]
pub(super) struct Listener {
    /// Serve /ready, /live and /metrics: HOST:PORT, or PORT on loopback
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_ADMIN", value_parser = values::private_address)]
    pub(super) admin: Option<SocketAddr>,
    /// Take the app's own calls, as an HTTP proxy: PORT or HOST:PORT, on loopback
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_EGRESS", value_parser = values::private_address)]
    pub(super) egress: Option<SocketAddr>,
    /// Take TLS with this PEM chain, re-read when it changes
    #[arg(long, value_name = "FILE", env = "WEIRGATE_TLS_CERT", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The chain's PEM key
    #[arg(long, value_name = "FILE", env = "WEIRGATE_TLS_KEY", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
    /// Let connections switch to this protocol, beside WebSocket
    #[arg(long, value_name = "PROTOCOL", env = "WEIRGATE_UPGRADE", value_delimiter = ',')]
    pub(super) upgrade: Vec<Upgrade>,
    /// Threads that serve requests [default: one a core, up to 4]
    #[arg(long, value_name = "N", env = "WEIRGATE_THREADS", value_parser = values::count_up_to::<1024>)]
    pub(super) threads: Option<NonZeroUsize>,
    /// The largest head of a request or response
    #[arg(long, value_name = "SIZE", env = "WEIRGATE_MAX_HEADER_SIZE", default_value = "128KiB", value_parser = values::header_size)]
    pub(super) max_header_size: usize,
    /// The most client connections [default: 3/4 of the limit on open files, up to 100000]
    #[arg(long, value_name = "N", env = "WEIRGATE_MAX_CONNECTIONS", value_parser = values::count_up_to::<100_000_000>)]
    pub(super) max_connections: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "App")]
pub(super) struct App {
    /// The app is up while GET PATH gives 2xx or 3xx [default: while it accepts connections]
    #[arg(long, value_name = "PATH", env = "WEIRGATE_HEALTH", value_parser = values::path)]
    pub(super) health: Option<String>,
    /// http1, http2, or auto: HTTP/2 for gRPC and HTTP/1.1 for all else
    #[arg(long, value_name = "WHICH", env = "WEIRGATE_UPSTREAM_PROTOCOL", default_value = "auto")]
    pub(super) upstream_protocol: Protocol,
    /// PEM authorities for an https upstream [default: the system's]
    #[arg(long, value_name = "FILE", env = "WEIRGATE_UPSTREAM_CA")]
    pub(super) upstream_ca: Option<PathBuf>,
    /// The name on an https upstream's certificate [default: its host]
    #[arg(long, value_name = "HOST", env = "WEIRGATE_UPSTREAM_NAME")]
    pub(super) upstream_name: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Registration")]
pub(super) struct Instance {
    /// Where other services reach this instance: HOST:PORT or IP [default: the listener]
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_ADVERTISE")]
    pub(super) advertise: Option<Advertised>,
    /// This instance's name
    #[arg(long, env = "WEIRGATE_NAME")]
    pub(super) name: Option<String>,
    /// The app's version
    #[arg(long, value_name = "VERSION", env = "WEIRGATE_APP_VERSION")]
    pub(super) app_version: Option<String>,
    /// This instance's share of calls, relative to the others'
    #[arg(long, value_name = "N", env = "WEIRGATE_WEIGHT", value_parser = quantity::count)]
    pub(super) weight: Option<u32>,
    /// Short for --label region=NAME
    #[arg(long, value_name = "NAME", env = "WEIRGATE_REGION")]
    pub(super) region: Option<String>,
    /// A label, such as zone=west
    #[arg(long, value_name = "KEY=VALUE", env = "WEIRGATE_LABEL", value_delimiter = ',', value_parser = crate::arguments::label)]
    pub(super) label: Vec<(String, String)>,
    /// Something that this instance can do
    #[arg(long, value_name = "NAME", env = "WEIRGATE_CAPABILITY", value_delimiter = ',')]
    pub(super) capability: Vec<String>,
    /// How often the instance shows that it lives
    #[arg(long, value_name = "TIME", env = "WEIRGATE_HEARTBEAT_INTERVAL", default_value = "4s", value_parser = quantity::duration)]
    pub(super) heartbeat_interval: Duration,
    /// How long after its last heartbeat it is taken for dead
    #[arg(long, value_name = "TIME", env = "WEIRGATE_HEARTBEAT_TTL", default_value = "12s", value_parser = quantity::duration)]
    pub(super) heartbeat_ttl: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub(super) struct History {
    /// How long counts by the bucket are kept [default: 2d]
    #[arg(long, value_name = "TIME", env = "WEIRGATE_KEEP_DETAIL", value_parser = quantity::duration)]
    pub(super) keep_detail: Option<Duration>,
    /// How long hourly rollups are kept [default: 30d]
    #[arg(long, value_name = "TIME", env = "WEIRGATE_KEEP_ROLLUPS", value_parser = quantity::duration)]
    pub(super) keep_rollups: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Timeouts (such as 500ms or 2m, or off)")]
pub(super) struct Timeouts {
    /// For a connection to the app; then 504
    #[arg(long, value_name = "TIME", env = "WEIRGATE_CONNECT_TIMEOUT", default_value = "5s", value_parser = values::timeout)]
    pub(super) connect_timeout: Duration,
    /// For the app to begin a response, gRPC excepted; then 504
    #[arg(long, value_name = "TIME", env = "WEIRGATE_RESPONSE_TIMEOUT", default_value = "60s", value_parser = values::timeout)]
    pub(super) response_timeout: Duration,
    /// For a client to send a request's head; then 408
    #[arg(long, value_name = "TIME", env = "WEIRGATE_HEAD_TIMEOUT", default_value = "30s", value_parser = values::timeout)]
    pub(super) head_timeout: Duration,
    /// For a client to send more of a body (then 408), or to read more of one
    #[arg(long, value_name = "TIME", env = "WEIRGATE_STALL_TIMEOUT", default_value = "2m", value_parser = values::timeout)]
    pub(super) stall_timeout: Duration,
    /// For a client's next request
    #[arg(long, value_name = "TIME", env = "WEIRGATE_IDLE_TIMEOUT", default_value = "15m", value_parser = values::timeout)]
    pub(super) idle_timeout: Duration,
    /// For the next request on a connection to the app; keep it below the app's own
    #[arg(long, value_name = "TIME", env = "WEIRGATE_POOL_TIMEOUT", default_value = "1s", value_parser = values::timeout)]
    pub(super) pool_timeout: Duration,
    /// After SIGTERM, keep accepting this long while callers notice
    #[arg(long, value_name = "TIME", env = "WEIRGATE_DRAIN_DELAY", default_value = "5s", value_parser = values::delay)]
    pub(super) drain_delay: Duration,
    /// After that, for requests in flight to end
    #[arg(long, value_name = "TIME", env = "WEIRGATE_DRAIN_TIMEOUT", default_value = "15s", value_parser = values::timeout)]
    pub(super) drain_timeout: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub(super) struct Log {
    /// text or json
    #[arg(long, value_name = "FORMAT", env = "WEIRGATE_LOG_FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,
    /// off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", env = "WEIRGATE_LOG_LEVEL", default_value = "info", value_parser = values::level)]
    pub(super) log_level: LevelFilter,
    /// Log every request
    #[arg(long, env = "WEIRGATE_ACCESS_LOG", value_parser = BoolishValueParser::new())]
    pub(super) access_log: bool,
}
