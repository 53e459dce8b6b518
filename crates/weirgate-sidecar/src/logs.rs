//! The process's log.

use std::{io::IsTerminal, str::FromStr};

use tracing::{Level, level_filters::LevelFilter};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::InvalidValue;

/// The target of the access log's events.
pub(crate) const ACCESS: &str = "weirgate_access";
const QUEUED_LINES: usize = 8192;

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// For people.
    Text,
    /// One object a line.
    Json,
}

/// The log on standard error, flushed when this is dropped.
///
/// A thread of its own writes it. If that falls far behind, lines are dropped and counted, so that no request waits.
pub struct Logs {
    dropped: ErrorCounter,
    _flush: WorkerGuard,
}

impl Logs {
    /// Makes this the process's log, unless it has one.
    pub fn start(format: LogFormat, level: LevelFilter) -> Self {
        let (writer, flush) =
            NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(std::io::stderr());
        let dropped = writer.error_counter();
        let lines = fmt::layer().with_writer(writer).with_target(false);
        let lines = match format {
            LogFormat::Text if std::io::stderr().is_terminal() => lines.boxed(),
            LogFormat::Text => lines.with_ansi(false).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        let filter = Targets::new()
            .with_default(level.min(LevelFilter::WARN))
            // It warns of a client's oddities at each handshake, so any client could fill the log.
            .with_target("rustls", level.min(LevelFilter::ERROR))
            .with_target("weirgate", level)
            .with_target(ACCESS, Level::INFO);
        let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
        Self { dropped, _flush: flush }
    }

    pub(crate) fn dropped(&self) -> ErrorCounter {
        self.dropped.clone()
    }
}

impl FromStr for LogFormat {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.trim().to_lowercase().as_str() {
            "text" | "plain" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(InvalidValue("write text or json".into())),
        }
    }
}

/// Lets a repeating event into the log once a second.
#[derive(Default)]
pub(crate) struct Throttle(std::cell::Cell<Option<std::time::Instant>>);

impl Throttle {
    pub(crate) fn allows(&self) -> bool {
        let allowed = self.0.get().is_none_or(|last| last.elapsed().as_secs() >= 1);
        if allowed {
            self.0.set(Some(std::time::Instant::now()));
        }
        allowed
    }
}
