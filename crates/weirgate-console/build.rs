//! Builds the pages in `web/` with npm, and writes the list of files that `src/pages.rs` embeds.
//!
//! All work is done in `OUT_DIR`. A packaged crate that carries `web/dist` needs no npm.

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];
const SOURCES: [&str; 3] = ["build.js", "tsconfig.json", "src"];

fn main() -> io::Result<()> {
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("set by cargo"));
    let (root, out) = (folder("CARGO_MANIFEST_DIR"), folder("OUT_DIR"));
    // In a checkout, `web/dist` may be older than the sources.
    let is_ready = root.join("Cargo.toml.orig").exists() && root.join("web/dist/index.html").exists();
    let dist = if is_ready {
        println!("cargo::rerun-if-changed=web/dist");
        Ok(root.join("web/dist"))
    } else {
        MANIFESTS.iter().chain(&SOURCES).for_each(|name| println!("cargo::rerun-if-changed=web/{name}"));
        build(&root.join("web"), &out.join("web"))?
    };

    let mut files = Vec::new();
    match &dist {
        Ok(dist) => {
            for entry in fs::read_dir(dist)? {
                let entry = entry?;
                files.push(format!("({:?}, include_bytes!({:?}))", entry.file_name(), entry.path()));
            }
        }
        Err(cause) => println!("cargo::warning=the console will have its API but no pages, since {cause}"),
    }
    files.sort();
    let (files, cause) = (files.join(", "), dist.err());
    let code = format!("const FILES: &[(&str, &[u8])] = &[{files}];\nconst LACKING: Option<&str> = {cause:?};\n");
    fs::write(out.join("pages.rs"), code)
}

/// Gives the folder of built pages, or what this machine lacks. A mistake in the sources fails the build.
fn build(web: &Path, work: &Path) -> io::Result<Result<PathBuf, String>> {
    if let Err(cause) = install(web, work)? {
        // A file that does not exist counts as changed, so the next build tries again.
        let npm = env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(NPM).exists());
        if npm {
            println!("cargo::rerun-if-changed={}", work.join("installed").display());
        }
        println!("cargo::rerun-if-env-changed=PATH");
        return Ok(Err(cause));
    }
    if work.join("src").exists() {
        fs::remove_dir_all(work.join("src"))?;
    }
    SOURCES.iter().try_for_each(|name| copy(&web.join(name), &work.join(name)))?;
    match npm(work, &["run", "--silent", "build"]) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Err(NO_NPM.into())),
        result => result.map(|()| Ok(work.join("dist"))),
    }
}

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const NO_NPM: &str =
    "npm was not found; install Node.js 20 or later, run `cargo clean -p weirgate-console`, and build again";

/// Installs the locked packages, unless they are there from the last time.
fn install(web: &Path, work: &Path) -> io::Result<Result<(), String>> {
    let (lock, stamp) = (fs::read(web.join("package-lock.json"))?, work.join("installed"));
    fs::create_dir_all(work)?;
    MANIFESTS.iter().try_for_each(|name| copy(&web.join(name), &work.join(name)))?;
    if fs::read(&stamp).is_ok_and(|installed| installed == lock) {
        return Ok(Ok(()));
    }
    let _ = fs::remove_file(&stamp);
    match npm(work, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]) {
        Ok(()) => fs::write(stamp, lock).map(Ok),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Err(NO_NPM.into())),
        Err(error) => {
            let said = error.to_string().lines().take(3).collect::<Vec<_>>().join("; ");
            Ok(Err(format!("`npm ci` failed ({said}); mend that, and build again")))
        }
    }
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new(NPM).args(arguments).current_dir(folder).output()?;
    if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // `fs::copy` would carry over a read-only mode, and the next copy would then fail.
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}
