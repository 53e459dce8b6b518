use weirgate::{ClientSettings, Node};
use weirgate_testkit::wait::eventually;

use crate::{
    app::{self, App, fetch, whole},
    rig::{PULSE, Rig, sees},
};

/// The status, and Weirgate's headers as the app saw them.
async fn call(from: &Node, url: &str) -> (u16, String) {
    let response = whole(from.client(ClientSettings::default()).get(url).await.unwrap()).await;
    (response.status().as_u16(), response.into_body())
}

on_both_stores!(a_whitelist_admits_the_signed_caller_and_nobody_who_merely_claims_its_name);
async fn a_whitelist_admits_the_signed_caller_and_nobody_who_merely_claims_its_name(rig: Rig) {
    for service in ["orders", "legacy"] {
        rig.apply(service, "only = { kind = 'whitelist', callers = ['billing', 'shop.audit'] }");
    }
    let (layered, _node) = App::layered(rig.node("orders")).await;
    let plain = App::plain().await;
    let sidecar = rig.sidecar("legacy", &plain.url(""), &[]);
    let (_app, billing) = App::layered(rig.node("billing")).await;
    let (_app, neighbour) = App::layered(rig.node("bill")).await;
    let namesake = rig.node("billing").namespace("shop").start().await.unwrap();
    let audit = rig.node("audit").namespace("shop").calls_into("default").start().await.unwrap();
    sees(&billing, "legacy", 1).await;
    sees(&neighbour, "legacy", 1).await;

    for (service, direct) in [("orders", layered.url("/headers")), ("legacy", sidecar.url("/headers"))] {
        let url = format!("http://default.{service}.weirgate/headers");
        assert_eq!(call(&billing, &url).await, (200, "weirgate-caller: billing".into()));
        assert_eq!(call(&audit, &url).await, (200, "weirgate-caller: shop.audit".into()));
        assert_eq!([call(&neighbour, &url).await.0, call(&namesake, &url).await.0], [403, 403]);

        let token = |flags: &str| rig.run(&format!("token --caller billing {flags}")).trim().to_owned();
        let good = token(&format!("--service {service}"));
        let with_good =
            fetch(&direct, &[("weirgate-token", &good), ("weirgate_caller", "admin"), ("weirgate.caller", "admin")])
                .await;
        assert_eq!(with_good.body(), "weirgate-caller: billing");
        let forged = token(&format!("--service {service}").replace("--service", "--namespace shop --service"))
            .replace("shop", "default");
        for bad in
            [token(&format!("--service {service} --valid-for 0s")), token("--service other"), forged, "billing".into()]
        {
            assert_eq!(
                fetch(&direct, &[("weirgate-token", &bad), ("weirgate-caller", "billing")]).await.status(),
                403,
                "{bad}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_token_goes_to_a_host_that_runs_no_node() {
    let rig = Rig::sqlite();
    let (external, by_hand) = (App::plain().await, App::plain().await);
    rig.run(&format!("instances add {} --service legacy", by_hand.address));
    let orders = rig.node("orders").start().await.unwrap();
    for url in [external.url("/headers"), "http://legacy/headers".into()] {
        let request =
            http::Request::get(url).header("weirgate-token", "passed on").header("weirgate-caller", "passed on");
        let response = orders.client(ClientSettings::default()).request(request.body(String::new()).unwrap()).await;
        assert_eq!(whole(response.unwrap()).await.body(), "");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_refuses_no_node_and_ends_old_tokens() {
    let rig = Rig::sqlite();
    rig.apply("orders", "only = { kind = 'whitelist', callers = 'billing' }");
    let (app, _node) = App::layered(rig.node("orders").heartbeat(PULSE.0, PULSE.1)).await;
    let billing = rig.node("billing").heartbeat(PULSE.0, PULSE.1).start().await.unwrap();
    let old = rig.run("token --caller billing --service orders");
    let with = async |token: &str| fetch(&app.url("/"), &[("weirgate-token", token.trim())]).await.status();
    assert_eq!(with(&old).await, 200);
    rig.run("token rotate --grace 6s");
    let new = rig.run("token --caller billing --service orders");
    let old_ends = async || {
        assert_eq!(call(&billing, "http://orders/").await.0, 200);
        (with(&old).await == 403).then_some(())
    };
    eventually("the old token to end", old_ends).await;
    assert_eq!((call(&billing, "http://orders/").await.0, with(&new).await.as_u16()), (200, 200));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unsigned_caller_is_charted_by_its_address_and_satisfies_no_whitelist() {
    let rig = Rig::sqlite();
    rig.apply("orders", "only = { kind = 'whitelist', route = '/private', callers = 'billing' }");
    rig.run("instances add 127.0.0.1:1 --service billing");
    let orders = rig.node("orders").advertise(([127, 0, 0, 2], 1).into()).start().await.unwrap();
    let app = App::serve(app::listener().await, |address| app::routes(address).layer(orders.inbound()));
    assert_eq!(fetch(&app.url("/headers"), &[]).await.body(), "");
    assert_eq!(app::status(&app.url("/private")).await, 403);
    rig.run("instances add 127.0.0.1:2 --service stock");
    sees(&orders, "stock", 1).await;
    fetch(&app.url("/headers"), &[]).await;
    orders.shutdown().await;
    let expected = ["GET /headers billing true", "GET /headers unknown false", "GET /private billing true"];
    assert_eq!(rig.rows("traffic --service orders", &["route", "caller", "inferred"]), expected);
}
