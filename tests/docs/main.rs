//! What a newcomer reads and types: the docs, `--help`, the schema, completions, variables and the deploy examples.

mod help;
mod pages;
mod schema;
mod variables;
mod watching;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

const BINARY: &str = env!("CARGO_BIN_EXE_weirgate");

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The files in a folder of the repository whose names end so, with their text.
fn files(folder: &str, ending: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let wanted = paths.filter(|path| path.is_file() && path.to_str().unwrap().ends_with(ending));
    wanted.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn weirgate(words: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear().args(words);
    command
}

fn fed(command: &mut Command, input: &str) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What is wrong with each `weirgate` command in a line of shell. With `--help` at its end, one is read but not run.
fn mistakes_in(line: &str) -> Vec<String> {
    let starts = line.match_indices("weirgate ").map(|(at, _)| at);
    let is_command = |at: &usize| {
        let before = line[..*at].trim_end();
        before.is_empty() || before.ends_with(['$', '(', '|', ';', '&', '/']) || before.ends_with("exec")
    };
    let mistake = |at: usize| {
        let command = [" > ", " | ", " # ", " -- ", " &", ")", ";", " <"]
            .iter()
            .fold(&line[at..], |command, end| command.split(end).next().unwrap());
        let words = shlex::split(command).unwrap_or_else(|| panic!("a quote is open in: {line}"));
        let output = weirgate(&words[1..]).arg("--help").output().unwrap();
        (!output.status.success()).then(|| format!("{line}\n{}", String::from_utf8_lossy(&output.stderr)))
    };
    starts.filter(is_command).filter_map(mistake).collect()
}
