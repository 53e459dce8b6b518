//! The README and the pages under docs/.

use std::{collections::BTreeSet, fs, path::PathBuf};

use weirgate_core::{document::read_file, rules::Alert};

use crate::{fed, files, help::helps, mistakes_in, printed, weirgate};

fn pages() -> Vec<(PathBuf, String)> {
    [files("", ".md"), files("docs", ".md")].concat()
}

/// The fenced blocks whose language is one of these.
fn blocks(languages: &[&str]) -> Vec<String> {
    let of_page = |(_, page): (PathBuf, String)| {
        let fenced = page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let wanted = fenced.filter(|(language, _)| languages.contains(&language.split(',').next().unwrap()));
        wanted.map(|(_, text)| text.to_owned()).collect::<Vec<_>>()
    };
    pages().into_iter().flat_map(of_page).collect()
}

/// Every rules file that is shown or shipped.
pub(crate) fn rules_files() -> Vec<String> {
    let shell = blocks(&["sh"]);
    let typed = shell.iter().filter_map(|block| Some(block.split_once("<<'END'\n")?.1.split_once("END")?.0.to_owned()));
    let shipped = files("deploy", ".toml").into_iter().map(|(_, text)| text);
    blocks(&["toml"]).into_iter().chain(typed).chain(shipped).filter(|text| text.contains("[rules")).collect()
}

#[test]
fn rules_files_and_address_books_have_no_mistakes() {
    let books: Vec<_> = blocks(&["toml"]).into_iter().filter(|text| text.contains("[addresses]")).collect();
    for (command, texts) in [("rules", rules_files()), ("addresses", books)] {
        assert!(!texts.is_empty());
        texts.iter().for_each(|text| drop(printed(fed(&mut weirgate([command, "check", "-"]), text))));
    }
}

#[test]
fn alerts_have_no_mistakes() {
    let texts: Vec<_> = blocks(&["toml"]).into_iter().filter(|text| text.contains("[alerts")).collect();
    assert!(!texts.is_empty());
    texts.iter().for_each(|text| drop(read_file::<Alert>("", text.as_bytes()).unwrap()));
}

#[test]
fn commands_can_be_read() {
    let shell = blocks(&["sh", "console", ""]).join("\n").replace("\\\n", "");
    let shell = shell.replace("cargo run --release -- ", "weirgate ");
    assert!(shell.contains("weirgate sidecar"));
    let mistakes: Vec<_> = shell.lines().flat_map(mistakes_in).collect();
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn variables_exist() {
    let help: String = helps(Vec::new()).into_iter().map(|(_, help)| help).collect();
    let words = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        words.filter(|word| word.starts_with("WEIRGATE_") && !word.ends_with('_')).map(str::to_owned).collect()
    };
    let shipped: String = files("deploy", "").into_iter().map(|(_, text)| text).collect();
    let (used, known) = (words(&shipped), words(&help));
    assert!(!used.is_empty() && used.is_subset(&known), "{:?}", &used - &known);
}

/// The examples are compiled with the tests.
#[test]
fn each_line_of_rust_stands_in_an_example() {
    let bare = |text: &str| text.split("// ").next().unwrap().replace([' ', '\n'], "");
    let examples: String = files("examples", ".rs").iter().flat_map(|(_, text)| text.lines()).map(bare).collect();
    let shown = blocks(&["rust"]).join("\n");
    let unchecked: Vec<_> = shown.lines().filter(|line| !examples.contains(&bare(line))).collect();
    assert!(!shown.is_empty() && unchecked.is_empty(), "add these to examples/snippets.rs: {unchecked:#?}");
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let slug = |heading: &str| -> String {
        let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let mut headings =
                text.lines().filter(|line| line.starts_with('#')).map(|line| slug(line.trim_matches('#')));
            if !target.exists() || !(anchor.is_empty() || headings.any(|heading| heading == anchor)) {
                broken.push(format!("{}: {link}", path.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
