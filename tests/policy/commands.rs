use futures_util::future::join_all;
use serde_json::json;
use weirgate_core::{Name, ServiceId};
use weirgate_store::Store;

use crate::rig::Rig;

on_both_stores!(rules_are_applied_compared_and_rolled_back);
async fn rules_are_applied_compared_and_rolled_back(rig: Rig) {
    rig.write("one.toml", "[rules.cap]\nkind = 'limit'\nlimit = '400/4s'\n[rules.no]\nkind = 'block'");
    rig.write("two.toml", "[rules.cap]\nkind = 'Limit'\nlimit = '100 per second'");
    assert_eq!(rig.run("rules check one.toml"), "one.toml: 2 rules, no mistakes\n");
    assert_eq!(rig.json("rules apply one.toml --service orders --author ada --note first")["revision"], 1);
    assert_eq!(rig.run("rules apply one.toml --service orders"), "No change; the store is at revision 1.\n");

    let changes = "~ cap\n    - limit = \"400/4s\"\n    + limit = \"100/1s\"\n- no\n    - kind = \"block\"\n";
    assert_eq!(
        rig.run("rules diff two.toml --service orders"),
        format!("{changes}2 would change; the store is at revision 1.\n")
    );
    assert_eq!(rig.try_run("rules diff two.toml --service orders --exit-code").status.code(), Some(1));
    assert_eq!(
        rig.run("rules apply two.toml --service orders"),
        format!("{changes}2 changed; the store is at revision 2.\n")
    );
    assert_eq!(rig.run("rules export --service orders"), "[rules.cap]\nkind = \"limit\"\nlimit = \"100/1s\"\n");
    assert_eq!(rig.json("rules export --service orders --namespace other"), json!({}));

    rig.run("rules rollback --service orders");
    rig.run("rules diff one.toml --service orders --exit-code");
    let history = ["1 ada first", "2 tester ", "3 tester rollback to revision 1"];
    assert_eq!(rig.rows("rules history --service orders", &["revision", "author", "note"]), history);
    assert!(rig.refusal("rules rollback 9 --service orders").contains("there is no revision 9"));
}

on_both_stores!(a_file_with_a_mistake_changes_nothing);
async fn a_file_with_a_mistake_changes_nothing(rig: Rig) {
    rig.apply("orders", "no = { kind = 'block' }");
    rig.write("bad.toml", "[rules.good]\nkind = 'degrade'\n\n[rules.cap]\nkind = 'limit'\nlimit = '400'");
    let expected = "weirgate: bad.toml:6: limit \"400\" has no period; write \"400/4s\" (in rule \"cap\")\n";
    assert_eq!(rig.refusal("rules apply bad.toml --service orders"), expected);
    rig.write("empty.toml", "\r\n");
    assert!(rig.refusal("rules apply empty.toml --service orders").contains("write the one line [rules]"));
    assert_eq!(rig.json("rules export --service orders"), json!({"no": {"kind": "block"}}));
}

on_both_stores!(edits_at_once_are_all_kept_and_old_revisions_go);
async fn edits_at_once_are_all_kept_and_old_revisions_go(rig: Rig) {
    let orders = ServiceId::parse("orders", &Name::default_namespace()).unwrap();
    let editor = async |editor: usize| {
        let ledger = Store::open(&rig.url).unwrap().rules(&orders);
        for edit in 0..30 {
            let add = |rules: &mut std::collections::BTreeMap<_, _>| {
                rules.insert(format!("{editor}-{edit}"), json!({"kind": "block"}));
                Ok::<_, weirgate_store::Error>(())
            };
            ledger.edit("tester", "", add).await.unwrap();
        }
    };
    join_all((0..4).map(editor)).await;
    let ledger = Store::open(&rig.url).unwrap().rules(&orders);
    let snapshot = ledger.read().await.unwrap();
    assert_eq!((snapshot.revision(), snapshot.entries().len()), (120, 120));
    let kept = ledger.revisions(1..=120).await.unwrap();
    assert!(kept.iter().map(|revision| revision.number).eq(21..=120));
}

on_both_stores!(the_address_book_is_edited_by_name_or_as_a_file);
async fn the_address_book_is_edited_by_name_or_as_a_file(rig: Rig) {
    rig.run("addresses set office 10.1.2.3/16 192.0.2.7");
    rig.run("addresses set lab ::1");
    assert!(rig.refusal("addresses set other 192.0.2.7").contains("192.0.2.7/32 would be both office and other"));
    assert!(rig.refusal("addresses set other 10.1").contains("\"10.1\" is not an address or a network"));
    rig.write("book.toml", &rig.run("addresses export"));
    rig.run("addresses remove LAB");
    assert_eq!(rig.json("addresses"), json!([{"name": "office", "addresses": ["10.1.0.0/16", "192.0.2.7"]}]));
    rig.run("addresses apply book.toml");
    assert_eq!(rig.rows("addresses list", &["name"]), ["lab", "office"]);
}
