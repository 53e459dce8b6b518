use super::RedisServer;
use crate::wait::until;

const SLOTS: usize = 16_384;

/// A cluster of three shards.
pub struct RedisCluster {
    /// The three primaries, and then the replicas: server `n` follows server `n % 3`.
    pub servers: Vec<RedisServer>,
}

impl RedisCluster {
    /// Starts it with this many replicas of each shard, and waits until it is whole.
    pub fn start(replicas: usize) -> Self {
        let settings = "cluster-enabled yes\ncluster-node-timeout 2000\nrepl-ping-replica-period 1";
        let servers: Vec<_> = (0..3 * (1 + replicas)).map(|_| RedisServer::with(settings)).collect();
        for (n, server) in servers.iter().enumerate() {
            server.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(n + 1).to_string()]);
            if n < 3 {
                let (first, last) = (n * SLOTS / 3, (n + 1) * SLOTS / 3 - 1);
                server.run(&["CLUSTER", "ADDSLOTSRANGE", &first.to_string(), &last.to_string()]);
            }
            for other in &servers[..n] {
                server.run(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]);
            }
        }
        for (n, replica) in servers.iter().enumerate().skip(3) {
            until("the primary", || replica.try_query::<()>(&["CLUSTER", "REPLICATE", &id(&servers[n % 3])]).ok());
        }
        for (n, server) in servers.iter().enumerate() {
            until("the cluster to form", || {
                let ok = server.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
                let known = server.query::<String>(&["CLUSTER", "NODES"]).matches("slave").count() == 3 * replicas;
                (ok && known && (n < 3 || server.info("master_link_status") == "up")).then_some(())
            });
        }
        Self { servers }
    }

    /// Its URL, which names only the first server.
    pub fn url(&self) -> String {
        format!("redis+cluster://127.0.0.1:{}", self.servers[0].port())
    }

    /// The shard that `key` was on at the start.
    pub fn shard_of(&self, key: &str) -> usize {
        let slot: usize = self.servers[0].query(&["CLUSTER", "KEYSLOT", key]);
        (0..3).rfind(|n| n * SLOTS / 3 <= slot).expect("a shard")
    }

    /// Moves the slot of `key` to the next shard a key at a time, and calls `between` after each.
    pub fn move_slot(&self, key: &str, mut between: impl FnMut()) {
        let slot = self.servers[0].query::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
        let shard = self.shard_of(key);
        let (from, to) = (&self.servers[shard], &self.servers[(shard + 1) % 3]);
        to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from)]);
        from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to)]);
        while let Some(key) = from.query::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"]).pop() {
            from.run(&["MIGRATE", "127.0.0.1", &to.port().to_string(), &key, "0", "5000"]);
            between();
        }
        for server in [to, from] {
            server.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(to)]);
        }
    }
}

fn id(server: &RedisServer) -> String {
    server.query(&["CLUSTER", "MYID"])
}
