//! `weirgate top`.

use std::{
    cmp::Reverse,
    io::{self, IsTerminal},
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, Event, KeyCode, KeyModifiers},
    layout::{Constraint, Layout},
    style::{Style, Stylize},
    text::Line,
    widgets::{Row, Table, TableState},
};
use tokio::{task::JoinHandle, time::Instant};
use weirgate_core::{
    Name, ServiceId, quantity,
    traffic::{Bucket, Outcome},
};
use weirgate_store::{
    Error, Store,
    traffic::{Grouping, Point, Query},
};

use super::words::rounded;
use crate::{place::Place, table::printable};

const REFRESH: Duration = Duration::from_secs(2);
const HEADINGS: [&str; 7] = ["REQ/S", "PEAK/S", "FAILED", "REFUSED", "P50 MS", "P90 MS", "P99 MS"];

/// Watch the busiest services, or one service's routes and callers, live
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Start with this service's routes and callers
    #[arg(long, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: Option<String>,
    /// How far back the figures look
    #[arg(long, value_name = "DURATION", env = "WEIRGATE_WINDOW", default_value = "1m", value_parser = quantity::duration)]
    window: Duration,
}

type Lines = Vec<(ServiceId, Point)>;

struct Screen {
    store: Store,
    namespace: Name,
    window: Duration,
    service: Option<ServiceId>,
    lines: Lines,
    /// Why the lines are missing or old.
    notice: String,
    cursor: TableState,
}

pub(super) async fn run(Args { service, window }: Args, place: &Place, store: Store) -> anyhow::Result<()> {
    ensure!(io::stdout().is_terminal(), "top needs a terminal; for a pipe or a file, use `weirgate traffic`");
    ensure!((4..=31 * 86_400).contains(&window.as_secs()), "--window must be from 4s to 31 days");
    let service = service.map(|name| place.service(&name)).transpose()?;
    let (namespace, cursor) = (place.namespace.clone(), TableState::new().with_selected(0));
    let mut screen = Screen { store, namespace, window, service, lines: Vec::new(), notice: "reading".into(), cursor };
    let result = screen.show(&mut ratatui::try_init().context("cannot set up the terminal")?).await;
    ratatui::restore();
    result
}

impl Screen {
    /// Reads in a task of its own, so that keys work while the store is away.
    async fn show(&mut self, terminal: &mut DefaultTerminal) -> anyhow::Result<()> {
        let (mut reading, mut stale) = (self.read(Instant::now()), true);
        loop {
            if std::mem::take(&mut stale) {
                terminal.draw(|frame| self.draw(frame))?;
            }
            if let Ok(lines) = tokio::time::timeout(Duration::from_millis(40), &mut reading).await {
                match lines? {
                    Ok(lines) if lines.is_empty() => (self.lines, self.notice) = (lines, "no traffic".into()),
                    Ok(lines) => (self.lines, self.notice) = (lines, String::new()),
                    Err(error) => self.notice = printable(&error.to_string()),
                }
                (reading, stale) = (self.read(Instant::now() + REFRESH), true);
            }
            while event::poll(Duration::ZERO)? {
                stale = true;
                let Event::Key(key) = event::read()? else { continue };
                let before = self.service.clone();
                match key.code {
                    KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(()),
                    KeyCode::Char('q' | 'Q') => return Ok(()),
                    KeyCode::Down | KeyCode::Char('j') => self.cursor.select_next(),
                    KeyCode::Up | KeyCode::Char('k') => self.cursor.select_previous(),
                    KeyCode::Esc | KeyCode::Left => self.service = None,
                    KeyCode::Enter | KeyCode::Right => {
                        let line = self.cursor.selected().and_then(|at| self.lines.get(at));
                        self.service = line.map(|(service, _)| service.clone()).or(self.service.take());
                    }
                    _ => {}
                }
                if self.service != before {
                    reading.abort();
                    (self.lines, self.notice, reading) = (Vec::new(), "reading".into(), self.read(Instant::now()));
                }
            }
        }
    }

    fn read(&self, at: Instant) -> JoinHandle<Result<Lines, Error>> {
        let (store, namespace) = (self.store.clone(), self.namespace.clone());
        let (service, window) = (self.service.clone(), self.window);
        tokio::spawn(async move {
            tokio::time::sleep_until(at).await;
            // A bucket that some nodes have yet to send would pull the rates down.
            let until = Bucket::at(SystemTime::now() - REFRESH).start();
            let query = Query { until: Some(until), ..Query::since(until - window) };
            let answers = match service {
                Some(service) => store.query_each(vec![service], &query).await?,
                None => store.overview(&namespace, &Query { by: Grouping::default(), ..query }).await?,
            };
            let mut lines = Lines::new();
            for (service, points) in answers {
                lines.extend(points.into_iter().map(|point| (service.clone(), point)));
            }
            lines.sort_by_key(|(_, point)| Reverse(point.counts.total()));
            Ok(lines)
        })
    }

    fn draw(&mut self, frame: &mut Frame<'_>) {
        let parts = Layout::vertical([Constraint::Length(2), Constraint::Fill(1), Constraint::Length(1)]);
        let [title, body, keys] = parts.areas(frame.area());
        let subject = self.service.as_ref().map_or(self.namespace.to_string(), ServiceId::to_string);
        let heading = format!("{subject}, last {}  ", humantime::format_duration(self.window));
        frame.render_widget(Line::from_iter([heading.bold(), self.notice.as_str().yellow()]), title);
        frame.render_widget("up/down: choose   enter: routes and callers   esc: services   q: quit".dim(), keys);

        let row = |label: String, figures: [String; 7]| {
            Row::new([Line::from(label)].into_iter().chain(figures.map(|text| Line::from(text).right_aligned())))
        };
        let rows = self.lines.iter().map(|(service, point)| {
            let label = match self.service {
                Some(_) => printable(&format!("{} < {}", point.track.name, point.track.peer)),
                None => service.service.to_string(),
            };
            row(label, figures(point))
        });
        let label = if self.service.is_some() { "ROUTE < CALLER" } else { "SERVICE" };
        let table = Table::new(rows, [Constraint::Fill(1)].into_iter().chain([Constraint::Length(7); 7]))
            .header(row(label.into(), HEADINGS.map(String::from)).bold())
            .row_highlight_style(Style::new().reversed());
        self.cursor.select(self.cursor.selected().or(Some(0)));
        frame.render_stateful_widget(table, body, &mut self.cursor);
    }
}

fn figures(point: &Point) -> [String; 7] {
    let share = |outcomes: &[Outcome]| {
        let count: f64 = outcomes.iter().map(|outcome| point.counts[*outcome] as f64).sum();
        format!("{:.1}%", count * 100.0 / point.counts.total() as f64)
    };
    let latency = |share| point.latency.quantile(share).map_or("-".into(), |time| rounded(time.as_secs_f64() * 1e3));
    [
        rounded(point.rate()),
        point.peak.map_or("-".into(), |peak| rounded(peak as f64 / Bucket::SECONDS as f64)),
        share(&[Outcome::Failed]),
        share(&[Outcome::Limited, Outcome::Denied, Outcome::Degraded]),
        latency(0.5),
        latency(0.9),
        latency(0.99),
    ]
}
