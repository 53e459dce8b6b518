//! `WEIRGATE_*` variables, as `.env` files, Compose and systemd hand them over.

use std::{collections::BTreeSet, env, os::unix::process::CommandExt, process};

use clap::Command;

const PREFIX: &str = "WEIRGATE_";

/// Takes a blank variable for an unset one, drops quotes and white space around a value, and expands `~/`.
///
/// clap reads the variables itself, and a process cannot safely change its own. So if one needs cleaning, this starts
/// the program again in place.
pub(super) fn clean() {
    let Ok(program) = env::current_exe() else { return };
    let mut again = process::Command::new(program);
    for (name, value) in ours() {
        match cleaned(&value) {
            clean if clean.is_empty() => again.env_remove(name),
            clean if clean != value => again.env(name, clean),
            _ => continue,
        };
    }
    if again.get_envs().len() > 0 {
        let mut words = env::args_os();
        let error = again.arg0(words.next().unwrap_or_default()).args(words).exec();
        eprintln!("weirgate: the {PREFIX}* variables are read as they stand: {error}");
    }
}

/// Names each variable that nothing reads and that is much like one of ours. The app's own may share the prefix.
pub(super) fn point_out_misspelled(command: &Command) {
    let known = names(command);
    for (name, _) in ours().filter(|(name, _)| !known.contains(name.as_str())) {
        let upper = name.to_uppercase();
        let distance = |known: &&&str| match upper.strip_prefix(**known) {
            Some("_URL") => 0,
            _ => strsim::osa_distance(&upper, known),
        };
        if let Some(meant) = known.iter().min_by_key(distance).filter(|nearest| distance(nearest) <= 1) {
            eprintln!("weirgate: the variable {name:?} means nothing; did you mean {meant}?");
        }
    }
}

fn ours() -> impl Iterator<Item = (String, String)> {
    let all = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, _)| name.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX)))
}

fn names(command: &Command) -> BTreeSet<&str> {
    let own = command.get_arguments().filter_map(|arg| arg.get_env()?.to_str());
    own.chain(command.get_subcommands().flat_map(names)).collect()
}

fn cleaned(value: &str) -> String {
    let value = value.trim();
    let quoted = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote));
    let value = quoted('"').or_else(|| quoted('\'')).unwrap_or(value);
    match (value.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) if home.is_absolute() => home.join(rest).to_string_lossy().into_owned(),
        _ => value.to_owned(),
    }
}
