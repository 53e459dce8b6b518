//! Sockets: listening, dialling and TLS.

mod dialer;
mod pipe;
mod port;
mod socket;
mod target;
mod tls;
mod wire;

pub use self::target::Target;
pub(crate) use self::{
    dialer::Dialer,
    pipe::Pipe,
    port::Port,
    socket::Socket,
    tls::{Certificate, Verifier},
    wire::Wire,
};

/// The most that an HTTP/1 connection buffers in each direction, and an HTTP/2 stream's window.
pub(crate) const BUFFER: usize = 256 * 1024;
/// The most streams on one HTTP/2 connection.
pub(crate) const STREAMS: u32 = 1024;
/// Room for every stream's whole window, so that a stream which is not being read holds up no other.
pub(crate) const CONNECTION_WINDOW: u32 = BUFFER as u32 * STREAMS;

/// Finds peers that vanish without a word, as when their host loses power.
fn keepalive() -> socket2::TcpKeepalive {
    let period = std::time::Duration::from_secs(30);
    socket2::TcpKeepalive::new().with_time(2 * period).with_interval(period)
}
