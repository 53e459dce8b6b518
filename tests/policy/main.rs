//! Rules, counts and discovery, end to end: real stores, real sockets and the real binary.

/// Runs `async fn NAME(Rig)` on SQLite and on Redis. With a reason, both need another program.
macro_rules! on_both_stores {
    ($name:ident $(, $needs:literal)?) => {
        mod $name {
            #[tokio::test(flavor = "multi_thread")]
            $(#[ignore = $needs])?
            async fn on_sqlite() {
                super::$name(crate::rig::Rig::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs redis-server"]
            async fn on_redis() {
                super::$name(crate::rig::Rig::redis()).await;
            }
        }
    };
}

mod app;
mod calling;
mod commands;
mod counting;
mod enforcing;
mod faults;
mod registry;
mod rig;
mod sharing;
mod signing;
mod topology;
