//! Child processes that cannot outlive their test.

use std::{
    fs,
    process::{Child, Command, ExitStatus, Stdio},
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;

use crate::wait::until;

/// A running program, killed on drop. Its output is kept, and printed if the test fails.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().expect("a file for the output");
        let sink = || output.as_file().try_clone().expect("a second handle on the output");
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), output }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far, on both streams.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).expect("the output file")).into_owned()
    }

    /// Waits for a whole line that holds `marker`, and returns the rest of that line.
    pub fn line_after(&self, marker: &str) -> String {
        until(marker, || Some(self.output().split_once(marker)?.1.split_once('\n')?.0.to_owned()))
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a process to signal");
    }

    /// Its status, if it has ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child's status")
    }

    /// Waits for it to end.
    pub fn exit(&mut self) -> ExitStatus {
        until("the process to end", || self.status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- output of process {}\n{}", self.id(), self.output());
        }
    }
}
