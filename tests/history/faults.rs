//! Through each fault no request fails or waits, and the counts read back equal the requests served.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use weirgate_testkit::{
    process::Process,
    redis::{RedisCluster, RedisSentinels, RedisServer},
    wait::until,
};

use crate::flow::Flow;

const KEY: &str = "weirgate:{default:orders}:rules";

#[test]
#[ignore = "needs redis-server"]
fn redis_paused_and_then_full() {
    let redis = RedisServer::start();
    let flow = Flow::start(&redis.url());
    redis.pause();
    flow.keeps_flowing();
    redis.resume();
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
    flow.keeps_flowing();
    until("a refused write", || (!redis.info("errorstat_OOM").is_empty()).then_some(()));
    assert!(flow.counted().is_some(), "a full store can be read");
    redis.run(&["CONFIG", "SET", "maxmemory", "0"]);
    flow.ends_exact();
}

#[test]
#[ignore = "needs redis-server"]
fn redis_killed_and_restarted_empty() {
    let mut redis = RedisServer::start();
    let flow = Flow::start(&redis.url());
    redis.kill();
    flow.keeps_flowing();
    redis.restart_empty();
    flow.ends_exact();
    for key in redis.query::<Vec<String>>(&["KEYS", "*:traffic*"]) {
        assert!(redis.query::<i64>(&["TTL", &key]) > 0, "{key} has no expiry");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn replies_dropped() {
    let (redis, listener) = (RedisServer::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, port) = (format!("redis://{}", listener.local_addr().unwrap()), redis.port());
    let dropping = Arc::new(AtomicBool::new(false));
    let relay_drops = dropping.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            relay(client, server, relay_drops.clone());
        }
    });
    let flow = Flow::start(&url);
    let cursor = || redis.query::<Vec<String>>(&["HVALS", "weirgate:{default:orders}:traffic:cursors"]);
    dropping.store(true, SeqCst);
    let before = cursor();
    flow.keeps_flowing();
    until("a flush to be applied", || (cursor() != before).then_some(()));
    dropping.store(false, SeqCst);
    flow.ends_exact();
}

/// Passes every command on. While `dropping`, a connection is cut in place of the reply to a flush.
fn relay(client: TcpStream, server: TcpStream, dropping: Arc<AtomicBool>) {
    let (mut from_client, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    thread::spawn(move || io::copy(&mut &server, &mut &client));
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = from_client.read(&mut buffer) {
            let text = String::from_utf8_lossy(&buffer[..read]);
            if dropping.load(SeqCst) && text.contains("EVAL") && text.contains("traffic:inbox") {
                let _ = from_client.shutdown(Shutdown::Both);
            }
            let _ = to_server.write_all(&buffer[..read]);
        }
        let _ = to_server.shutdown(Shutdown::Write);
    });
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_fails_over_to_older_data() {
    let mut redis = RedisSentinels::start();
    let flow = Flow::start(&redis.url());
    // Cut off from its primary, the replica misses writes that the node has seen acknowledged.
    redis.replica.run(&["CONFIG", "SET", "masterauth", "wrong"]);
    redis.primary.run(&["CLIENT", "KILL", "TYPE", "replica"]);
    flow.keeps_flowing();
    redis.primary.kill();
    flow.keeps_flowing();
    flow.ends_exact();
    assert_eq!(redis.replica.info("role"), "master");
}

#[test]
#[ignore = "needs redis-server"]
fn primary_and_replica_swap_roles_under_open_connections() {
    let redis = RedisSentinels::start();
    let flow = Flow::start(&redis.url());
    redis.fail_over();
    redis.primary.run(&["REPLICAOF", "127.0.0.1", &redis.replica.port().to_string()]);
    flow.keeps_flowing();
    flow.ends_exact();
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_fails_over() {
    let mut redis = RedisCluster::start(1);
    let (flow, shard) = (Flow::start(&redis.url()), redis.shard_of(KEY));
    redis.servers[shard].kill();
    flow.keeps_flowing();
    flow.ends_exact();
    assert_eq!(redis.servers[shard + 3].info("role"), "master");
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_is_resharded() {
    let redis = RedisCluster::start(0);
    let (flow, mut moved) = (Flow::start(&redis.url()), 0);
    redis.move_slot(KEY, || {
        moved += 1;
        if moved == 2 {
            flow.keeps_flowing();
        }
    });
    assert!(moved > 2);
    flow.ends_exact();
}

#[test]
#[ignore = "needs python3 and prlimit"]
fn sqlite_locked_and_then_out_of_space() {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}/store.db", folder.path().display());
    let flow = Flow::start(&format!("sqlite:{path}"));
    let lock = "import sqlite3, sys, time; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN EXCLUSIVE'); \
                print('locked', flush=True); time.sleep(60)";
    let locker = Process::start(Command::new("python3").args(["-c", lock, &path]));
    locker.line_after("locked");
    let (before, id) = (flow.counted().expect("a locked store can be read"), flow.sidecar.process.id().to_string());
    flow.keeps_flowing();
    let limit = |size| assert!(Command::new("prlimit").args(["--pid", &id, size]).status().unwrap().success());
    limit("--fsize=0:");
    drop(locker);
    flow.keeps_flowing();
    assert_eq!(flow.counted(), Some(before), "nothing could be written");
    limit("--fsize=unlimited:");
    flow.ends_exact();
}
