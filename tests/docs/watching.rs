//! A rules file that changes under a running node.

use std::fs::{self, File};

use weirgate::Node;
use weirgate_testkit::wait::eventually;

#[tokio::test]
async fn an_emptied_file_does_not_apply_and_one_that_keeps_its_time_and_size_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rules.toml");
    let save = |text: &str| {
        let draft = path.with_extension("new");
        fs::write(&draft, text).unwrap();
        File::options().write(true).open(&draft).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::rename(draft, &path).unwrap();
    };
    save("");
    let node = Node::builder("orders").rules_file(&path).start().await.unwrap();
    for (text, broken) in [("rules.a.kind = 'blokc'", '1'), ("rules.a.kind = 'block'", '0'), ("", '1')] {
        save(text);
        let says_so = |line: &str| line.starts_with("weirgate_rules_file_broken") && line.ends_with(broken);
        eventually(text, async || node.metrics().lines().any(says_so).then_some(())).await;
    }
}
