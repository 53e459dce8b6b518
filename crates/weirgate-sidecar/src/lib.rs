//! Weirgate's layers around an HTTP forwarder.
//!
//! A request passes through three parts, and the sidecar holds no policy in any of them:
//!
//! 1. `server` accepts the connection, bounds what it may cost, and takes off what was meant for this hop alone.
//! 2. The node's inbound layer counts the request and may refuse it.
//! 3. `forward` translates it for the app, and sends it on one of `upstream`'s pooled connections.
//!
//! The app's own calls come to a second server, and leave through `egress`. `message` reads and writes HTTP for all of
//! them, so that an HTTP/1 exchange is one task, with one read and one write each way.
//!
//! Each worker thread has a runtime and pools of its own, so a request never leaves its thread. `life` runs on the
//! calling thread: start, health checks, signals and the drain.

mod alarm;
mod config;
mod egress;
mod error;
mod fields;
mod forward;
mod life;
mod logs;
mod message;
mod net;
mod server;
mod upstream;

pub use crate::{
    config::{Config, Protocol, Timeouts, TlsFiles, Upgrade},
    error::{Error, InvalidValue},
    life::run,
    logs::{LogFormat, Logs},
    net::Target,
};

type BoxError = Box<dyn std::error::Error + Send + Sync>;
