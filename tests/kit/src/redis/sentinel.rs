use std::collections::HashMap;

use super::RedisServer;
use crate::wait::until;

/// A primary and a replica, and a sentinel that watches them.
pub struct RedisSentinels {
    /// The server that starts as the primary.
    pub primary: RedisServer,
    /// The server that starts as its replica.
    pub replica: RedisServer,
    sentinel: RedisServer,
}

impl RedisSentinels {
    /// Starts them, and waits until the sentinel could promote the replica.
    pub fn start() -> Self {
        let primary = RedisServer::start();
        let replica = RedisServer::with(&format!("replicaof 127.0.0.1 {}", primary.port()));
        until("the replica to follow", || (replica.info("master_link_status") == "up").then_some(()));
        let sentinel = RedisServer::with(&format!(
            "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 2000\n\
             sentinel failover-timeout main 3000",
            primary.port()
        ));
        until("the sentinel to know the replica", || {
            let replicas: Vec<HashMap<String, String>> = sentinel.query(&["SENTINEL", "REPLICAS", "main"]);
            replicas.iter().any(|replica| replica["master-link-status"] == "ok").then_some(())
        });
        Self { primary, replica, sentinel }
    }

    /// Has the sentinel promote the replica while the primary is well.
    pub fn fail_over(&self) {
        until("the failover to start", || self.sentinel.try_query::<()>(&["SENTINEL", "FAILOVER", "main"]).ok());
        until("the promotion", || (self.replica.info("role") == "master").then_some(()));
    }

    /// Their URL.
    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/main", self.sentinel.port())
    }
}
