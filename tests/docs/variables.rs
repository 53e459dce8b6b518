//! Variables, as `.env` files and Compose hand them over.

use std::fs;

use crate::{fed, printed, weirgate};

#[test]
fn quotes_line_ends_blanks_and_a_tilde_mean_the_obvious() {
    let home = tempfile::tempdir().unwrap();
    let variables = [
        ("HOME", home.path().to_str().unwrap()),
        ("WEIRGATE_STATE_DIR", "\"~/state\"\r"),
        ("WEIRGATE_STORE", ""),
        ("WEIRGATE_NAMESPACE", " \r"),
        ("WEIRGATE_SERVICE", "'Orders' "),
        ("WEIRGATE_JSON", "Yes\r"),
    ];
    let applied = fed(weirgate(["rules", "apply", "-"]).envs(variables), "rules.no.kind = 'block'");
    assert!(printed(applied).contains("\"revision\": 1"));
    let mut export = weirgate(["rules", "export", "--service", "orders", "--store", "sqlite:~/state/weirgate.db"]);
    assert_eq!(printed(export.env("HOME", home.path()).output().unwrap()), "[rules.no]\nkind = \"block\"\n");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
}

#[test]
fn a_misspelled_variable_and_a_rule_that_has_ended_are_pointed_out() {
    let names = ["WEIRGATE_STOER", "WEIRGATE_STORE_URL", "weirgate_store", "WEIRGATE_SERVICE_HOST"];
    let mut check = weirgate(["rules", "check", "-"]);
    let output =
        fed(check.envs(names.map(|name| (name, "x"))), "rules.a = { kind = 'block', until = 2020-01-01T00:00:00Z }");
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(said.matches("did you mean WEIRGATE_STORE?").count(), 3, "{said}");
    assert!(said.lines().count() == 4 && said.contains("has passed"), "{said}");
}
