//! schemathesis against the API's description. The console has no destination, so it sends nothing anywhere.

use std::process::Command;

use http::Method;
use serde_json::json;
use weirgate_core::traffic::Outcome;

use crate::rig::{ORDERS, Site, row};

const TOKEN: &str = "a-token-for-this-test";
/// Most made-up names lead nowhere, so a second run stays on a service with traffic, an instance and rules.
const KNOWN: &str = "[parameters]\n'path.namespace' = 'default'\n'path.service' = 'orders'\n";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs schemathesis"]
async fn schemathesis_finds_no_server_error_and_no_answer_off_the_description() {
    let site = Site::sqlite();
    site.record("orders", -400..0, |_| vec![row("GET /list", "web", Outcome::Ok, 9, 5)]).await;
    let _orders = site.app(site.node("orders")).await;
    let console = site.console("a", &["--token", TOKEN]);
    let rules = json!({"base_revision": 0, "set": {"trip": {"kind": "breaker", "consecutive_failures": 5}}});
    assert_eq!(console.send_as(TOKEN, Method::PATCH, &format!("{ORDERS}/rules"), rules).await.0, 200);

    for (settings, phases) in [(KNOWN, "examples,fuzzing"), ("", "fuzzing")] {
        std::fs::write(site.folder.path().join("schemathesis.toml"), settings).unwrap();
        let output = Command::new("python3")
            .args(["-m", "schemathesis.cli", "run", &format!("http://{}/api/v1/openapi.json", console.address)])
            .args(["--header", &format!("Authorization: Bearer {TOKEN}"), "--phases", phases])
            .args(["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"])
            .args(["--max-examples", "5", "--seed", "1", "--request-timeout", "60", "--suppress-health-check", "all"])
            .env("NO_PROXY", "*")
            .current_dir(site.folder.path())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && report.contains("Tested: "), "{report}");
    }
    assert!(!console.process.output().contains("panicked"));
}
