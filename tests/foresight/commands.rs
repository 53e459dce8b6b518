//! The commands, on a store.

use std::{
    io::Write,
    process::{Command, Output, Stdio},
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};
use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};
use weirgate_store::{
    Store,
    registry::{EdgeKind, EdgeLog},
    traffic::{Outbox, Retention},
};

pub(crate) struct Shop {
    pub(crate) url: String,
    _folder: tempfile::TempDir,
}

impl Shop {
    /// Two nodes of `orders`, for 20 buckets of which the last are not sealed, and one request ten days ago.
    pub(crate) async fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite:{}/store.db", folder.path().display());
        let (store, home) = (Store::open(&url).unwrap(), Name::default_namespace());
        let (orders, now) = (ServiceId::parse("orders", &home).unwrap(), Bucket::at(SystemTime::now()).0);
        let row = |link, route: &str, peer: &str, count| {
            let (mut counts, mut latency) = (Counts::default(), Histogram::default());
            counts[Outcome::Ok] = count;
            latency.add(Histogram::bin(10_000), count);
            Row { series: Series { link, route: route.into(), peer: peer.into() }, counts, latency }
        };
        let rows = vec![
            row(Link::Caller, "GET /orders/{order}", "web", 100),
            row(Link::Caller, "POST /refund", "bank.billing", 5),
            row(Link::Caller, "GET /\u{1b}[2J\n[rules.x]", "web", 1),
            row(Link::Callee, "POST /charge", "payments", 10),
        ];
        let report = |bucket, rows| Report { bucket: Bucket(bucket), rows, rules: Vec::new() };
        let mut outboxes = ["one", "two"].map(|node| Outbox::new(orders.clone(), node, Retention::default()));
        outboxes[0].push(report(now - 216_000, vec![row(Link::Caller, "GET /old", "cron", 1)]));
        for buckets in [now - 25..now - 15, now - 15..now - 5] {
            store.traffic(&orders).seal(&Retention::default()).await.unwrap();
            for outbox in &mut outboxes {
                buckets.clone().for_each(|bucket| outbox.push(report(bucket, rows.clone())));
                outbox.flush(&store).await.unwrap();
            }
        }
        let millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let ours = [("web", "orders"), ("edge", "web"), ("app", "edge"), ("web", "app"), ("orders", "payments")];
        for (namespace, edges) in
            [("default", &ours[..]), ("bank", &[("billing", "default.orders"), ("ledger", "billing")])]
        {
            let mut log = EdgeLog::default();
            edges.iter().for_each(|(caller, callee)| log.note(caller, callee, EdgeKind::Service, millis));
            log.flush(&store.registry(&namespace.parse().unwrap()), millis).await.unwrap();
        }
        Self { url, _folder: folder }
    }

    fn run(&self, words: &str, input: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weirgate"));
        command.args(words.split(' ')).env("WEIRGATE_STORE", &self.url).env("WEIRGATE_SERVICE", "orders");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that refuses its flags reads nothing.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    pub(crate) fn text(&self, words: &str, input: &str) -> String {
        let output = self.run(words, input);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, words: &str, input: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{words} --json"), input)).unwrap()
    }
}

pub(crate) fn columns(rows: &Value, fields: &[&str]) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>())
        .collect()
}

#[tokio::test]
async fn backtest_gives_a_row_for_each_rule() {
    let shop = Shop::open().await;
    let file = "rules.only = { kind = 'whitelist', callers = 'web', mode = 'shadow' }
        rules.cap = { kind = 'limit', route = '/orders/{id}', limit = '250/20s' }
        rules.out = { kind = 'degrade', callee = 'payments' }";
    let rows = shop.json("rules backtest -", file);
    let fields = ["rule", "requests", "refused_min"];
    assert_eq!(columns(&rows, &fields), json!([["cap", 4000, 2000], ["only", 200, 200], ["out", 400, 400]]));
    assert!((2000..2200).contains(&rows[0]["refused_max"].as_u64().unwrap()), "{rows}");
    assert_eq!(columns(&rows[1]["callers"], &["name", "refused_max"]), json!([["bank.billing", 200]]));
    assert_eq!(columns(&rows[1]["routes"], &["name", "refused_max"]), json!([["POST /refund", 200]]));

    let text = shop.text("rules backtest -", "rules.shut = { kind = 'degrade' }");
    assert!(text.contains("would have refused 4240 of 4240 requests") && !text.contains('\u{1b}'), "{text}");
}

#[tokio::test]
async fn a_threshold_sets_the_exit_code() {
    let shop = Shop::open().await;
    let code = |flags: &str, route: &str| {
        let file = format!("rules.shut = {{ kind = 'degrade', route = '{route}' }}");
        shop.run(&format!("rules backtest - --json {flags}"), &file).status.code().unwrap()
    };
    let limits =
        ["200", "199", "5%", "4.7%", "0%", "many"].map(|most| code(&format!("--max-refused {most}"), "/refund"));
    assert_eq!(limits, [0, 3, 0, 3, 3, 2]);
    assert_eq!((code("--max-refused 0", "/none"), code("--max-refused 100%", "/{*all}")), (0, 0));
    assert_eq!(code("--max-refused 9 --service misspelt", "/refund"), 1);
}

#[tokio::test]
async fn suggestions_are_applied_and_promoted_in_one_step() {
    let shop = Shop::open().await;
    shop.text("rules apply -", "rules.off = { kind = 'degrade', mode = 'off' }");
    let file = shop.text("rules suggest", "");
    shop.text("rules backtest - --max-refused 0", &file);
    shop.text("rules apply -", &file);
    let verdict = || shop.json("rules explain post /refund --caller web", "")["verdict"].clone();
    assert_eq!(verdict(), "ok");

    assert!(String::from_utf8(shop.run("rules promote whitelist-al", "").stderr).unwrap().contains("`whitelist-all`"));
    assert_eq!(columns(&shop.json("rules promote limit-all", "")["changes"], &["id"]), json!([["limit-all"]]));
    shop.text("rules promote", "");
    assert_eq!(verdict(), "denied");
    let stored = shop.json("rules export", "");
    let modes: Vec<_> = stored.as_object().unwrap().values().filter_map(|rule| rule["mode"].as_str()).collect();
    assert_eq!((modes, stored.get("x")), (vec!["off"], None));
}

#[tokio::test]
async fn impact_follows_callers_across_namespaces_and_finds_the_unused() {
    let shop = Shop::open().await;
    let file = "rules.in = { kind = 'whitelist', callers = ['web', 'bank.*', 'cron', 'gone', '10.0.0.0/8'] }
        rules.cap = { kind = 'limit', route = '/orders/{id}', limit = '5/s' }
        rules.typo = { kind = 'limit', route = '/order/{id}', limit = '5/s' }
        rules.named = { kind = 'route', route = 'GET /never' }";
    shop.text("rules apply -", file);
    let impact = shop.json("impact", "");
    assert_eq!(columns(&impact["callers"], &["caller", "requests"]), json!([["web", 4040], ["bank.billing", 200]]));
    let dependents = json!([["bank.ledger", 2, "bank.billing"], ["edge", 2, "web"], ["app", 3, "edge"]]);
    assert_eq!(columns(&impact["dependents"], &["name", "depth", "via"]), dependents);
    let unused = [
        ["route", "GET /never"],
        ["route", "GET /old"],
        ["whitelist_entry", "cron"],
        ["whitelist_entry", "gone"],
        ["rule", "typo"],
    ];
    assert_eq!(columns(&impact["unused"], &["kind", "name"]), json!(unused));
    assert_eq!(
        columns(&shop.json("impact --since 20d", "")["unused"], &["name"]),
        json!([["GET /never"], ["gone"], ["typo"]])
    );

    assert_eq!(columns(&shop.json("impact --route /refund", "")["dependents"], &["name"]), json!([["bank.ledger"]]));
    assert_eq!(columns(&shop.json("impact --service payments", "")["callers"], &["caller"]), json!([["orders"]]));
    assert!(!shop.text("impact", "").contains('\u{1b}'));
}

#[tokio::test]
async fn explain_gives_the_route_the_rules_and_the_verdict() {
    let shop = Shop::open().await;
    let file = "rules.closed = { kind = 'whitelist' }
        rules.open = { kind = 'whitelist', route = '/orders/{*rest}', callers = ['web', 'office'] }
        rules.cap = { kind = 'limit', limit = '5/s' }
        rules.trial = { kind = 'block', callers = 'web', mode = 'shadow' }
        rules.other = { kind = 'degrade', route = '/refund' }";
    shop.text("rules apply -", file);
    shop.text("addresses set office 10.1.0.0/16", "");
    let told = shop.json("rules explain get /orders/abc?x=1 --caller Default.Web", "");
    assert_eq!([&told["route"], &told["caller"], &told["verdict"]], ["GET /orders/{order}", "web", "ok"]);
    let effects = json!([["trial", "would_refuse"], ["cap", "counts"], ["closed", "overridden"], ["open", "admits"]]);
    assert_eq!(columns(&told["rules"], &["rule", "effect"]), effects);

    assert_eq!(shop.json("rules explain /orders/7 --address 10.1.2.3", "")["caller"], "office");
    let told = shop.json("rules explain GET /orders/../refund --caller web", "");
    assert_eq!((&told["status"], &told["rule"]), (&json!(403), &json!("closed")));
    assert!(shop.text("rules explain GET /x --rules -", "[rules]").contains("it reaches the app"));
    assert!(String::from_utf8(shop.run("rules explain GET orders", "").stderr).unwrap().contains("is not a path"));
}
