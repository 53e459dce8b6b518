//! Connections that switch protocol.

use std::{net::Shutdown, thread, time::Duration};

use weirgate_testkit::wait::until;

use crate::rig::{GET, OK, PROBE, Rig};

fn offer(protocol: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: shop\r\nConnection: keep-alive, Upgrade\r\nUpgrade: {protocol}\r\n\r\n")
}

fn switch(protocol: &str) -> String {
    format!("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n")
}

#[test]
fn a_websocket_loses_nothing_and_outlives_timeouts_and_rules() {
    let timeouts =
        ["--response-timeout", "--stall-timeout", "--idle-timeout", "--pool-timeout"].map(|flag| [flag, "1s"]);
    let rig = Rig::new(timeouts.as_flattened());
    let (mut client, mut app, head) = rig.begin(offer("websocket") + "eager");
    assert_eq!((head.get("connection"), head.get("upgrade")), (Some("Upgrade"), Some("websocket")));
    app.send(switch("WebSocket") + "first");
    let response = client.head();
    assert_eq!(
        (response.status(), response.get("connection"), response.get("upgrade")),
        (101, Some("Upgrade"), Some("WebSocket"))
    );
    assert_eq!((client.take(5), app.take(5)), (b"first".into(), b"eager".into()));

    rig.state.set_rules("[rules.off]\nkind = \"degrade\"");
    until("the rule to apply", || (rig.refusal(PROBE).status() == 503).then_some(()));
    thread::sleep(Duration::from_millis(1500));

    client.send("last");
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert!(app.take(4) == b"last" && app.has_ended());
    app.send("bye");
    drop(app);
    assert!(client.take(3) == b"bye" && client.has_ended());
}

#[test]
fn an_offer_that_would_escape_the_rules_never_reaches_the_app() {
    let rig = Rig::new(&[]);
    for protocol in ["h2c", "TLS/1.3", "tcp"] {
        let (seen, response) = rig.exchange(&offer(protocol), &switch(protocol));
        assert_eq!((seen.get("upgrade"), seen.get("connection")), (None, None));
        response.assert(502, "not offered");
    }
    let (seen, response) = rig.exchange(&offer("h2c, websocket"), &switch("h2c"));
    assert_eq!(seen.get("upgrade"), Some("websocket"));
    response.assert(502, "not offered");
}

#[test]
fn after_a_declined_offer_requests_still_meet_the_rules() {
    let rig = Rig::with_rules("[rules.off]\nkind = \"degrade\"\nroute = \"/admin\"", &[]);
    let (mut client, mut app, _) = rig.begin(offer("websocket") + &GET.replacen('/', "/admin", 1));
    app.send(OK);
    client.response().assert(200, "ok");
    assert_eq!(client.response().get("weirgate-rule"), Some("off"));
}

#[test]
fn other_protocols_can_be_allowed() {
    let rig = Rig::new(&["--upgrade", " TCP "]);
    let (mut client, mut app, _) = rig.begin(offer("tcp"));
    app.send(switch("tcp") + "raw");
    assert_eq!((client.head().status(), client.take(3)), (101, b"raw".into()));
}
