//! Alerts, from a fault to an inbox.

use std::{
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;
use weirgate_core::{
    Name,
    document::{Entry, read_file},
    rules::Alert,
    traffic::{
        Bucket,
        Outcome::{Failed, Limited, Ok},
    },
};
use weirgate_testkit::{process::Signal, redis::RedisServer, sidecar::Sidecar};

use crate::{
    inbox::{Hook, Mailbox},
    rig::{Console, ORDERS, Site, call, column, item, row, soon},
};

const ALERTS: &str = "/namespaces/default/alerts";
const RULES: &str = "/namespaces/default/alert-rules";

async fn set(console: &Console, path: &str, entries: Value) {
    console.ok(Method::PATCH, path, json!({"base_revision": 0, "set": entries, "note": "new checkout"})).await;
}

async fn arrival(count: usize, inbox: impl Fn() -> Value) -> Value {
    soon("a notice", async || Some(inbox()).filter(|all| all.as_array().unwrap().len() >= count)).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server and aiosmtpd"]
async fn an_outage_is_one_alert_and_one_resolution_with_two_consoles() {
    let redis = RedisServer::start();
    let site = Site::at(redis.url());
    let (hook, slack, mailbox) = (Hook::start(2).await, Hook::start(0).await, Mailbox::start(&[]));
    let flags =
        ["--webhook", &hook.url, "--slack", &slack.url, "--smtp", &mailbox.url, "--mail-to", "ops@example.test"];
    let consoles = [site.console("a", &flags), site.console("b", &flags)];
    // The default alerts, with windows short enough for a test.
    let failures = json!({"kind": "failure_rate", "above": "5%", "window": "8s"});
    set(&consoles[0], RULES, json!({"failures": failures, "open-breaker": {"kind": "breaker", "window": "8s"}})).await;
    let breaker = json!({"kind": "breaker", "route": "/pay", "consecutive_failures": 30, "open_for": "200ms"});
    set(&consoles[1], &format!("{ORDERS}/rules"), json!({"trip": breaker})).await;

    let orders = site.app(site.node("orders")).await;
    let (web, batch) = (site.node("web").start().await.unwrap(), site.node("batch").start().await.unwrap());
    let traffic = async {
        loop {
            tokio::join!(
                call(&web, "http://orders/pay"),
                call(&batch, "http://orders/list"),
                sleep(Duration::from_millis(40))
            );
        }
    };
    let outage = async {
        orders.broken.store(true, Ordering::Relaxed);
        let both = |alerts: &Value| alerts["incidents"][0]["findings"][1].is_object();
        consoles[1].once(ALERTS, both).await;
        assert_eq!(consoles[0].once("/session", |session| session["firing"] != 0).await["firing"], 1);
        orders.broken.store(false, Ordering::Relaxed);
        let is_told = |alerts: &Value| {
            alerts["incidents"][0]["deliveries"]
                .as_array()
                .is_some_and(|all| all.len() == 3 && all.iter().all(|delivery| delivery["sent"] == 2))
        };
        consoles[1].once(ALERTS, is_told).await;
        // A second notice from either console would come within a second.
        sleep(Duration::from_secs(2)).await;
    };
    tokio::select! { () = traffic => {}, () = outage => {} }

    let (notices, chats, mails) = (hook.all(), slack.all(), mailbox.all());
    assert_eq!(column(&notices, "status"), json!(["firing", "resolved"]));
    let incident = &notices[1]["incident"];
    let failures = item(&incident["findings"], "rule", "failures");
    assert_eq!((&failures["route"], &failures["caller"]), (&json!("GET /pay"), &json!("web")));
    assert_eq!((&incident["service"], &incident["id"]), (&json!("orders"), &notices[0]["incident"]["id"]));
    assert_eq!((&incident["change"]["author"], &incident["change"]["rules"]), (&json!("admin"), &json!(["trip"])));
    assert_eq!(chats.as_array().unwrap().len(), 2);
    assert_eq!(column(&mails, "subject"), column(&notices, "title"));
    assert_eq!(mails[1]["in-reply-to"], mails[0]["message-id"]);
    assert!(mails[1]["body"].as_str().unwrap().contains("admin changed trip in revision 1 (new checkout)"));
    let shown = consoles[0].get(ALERTS).await;
    assert_eq!(shown["incidents"].as_array().unwrap().len(), 1);
    assert!(
        !(shown.to_string() + &consoles[0].process.output() + &consoles[1].process.output()).contains("secret-path")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn the_store_being_away_is_told_once_and_resolved_by_the_console_that_is_left() {
    let mut redis = RedisServer::start();
    let site = Site::at(redis.url());
    let hook = Hook::start(0).await;
    set(&site.console("a", &[]), RULES, json!({"store-away": {"kind": "store_away", "for": "2s", "window": "4s"}}))
        .await;
    redis.run(&["DEL", "weirgate:{_console}:consoles"]);
    let known = || redis.query::<Vec<String>>(&["HVALS", "weirgate:{_console}:consoles"]);
    let elder = site.console("a", &["--webhook", &hook.url]);
    soon("the first console", async || (known().len() == 1).then_some(())).await;
    let younger = site.console("b", &["--webhook", &hook.url]);
    // A console reads the others after it writes, so its second report shows that it knows them.
    for _ in 0..2 {
        let own = || known().into_iter().find(|record| record.contains(&younger.address.to_string()));
        let before = own();
        soon("a report", async || (own() != before).then_some(())).await;
    }

    redis.run(&["SAVE"]);
    redis.kill();
    let health = younger.once("/health", |health| health["outage"]["sent"] == json!([1])).await;
    assert_eq!(column(&hook.all(), "status"), json!(["firing"]));
    assert_eq!(hook.all()[0]["incident"]["id"], health["outage"]["id"]);
    assert_eq!(younger.get("/session").await["firing"], 1);
    drop(elder);
    redis.restart();
    let shown = younger.once(ALERTS, |alerts| alerts["incidents"][0]["deliveries"][0]["sent"] == 2).await;
    assert_eq!(column(&shown["incidents"], "id"), json!([health["outage"]["id"]]));
    assert_eq!(column(&hook.all(), "status"), json!(["firing", "resolved"]));
    assert!(hook.all()[0]["text"].as_str().unwrap().contains("cannot reach the store"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs aiosmtpd"]
async fn each_kind_names_who_accounts_for_the_change_and_names_stay_text() {
    const ODD: &str = "GET /<!channel>&\r\nBcc: other@example.test";
    let site = Site::sqlite();
    let (hook, slack, mailbox) = (Hook::start(0).await, Hook::start(0).await, Mailbox::start(&[]));
    let mut big = row("GET /big", "web", Ok, 4000, 10);
    big.counts[Failed] = 20;
    let small = |outcome, count, millis| vec![row("GET /small", "batch", outcome, count, millis)];
    let changes = [
        ("calm", small(Ok, 8, 10), None),
        ("failing", vec![row(ODD, "batch", Failed, 8, 10)], Some("failures")),
        ("slow", small(Ok, 8, 900), Some("slow")),
        ("refusing", small(Limited, 8, 10), Some("refusals")),
        ("surging", small(Ok, 90_000, 10), Some("surge")),
        ("deserted", Vec::new(), Some("silent-caller")),
        ("found", [small(Ok, 8, 10), vec![row("GET /big", "probe", Ok, 1, 10)]].concat(), Some("new-caller")),
    ];
    // The changes begin where the usual traffic ends. That moves every five minutes, and must not before the judging.
    let left = 300 - Bucket::at(SystemTime::now()).0 * Bucket::SECONDS % 300;
    if left <= 60 {
        tokio::time::sleep(std::time::Duration::from_secs(left)).await;
    }
    let now = Bucket::at(SystemTime::now()).0 * Bucket::SECONDS;
    let (began, window) = (now / 300 * 300 - 300, now % 300 + 288);
    for (service, change, _) in &changes {
        let began = if *service == "found" { now - 20 } else { began };
        let rows =
            |second| [vec![big.clone()], if second < began { small(Ok, 8, 10) } else { change.clone() }].concat();
        site.record(service, -1800..240, rows).await;
    }
    let file = "[alerts]
        slow = { kind = 'P99', above = '4 X', window = 'W' }
        refusals = { kind = 'refusals', above = '10 %', service = 'Ref*', route = '/{*all}' }
        surge = { kind = 'rate', above = '5x', for = '0s', window = 'W' }
        silent-caller = { kind = 'silent-caller', route = 'get /{any}/', caller = 'Bat*', window = 'W' }
        new-caller = { kind = 'new caller', service = 'found, calm', window = 'W' }
        quiet = { kind = 'rate', below = '60000 per min', service = 'calm', caller = 'batch', mode = 'shadow' }"
        .replace('W', &format!("{window}s"));
    let flags =
        ["--webhook", &hook.url, "--slack", &slack.url, "--smtp", &mailbox.url, "--mail-to", "ops@example.test"];
    let alerts = read_file::<Alert>("alerts", file.as_bytes()).unwrap();
    let values = alerts.iter().map(|(id, alert)| (id.clone(), alert.to_value())).collect();
    site.store().document::<Alert>(&Name::default_namespace()).replace("test", "", &values).await.unwrap();
    let console = site.console("a", &flags);

    let (notices, chats, mails) =
        tokio::join!(arrival(6, || hook.all()), arrival(6, || slack.all()), arrival(6, || mailbox.all()));
    let incidents = column(&notices, "incident");
    for (service, _, rule) in &changes {
        let incident = item(&incidents, "service", service);
        let expected = match *service {
            "calm" => json!([null, null, null]),
            "failing" => json!([rule, ODD, "batch"]),
            "found" => json!([rule, "GET /big", "probe"]),
            _ => json!([rule, "GET /small", "batch"]),
        };
        assert_eq!(
            json!([incident["findings"][0]["rule"], incident["route"], incident["caller"]]),
            expected,
            "{notices:#}"
        );
    }
    assert!(notices.to_string().contains("batch has gone from 2 to "));
    let shown = console.once(ALERTS, |alerts| item(&alerts["incidents"], "service", "calm").is_object()).await;
    assert_eq!(item(&shown["incidents"], "service", "calm")["announced"], false);
    assert_eq!(item(&shown["rules"], "id", "quiet")["rule"]["below"], "60000/1m");
    assert!(chats.to_string().contains("&lt;!channel&gt;&amp;") && !chats.to_string().contains('<'));
    for mail in mails.as_array().unwrap() {
        assert_eq!((&mail["recipients"], &mail["bcc"]), (&json!(["ops@example.test"]), &Value::Null));
        assert!(mail["content-type"].as_str().unwrap().starts_with("text/plain"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silenced_incident_is_sent_when_the_silence_ends_and_resolved_by_the_next_console() {
    let site = Site::sqlite();
    let hook = Hook::start(0).await;
    let mut console = site.console("a", &["--webhook", &hook.url]);
    let silences = "/namespaces/default/silences";
    assert_eq!(console.send(Method::POST, silences, json!({"rule": "no-instanses", "lasts": "1h"})).await.0, 422);
    let silence = console.ok(Method::POST, silences, json!({"service": "Orders", "lasts": "1h"})).await;
    set(&console, RULES, json!({"no-instances": {"kind": "instances", "below": 1, "window": "4s"}})).await;
    let (orders, job) = (site.app(site.node("orders")).await, site.node("job").start().await.unwrap());
    console.once("/namespaces/default/instances", |instances| instances.as_array().unwrap().len() == 3).await;
    job.shutdown().await;
    orders.node.shutdown().await;

    let is_open = |alerts: &Value| item(&alerts["incidents"], "service", "orders")["silenced"] == true;
    assert_eq!(column(&console.once(ALERTS, is_open).await["incidents"], "announced"), json!([false]));
    assert_eq!(console.ok(Method::POST, "/alerts/test", Value::Null).await[0]["error"], Value::Null);
    let path = format!("{silences}/{}", silence["id"].as_str().unwrap());
    assert_eq!(console.ok(Method::DELETE, &path, Value::Null).await["ended_by"], "admin");
    let notices = arrival(2, || hook.all()).await;
    assert_eq!(column(&notices, "status"), json!(["test", "firing"]));
    assert_eq!(notices[1]["title"], "[critical] default.orders: no instance is active");

    let _next = site.console("b", &["--webhook", &hook.url]);
    console.process.signal(Signal::TERM);
    console.process.exit();
    let _orders = site.app(site.node("orders")).await;
    assert_eq!(column(&arrival(3, || hook.all()).await, "status"), json!(["test", "firing", "resolved"]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs aiosmtpd"]
async fn notices_go_over_tls_only_to_a_server_that_is_trusted() {
    let site = Site::sqlite();
    let file = |name: &str, pem: String| {
        std::fs::write(site.folder.path().join(name), pem).unwrap();
        format!("{}/{name}", site.folder.path().display())
    };
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (file("cert.pem", issued.cert.pem()), file("key.pem", issued.signing_key.serialize_pem()));
    let other = file("other.pem", rcgen::generate_simple_self_signed(["other.test".to_owned()]).unwrap().cert.pem());
    let (hook, mailbox) = (Hook::start(0).await, Mailbox::start(&[&cert, &key]));
    let upstream = hook.url.trim_end_matches("/secret-path");
    let flags = ["--service", "hook", "--upstream", upstream, "--tls-cert", &cert, "--tls-key", &key];
    let front = Sidecar::start(env!("CARGO_BIN_EXE_weirgate"), flags);
    let webhook = format!("https://{}/secret-path", front.address);
    let smtp = mailbox.url.replace("//", "//ops:p%40ss@") + "?tls=required";

    for (roots, is_trusted) in [(&other, false), (&cert, true)] {
        let mut command = site.command("a");
        command.env("SSL_CERT_FILE", roots).env("WEIRGATE_WEBHOOK", &webhook).env("WEIRGATE_SMTP", &smtp);
        let console = Console::start(&mut command, &["--mail-to", "Ops <ops@example.test>"]);
        let errors = column(&console.ok(Method::POST, "/alerts/test", Value::Null).await, "error");
        let is_refused = |error: &Value| error.as_str().is_some_and(|error| error.contains("certificate"));
        assert_eq!([is_refused(&errors[0]), is_refused(&errors[1])], [!is_trusted; 2], "{errors}");
    }
    assert_eq!(column(&hook.all(), "status"), json!(["test"]));
    assert_eq!(column(&mailbox.all(), "subject"), column(&hook.all(), "title"));
}
