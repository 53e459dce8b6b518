//! Tokens, roles and other sites.

use std::os::unix::fs::PermissionsExt;

use http::Method;
use serde_json::{Value, json};
use weirgate_testkit::{process::Signal, redis::RedisServer, wait::eventually};

use crate::rig::{Console, ORDERS, Site, column};

async fn status(console: &Console, token: &str) -> u16 {
    console.send_as(token, Method::GET, "/session", Value::Null).await.0
}

#[tokio::test]
async fn every_described_call_but_health_needs_a_token_and_every_change_an_admin() {
    let site = Site::sqlite();
    let console = site.console("a", &[]);
    let viewer = site.run(&["console", "token", "create", "guest"]);
    let description = console.request(Method::GET, "/openapi.json").send().await.unwrap().bytes().await.unwrap();
    let description: Value = serde_json::from_slice(&description).unwrap();
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.len() > 15);
    for (path, verbs) in paths {
        let path = path.strip_prefix("/api/v1").unwrap().replace(['{', '}'], "");
        for verb in verbs.as_object().unwrap().keys() {
            let method: Method = verb.to_uppercase().parse().unwrap();
            let bare = console.request(method.clone(), &path).send().await.unwrap().status();
            assert_eq!(bare, if path == "/health" { 200 } else { 401 }, "{verb} {path}");
            let only_asks = ["backtest", "explain"].iter().any(|word| path.contains(word));
            let is_for_admins = (method != Method::GET && !only_asks) || path == "/tokens";
            let (status, _) = console.send_as(viewer.trim(), method, &path, Value::Null).await;
            assert_eq!(status == 403, is_for_admins, "{verb} {path}: {status}");
        }
    }
    assert_eq!(status(&console, "wg_guessed").await, 401);
}

#[tokio::test]
async fn the_first_token_outlasts_a_restart_until_it_is_revoked() {
    let site = Site::sqlite();
    let mut first = site.console("a", &[]);
    first.once("/tokens", |tokens| column(tokens, "name") == json!(["admin"])).await;
    first.process.signal(Signal::TERM);
    assert!(first.process.exit().success());
    let files = std::fs::read_dir(site.folder.path().join("a")).unwrap().map(|file| file.unwrap().path());
    let file = files.into_iter().find(|path| path.extension().is_some_and(|end| end == "token")).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);

    let second = site.console("a", &[]);
    assert_eq!(second.token, first.token);
    site.run(&["console", "token", "revoke", "Admin"]);
    eventually("the revocation", async || (status(&second, &first.token).await == 401).then_some(())).await;
    let third = site.console("a", &[]);
    assert_ne!(third.token, first.token);
    assert_eq!(status(&third, &third.token).await, 200);
}

#[tokio::test]
async fn a_given_token_is_never_printed_and_a_short_one_is_refused() {
    let site = Site::sqlite();
    let console = site.console("a", &["--token", "0123456789abcdef"]);
    assert_eq!(status(&console, "0123456789abcdef").await, 200);
    assert!(!console.process.output().contains("0123456789abcdef"));
    let refusal = site.command("b").args(["console", "--listen", "0", "--token", "short"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("16 or more"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn named_tokens_work_at_every_console_and_outlast_the_store() {
    let mut redis = RedisServer::start();
    let site = Site::at(redis.url());
    let (one, other) = (site.console("a", &[]), site.console("b", &[]));
    let make =
        async |name| one.ok(Method::POST, "/tokens", json!({"name": name, "role": "Admin"})).await["token"].take();
    let (ada, gone) = (make("ada").await, make("gone").await);
    let (ada, gone) = (ada.as_str().unwrap(), gone.as_str().unwrap());
    let change = json!({"base_revision": 0, "set": {"all": {"kind": "block"}}});
    assert_eq!(other.send_as(ada, Method::PATCH, &format!("{ORDERS}/rules"), change).await.0, 200);
    assert_eq!(one.get(&format!("{ORDERS}/rules/history")).await[0]["author"], "ada");
    assert!(!redis.query::<Vec<String>>(&["HGETALL", "weirgate:{_console}:tokens"]).concat().contains(ada));

    assert_eq!(one.ok(Method::DELETE, "/tokens/gone", Value::Null).await[0]["revoked_by"], "admin");
    assert_eq!(status(&one, gone).await, 401);
    redis.kill();
    one.once("/session", |session| session["store_error"].is_string()).await;
    assert_eq!((status(&one, ada).await, status(&one, gone).await), (200, 401));
    assert_eq!(one.send(Method::GET, "/namespaces/default/overview", Value::Null).await.0, 503);

    drop(other);
    redis.restart_empty();
    let late = site.console("c", &[]);
    eventually("the token to be put back", async || (status(&late, ada).await == 200).then_some(())).await;
    assert_eq!(status(&late, gone).await, 401);
}

#[tokio::test]
async fn other_sites_can_neither_read_nor_write() {
    let site = Site::sqlite();
    let console = site.console("a", &["--url", "https://Weirgate.test/", "--allow-host", "console"]);
    let ask = async |method: Method, path: &str, name: &str, value: &str| {
        let response =
            console.request(method, path).bearer_auth(&console.token).header(name, value).send().await.unwrap();
        assert!(response.headers().get("access-control-allow-origin").is_none());
        assert!(response.headers()["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
        response.status().as_u16()
    };
    let own = format!("http://{}", console.address);
    for (name, value, expected) in [
        ("host", "rebound.test:7070", 421),
        ("host", "localhost.rebound.test", 421),
        ("host", "127.0.0.1.rebound.test", 421),
        ("host", "LocalHost:9", 200),
        ("host", "[::1]:7070", 200),
        ("host", "weirgate.test", 200),
        ("host", "console:7070", 200),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("origin", "https://weirgate.test", 200),
        ("origin", &own, 200),
        ("sec-fetch-site", "same-site", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-origin", 200),
    ] {
        for path in ["/session", "/health"] {
            assert_eq!(ask(Method::GET, path, name, value).await, expected, "{name}: {value}");
        }
    }
    for method in [Method::POST, Method::OPTIONS] {
        assert_eq!(ask(method, "/tokens", "origin", "https://other.test").await, 403);
    }
}
