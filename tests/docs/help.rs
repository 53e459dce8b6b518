//! `--help` and completions.

use std::process::Command;

use crate::{fed, mistakes_in, printed, weirgate};

/// Each command's words and help, from this one down.
pub(crate) fn helps(words: Vec<String>) -> Vec<(Vec<String>, String)> {
    let help = printed(weirgate(&words).arg("--help").output().unwrap());
    let listed =
        help.split_once("Commands:\n").map_or("", |(_, rest)| rest).lines().take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let inner =
        names.filter(|name| !["", "help"].contains(name)).flat_map(|name| helps([&words[..], &[name.into()]].concat()));
    inner.chain([(words.clone(), help.clone())]).collect()
}

#[test]
fn every_command_ends_with_examples_that_it_can_read() {
    let all = helps(Vec::new());
    assert!(all.iter().any(|(words, _)| words == &["rules", "apply"]));
    let mut mistakes = Vec::new();
    for (words, help) in all {
        let examples = help.rsplit_once("\nExample").map_or("", |(_, examples)| examples).replace("\\\n", "");
        if !examples.contains("weirgate ") {
            mistakes.push(format!("{words:?} has no example"));
        }
        mistakes.extend(examples.lines().flat_map(mistakes_in));
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn every_flag_has_a_variable() {
    for (words, help) in helps(Vec::new()) {
        let flags = help.split("\n      --").skip(1);
        let bare: Vec<_> = flags.filter(|flag| !flag.contains("[env: WEIRGATE_")).collect();
        assert!(bare.is_empty(), "{words:?}: {bare:?}");
    }
}

#[test]
fn a_mistaken_command_line_is_noticed() {
    for line in ["weirgate rules aply x", "$(weirgate token --valid-for soon)", "weirgate top --servce a > b"] {
        assert_eq!(mistakes_in(line).len(), 1, "{line}");
    }
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands() {
    let script = printed(weirgate(["completions", "Bash"]).output().unwrap());
    let tab = "COMP_WORDS=(weirgate rules rol); COMP_CWORD=2; _weirgate weirgate rol rules; echo ${COMPREPLY[@]}";
    assert_eq!(printed(fed(&mut Command::new("bash"), &format!("{script}\n{tab}"))), "rollback\n");
}
