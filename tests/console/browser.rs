//! The pages: how they are built, and how they work in a real browser. Its steps are in the console crate's `web/tests`.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::demo::Demo;

const WEB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../weirgate-console/web");

#[test]
#[ignore = "needs Chromium, Node.js and npm"]
fn the_pages_work_in_chromium() {
    let demo = Demo::start();
    let noisy = demo.run(&["token", "--caller", "batch-export", "--service", "orders"]);
    let output = Command::new("node")
        .args(["--test", "--test-reporter=spec", "tests/demo.test.js"])
        .envs([("WEIRGATE_LOGIN_LINK", demo.login_link.as_str()), ("WEIRGATE_NOISY_TOKEN", noisy.trim())])
        .current_dir(WEB)
        .output()
        .expect("node on PATH");
    println!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success());
}

#[test]
fn without_npm_a_package_has_its_pages_and_a_checkout_says_how_to_get_them() {
    let folder = TempDir::new().unwrap();
    let (root, script) = (folder.path(), folder.path().join("script"));
    let source = Path::new(WEB).with_file_name("build.rs");
    assert!(Command::new("rustc").args(["--edition=2024", "-o"]).args([&script, &source]).status().unwrap().success());
    fs::create_dir_all(root.join("web/dist")).unwrap();
    for file in ["package.json", "package-lock.json", "dist/index.html"] {
        fs::write(root.join("web").join(file), "").unwrap();
    }
    let build = || {
        let folders = [("CARGO_MANIFEST_DIR", root), ("OUT_DIR", &root.join("out")), ("PATH", &root.join("none"))];
        let output = Command::new(&script).envs(folders).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        (String::from_utf8(output.stdout).unwrap(), fs::read_to_string(root.join("out/pages.rs")).unwrap())
    };

    let (said, code) = build();
    assert!(said.contains("cargo::warning=the console will have its API but no pages"), "{said}");
    assert!(code.contains("install Node.js") && !code.contains("index.html"), "{code}");

    fs::write(root.join("Cargo.toml.orig"), "").unwrap();
    let (said, code) = build();
    assert!(!said.contains("warning") && code.contains("index.html") && code.contains("= None"), "{said}{code}");
}
