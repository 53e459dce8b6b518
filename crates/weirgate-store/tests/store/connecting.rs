//! Each way of reaching a store.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use weirgate_core::Name;
use weirgate_store::{Store, upkeep::Verdict};
use weirgate_testkit::redis::RedisServer;

use crate::{hours_ago, orders, report, send, total};

async fn works(url: &str) {
    let store = Store::open(url).unwrap();
    send(&store, "one", [report(hours_ago(1), &[("/a", "web", 5)])]).await.unwrap();
    assert_eq!(total(&store).await.unwrap(), 5);
}

async fn failure(url: &str) -> String {
    let error = async { total(&Store::open(url)?).await }.await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
    error.to_string()
}

#[test]
fn a_store_prints_without_its_credentials() {
    for (url, printed) in [
        (" REDIS://u:hunter2@Host ", "redis://host:6379"),
        ("redis://hunter2@[::1]:7/3", "redis://[::1]:7/3"),
        ("valkey://:a@b/c?d#hunter2@host/", "redis://host:6379"),
        ("redis+unix:///run/r@1.sock?db=2&pass=hunter2", "redis+unix:///run/r@1.sock?db=2"),
        ("redis+sentinel://a,b:1/main/2?sentinel_password=x@hunter2", "redis+sentinel://a:26379,b:1/main/2"),
        ("redis+cluster://u:hunter2@a, b", "redis+cluster://a:6379,b:6379"),
    ] {
        assert_eq!(Store::open(url).unwrap().to_string(), printed);
    }
}

#[tokio::test]
async fn a_bad_url_is_refused_without_being_quoted() {
    for (url, cause) in [
        ("hunter2@localhost", "must start with"),
        ("redis://user:hunter2", "needs a host"),
        ("redis://localhost/hunter2", "no number"),
        ("redis://localhost?pasword=hunter2", "unknown option"),
        ("redis://:hunter2@localhost?ca=ca.pem", "not for its scheme"),
        ("rediss://:hunter2@localhost?ca=/no/such.pem", "/no/such.pem"),
        ("redis+sentinel://:hunter2@localhost", "primary's name"),
        ("redis+cluster://localhost/1", "only database 0"),
        ("sqlite:", "path of a file"),
    ] {
        assert!(failure(url).await.contains(cause), "{url}");
    }
}

#[tokio::test]
async fn sqlite_is_for_its_owner_alone_and_comes_back_when_removed() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state");
    let store = Store::open(&format!("sqlite:{}/store.db", folder.display())).unwrap();
    for count in [5, 7] {
        send(&store, "one", [report(hours_ago(1), &[("/a", "web", count)])]).await.unwrap();
        assert_eq!(total(&store).await.unwrap(), count);
        for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder.clone()]) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
        fs::remove_dir_all(&folder).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn over_a_unix_socket() {
    let redis = RedisServer::start();
    works(&format!("redis+unix://{}?db=3", redis.socket())).await;
    assert!(redis.info("db3").starts_with("keys="));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn on_valkey() {
    works(&RedisServer::of("valkey-server", "").url()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn over_tls_with_a_client_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let identity = |name: &str| {
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let (key, path) = (rcgen::KeyPair::generate().unwrap(), format!("{}/{name}", folder.path().display()));
        fs::write(format!("{path}.crt"), params.self_signed(&key).unwrap().pem()).unwrap();
        fs::write(format!("{path}.key"), key.serialize_pem()).unwrap();
        path
    };
    let (server, client) = (identity("server"), identity("client"));
    let redis = RedisServer::with(&format!(
        "port 0\ntls-port {{port}}\ntls-cert-file {server}.crt\ntls-key-file {server}.key\ntls-ca-cert-file {client}.crt"
    ));
    let url = format!("rediss://127.0.0.1:{}?cert={client}.crt&key={client}.key", redis.port());
    works(&format!("{url}&ca={server}.crt")).await;
    assert!(failure(&url).await.contains("certificate"));
    assert!(rustls::crypto::CryptoProvider::get_default().is_none(), "the application's choice is left to it");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn as_the_users_that_the_manual_describes() {
    let redis = RedisServer::start();
    for line in include_str!("../../../../docs/store.md").lines().filter(|line| line.starts_with("ACL SETUSER")) {
        redis.run(&line.replace("PASSWORD", "hunter/2@").split(' ').collect::<Vec<_>>());
    }
    let url = |user: &str| format!("redis://{user}@127.0.0.1:{}", redis.port());
    works(&url("weirgate-node:hunter%2F2%40")).await;
    let console = Store::open(&url("weirgate-console:hunter/2@")).unwrap();
    console.rules(&orders()).follow(None).await.unwrap();
    let findings = console.doctor(&Name::default_namespace()).await;
    assert!(findings.iter().filter(|finding| finding.verdict != Verdict::Ok).map(|f| f.check).eq(["persistence"]));
    assert_eq!(redis.query::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
    assert!(failure(&url("weirgate-node:hunter3")).await.contains("password is wrong"));

    redis.run(&["ACL", "SETUSER", "weirgate-console", "-pexpire"]);
    let findings = tokio::time::timeout(Duration::from_secs(30), console.doctor(&Name::default_namespace())).await;
    assert!(findings.unwrap().iter().any(|finding| (finding.check, finding.verdict) == ("rights", Verdict::Failed)));
}
