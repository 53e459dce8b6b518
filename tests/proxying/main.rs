//! The sidecar as an intermediary.

mod differential;
mod egress;
mod foreign;
mod framing;
mod heads;
mod http2;
mod life;
mod limits;
mod line;
mod pooling;
mod rig;
mod streaming;
mod tls;
mod upgrades;
