//! Weirgate's console: the HTTP API, the alerts and the web pages, on one port.
//!
//! ```no_run
//! # async fn serve() -> Result<(), weirgate_console::Error> {
//! use weirgate_console::{Config, Console};
//!
//! let console = Console::start(Config::new("redis://localhost", "/var/lib/weirgate")).await?;
//! println!("{}", console.login_link());
//! console.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod alerts;
mod api;
mod config;
mod context;
mod pages;
mod server;

pub use access::{Grant, Role, Tokens};
pub use alerts::Destination;
pub use config::{Config, Error, PublicUrl};
pub use server::Console;
