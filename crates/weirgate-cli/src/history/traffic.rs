//! `weirgate traffic`.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use clap::builder::BoolishValueParser;
use weirgate_core::{
    quantity,
    traffic::{Bucket, Outcome},
};
use weirgate_store::{
    Store,
    traffic::{Grouping, Point, Query, Side, Track},
};

use super::{
    sheet::{Row, Style},
    words::{self, Dimension},
};
use crate::place::Place;

/// Show requests by route, caller and outcome, with rates, peaks and latency
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The services to show [default: all of the namespace]
    #[arg(long, value_name = "NAME", env = "WEIRGATE_SERVICE", value_delimiter = ',')]
    service: Vec<String>,
    /// The start: a time ago, or a time in UTC such as 2027-01-31T14:05
    #[arg(long, value_name = "TIME", env = "WEIRGATE_SINCE", default_value = "10m", value_parser = words::moment)]
    since: SystemTime,
    /// The end [default: none]
    #[arg(long, value_name = "TIME", env = "WEIRGATE_UNTIL", value_parser = words::moment)]
    until: Option<SystemTime>,
    /// A row for each span of this length, such as 4s or 1h
    #[arg(long, value_name = "DURATION", env = "WEIRGATE_STEP", value_parser = quantity::duration)]
    step: Option<Duration>,
    /// Any of service, route, caller and instance [default: route,caller; with no --service, service]
    #[arg(long, value_name = "LIST", env = "WEIRGATE_BY", value_delimiter = ',', value_parser = words::dimension)]
    by: Vec<Dimension>,
    /// Only this route, named as it is shown; may be repeated
    #[arg(long, env = "WEIRGATE_ROUTE")]
    route: Vec<String>,
    /// Only these callers, or with --outbound these callees
    #[arg(long, alias = "callee", value_name = "NAME", env = "WEIRGATE_CALLER", value_delimiter = ',')]
    caller: Vec<String>,
    /// Only these outcomes
    #[arg(long, env = "WEIRGATE_OUTCOME", value_delimiter = ',', value_parser = words::outcome)]
    outcome: Vec<Outcome>,
    /// Only the instances whose ids start so, within the last 15 minutes
    #[arg(long, value_name = "ID", env = "WEIRGATE_INSTANCE", value_delimiter = ',')]
    instance: Vec<String>,
    /// Show the calls that the service made
    #[arg(long, env = "WEIRGATE_OUTBOUND", value_parser = BoolishValueParser::new())]
    outbound: bool,
    /// Show what each rule refused, or would have in shadow mode
    #[arg(long, env = "WEIRGATE_BY_RULE", value_parser = BoolishValueParser::new())]
    by_rule: bool,
    /// Show when each was first and last seen, in all the history that is kept
    #[arg(long, env = "WEIRGATE_SEEN", value_parser = BoolishValueParser::new())]
    seen: bool,
    #[command(flatten)]
    style: Style,
}

pub(super) async fn run(args: Args, place: &Place, store: &Store) -> anyhow::Result<()> {
    let query = args.query()?;
    let mut services = args.service.iter().map(|name| place.service(name)).collect::<anyhow::Result<Vec<_>>>()?;
    services.sort();
    services.dedup();
    if services.is_empty() {
        services = store.services_with_traffic(&place.namespace).await?;
    }
    let blank = Track { side: query.sides[0], name: "".into(), peer: "".into(), inferred: false };
    let mut rows = Vec::new();
    let sample = if args.seen {
        for service in &services {
            let (name, seen) = (service.seen_from(&place.namespace), store.traffic(service).sightings().await?);
            let wanted = seen.iter().filter(|(track, ..)| query.wants(track));
            rows.extend(wanted.map(|(track, first, last)| args.sighting(&name, track, first, last)));
        }
        args.sighting("", &blank, Bucket(0), Bucket(0))
    } else {
        for (service, points) in store.query_each(services, &query).await? {
            let name = service.seen_from(&place.namespace);
            rows.extend(points.iter().map(|point| args.row(&name, point, query.by)));
        }
        let (counts, latency) = Default::default();
        args.row("", &Point { track: blank, instance: None, span: 0..0, counts, latency, peak: None }, query.by)
    };
    Ok(args.style.print(&rows, &sample, &format!("{store} has no such traffic in that time"))?)
}

impl Args {
    fn query(&self) -> anyhow::Result<Query> {
        ensure!(self.until.is_none_or(|until| until > self.since), "--until must be later than --since");
        ensure!(self.step != Some(Duration::ZERO), "--step must be longer than zero; the shortest is 4s");
        let about_requests = self.outbound || self.route.len() + self.caller.len() + self.outcome.len() > 0;
        ensure!(!self.by_rule || !about_requests, "--by-rule takes no --outbound, --route, --caller or --outcome");
        let chosen = |dimension| self.by.contains(&dimension);
        let usual = self.by.is_empty() && !self.service.is_empty();
        let typed = |names: &[String]| names.iter().map(|name| name.trim().to_lowercase()).collect::<Vec<_>>();
        Ok(Query {
            from: self.since,
            until: self.until,
            step: self.step,
            sides: vec![match (self.by_rule, self.outbound) {
                (true, _) => Side::Rules,
                (_, true) => Side::Outbound,
                _ => Side::Inbound,
            }],
            by: Grouping {
                name: usual || self.by_rule || chosen(Dimension::Route),
                peer: usual || chosen(Dimension::Peer),
                instance: chosen(Dimension::Instance),
            },
            names: self.route.iter().map(|route| words::route(route)).collect(),
            peers: typed(&self.caller),
            outcomes: self.outcome.clone(),
            instances: typed(&self.instance),
        })
    }

    fn labels(&self, service: &str, track: &Track, by: Grouping) -> Row {
        let mut row = Row::default();
        row.put_shown("service", service, self.service.len() != 1);
        if by.name {
            row.put(if self.by_rule { "rule" } else { "route" }, &*track.name);
        }
        match track.side {
            Side::Inbound if by.peer => {
                row.put("caller", &*track.peer);
                row.put_shown("inferred", track.inferred, track.inferred);
            }
            Side::Outbound if by.peer => row.put("callee", &*track.peer),
            _ => {}
        }
        row
    }

    fn sighting(&self, service: &str, track: &Track, first: Bucket, last: Bucket) -> Row {
        let mut row = self.labels(service, track, Grouping { name: true, peer: true, instance: false });
        row.put("first_seen", words::timestamp(first.0 * Bucket::SECONDS));
        row.put("last_seen", words::timestamp(last.0 * Bucket::SECONDS));
        row
    }

    fn row(&self, service: &str, point: &Point, by: Grouping) -> Row {
        let mut row = self.labels(service, &point.track, by);
        if by.instance {
            row.put("instance", point.instance.as_deref());
        }
        // A span that starts early was widened to whole hours, and the reader must see that.
        let widened = point.span.start < Bucket::at(self.since).0 * Bucket::SECONDS;
        row.put_shown("from", words::timestamp(point.span.start), self.step.is_some() || widened);
        row.put_shown("until", words::timestamp(point.span.end), widened);
        if self.by_rule {
            row.put("refused", point.counts[Outcome::Denied]);
            row.put("shadowed", point.counts[Outcome::Ok]);
            return row;
        }
        row.put("requests", point.counts.total());
        for outcome in Outcome::ALL {
            row.put_shown(
                outcome.name(),
                point.counts[outcome],
                outcome <= Outcome::Failed || point.counts[outcome] > 0,
            );
        }
        row.put("rate", point.rate());
        row.put("peak_rate", point.peak.map(|peak| peak as f64 / Bucket::SECONDS as f64));
        for (name, quantile) in [("p50_ms", 0.5), ("p90_ms", 0.9), ("p99_ms", 0.99)] {
            row.put(name, point.latency.quantile(quantile).map(|latency| latency.as_nanos() as f64 / 1e6));
        }
        row
    }
}
