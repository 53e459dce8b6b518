//! The app, when the sidecar starts it.

use std::{
    ffi::OsString,
    process::{Command, ExitCode},
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::time::{Instant, sleep};

use crate::Error;

/// What a shell adds to a signal's number to make an exit status.
const SIGNALLED: i32 = 128;

/// The app's process, if there is one. It is killed if the sidecar fails.
pub(super) struct Child {
    running: Option<Pid>,
    status: ExitCode,
}

impl Child {
    pub(super) fn start(command: &[OsString]) -> Result<Self, Error> {
        let spawn = |(program, arguments): (&OsString, _)| {
            Command::new(program).args(arguments).spawn().map_err(|error| Error::Command(program.clone(), error))
        };
        let running = command.split_first().map(spawn).transpose()?.map(|child| Pid::from_child(&child));
        Ok(Self { running, status: ExitCode::SUCCESS })
    }

    pub(super) fn signal(&self, signal: Signal) {
        let _ = self.running.map(|pid| kill_process(pid, signal));
    }

    /// Tells whether the app has ended. It also collects the orphans that fall to a container's first process.
    pub(super) fn reap(&mut self) -> bool {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if self.running.take_if(|app| *app == pid).is_some() {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| SIGNALLED + signal));
                let code = code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
                tracing::info!("the app ended with status {code}");
                self.status = code.into();
            }
        }
        self.running.is_none()
    }

    /// Has the app end, and gives its status.
    pub(super) async fn end(&mut self, signal: Signal, within: Duration) -> ExitCode {
        self.signal(signal);
        let mut deadline = Some(Instant::now() + within);
        while self.running.is_some() && !self.reap() {
            if deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                tracing::warn!(
                    "killing the app, which has not ended {} after its signal",
                    humantime::format_duration(within)
                );
                self.signal(Signal::KILL);
            }
            sleep(Duration::from_millis(10)).await;
        }
        self.status
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
