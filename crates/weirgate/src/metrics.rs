//! The node's counts and health, for Prometheus.

use std::{collections::BTreeMap, fmt, sync::Arc};

use prometheus_client::{
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};
use weirgate_core::{
    engine::BreakerState,
    meter::Meter,
    traffic::{Histogram, Link, Outcome},
};

use crate::{clock, state::State};

/// The powers of two, in microseconds, that latency buckets end at: 128 µs to 67 s. Each is the edge of a bin.
const LATENCY_BOUNDS: std::ops::RangeInclusive<u32> = 7..=26;

/// A `prometheus_client` collector of one node's metrics. From [`Node::collector`](crate::Node::collector).
pub struct Collector(pub(crate) Arc<State>);

type Labels<'a> = Vec<(&'static str, &'a str)>;

struct Page<'a, 'b> {
    encoder: DescriptorEncoder<'b>,
    common: [(&'static str, &'a str); 2],
}

impl prometheus_client::collector::Collector for Collector {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let state = &self.0;
        let common = [("namespace", state.id.namespace.as_str()), ("service", state.id.service.as_str())];
        let mut page = Page { encoder, common };
        page.traffic("weirgate_request", "caller", state.inbound.meter())?;
        page.traffic("weirgate_outbound_request", "callee", state.outbound.meter())?;
        page.rules(state)?;
        page.vitals(state)
    }
}

impl Page<'_, '_> {
    fn traffic(&mut self, name: &str, peer: &'static str, meter: &Meter) -> fmt::Result {
        let rows = meter.totals();
        let counts = rows.iter().flat_map(|row| {
            Outcome::ALL.into_iter().filter(|outcome| row.counts[*outcome] > 0).map(move |outcome| {
                let mut labels =
                    vec![("route", &*row.series.route), (peer, &*row.series.peer), ("outcome", outcome.name())];
                labels.extend((row.series.link == Link::InferredCaller).then_some(("inferred", "true")));
                (labels, row.counts[outcome])
            })
        });
        self.family(&format!("{name}s"), "Requests, by how they ended.", MetricType::Counter, counts)?;

        let mut latencies = BTreeMap::<Labels<'_>, Histogram>::new();
        for row in rows.iter().filter(|row| row.latency.total() > 0) {
            let mut labels = [&self.common[..], &[("route", &*row.series.route)]].concat();
            labels.extend((row.series.link == Link::Callee).then_some((peer, &*row.series.peer)));
            latencies.entry(labels).or_default().merge(&row.latency);
        }
        let (name, help) =
            (format!("{name}_duration_seconds"), "Time to the response's head. The sum is within 6.25%.");
        let mut family = self.encoder.encode_descriptor(&name, help, None, MetricType::Histogram)?;
        for (labels, latency) in &latencies {
            let mut buckets: Vec<(f64, u64)> = LATENCY_BOUNDS.map(|power| (f64::from(1 << power) / 1e6, 0)).collect();
            buckets.push((f64::MAX, 0));
            let mut sum = 0.0;
            for (bin, count) in latency.bins() {
                let micros = Histogram::bounds(bin);
                sum += (micros.start + micros.end) as f64 / 2e6 * count as f64;
                buckets[LATENCY_BOUNDS.take_while(|power| micros.end > 1 << power).count()].1 += count;
            }
            family.encode_family(labels)?.encode_histogram::<NoLabelSet>(sum, latency.total(), &buckets, None)?;
        }
        Ok(())
    }

    fn rules(&mut self, state: &State) -> fmt::Result {
        let rules = state.engine.statuses(clock::now());
        let refusals = rules.iter().flat_map(|rule| {
            let counts = [("enforce", rule.tally.refused), ("shadow", rule.tally.shadowed)];
            counts.map(|(mode, count)| (vec![("rule", &*rule.tally.rule), ("mode", mode)], count))
        });
        self.family(
            "weirgate_rule_refusals",
            "Requests that a rule refused, or would have.",
            MetricType::Counter,
            refusals,
        )?;
        let open = rules.iter().filter_map(|rule| {
            Some((vec![("rule", &*rule.tally.rule)], u64::from(rule.breaker? != BreakerState::Closed)))
        });
        self.family("weirgate_breaker_open", "1 while a breaker is open or half-open.", MetricType::Gauge, open)?;
        let forgetful = rules.iter().filter(|rule| rule.forgotten_keys > 0);
        let forgotten = forgetful.map(|rule| (vec![("rule", &*rule.tally.rule)], rule.forgotten_keys));
        self.family(
            "weirgate_rule_forgotten_keys",
            "Keys that a limit had no room to remember.",
            MetricType::Counter,
            forgotten,
        )
    }

    fn vitals(&mut self, state: &State) -> fmt::Result {
        let vitals = state.vitals.lock().clone();
        let broken = vitals.broken_rules.iter().map(|(rule, field)| (vec![("rule", &**rule), ("field", &**field)], 1));
        self.family("weirgate_rule_broken", "1 for each stored rule that cannot be read.", MetricType::Gauge, broken)?;
        let gauges = [
            (
                "weirgate_store_up",
                "1 while calls to the store work.",
                (!vitals.store.is_empty()).then(|| vitals.store_is_up().into()),
            ),
            ("weirgate_rules_revision", "The revision of the store's rules in force.", Some(vitals.revision)),
            (
                "weirgate_rules_file_broken",
                "1 while the rules file cannot be read.",
                Some(vitals.file_is_broken.into()),
            ),
            ("weirgate_queued_buckets", "Buckets that wait for the store.", Some(vitals.queued_buckets as u64)),
        ];
        for (name, help, value) in gauges {
            self.family(name, help, MetricType::Gauge, value.map(|value| (vec![], value)))?;
        }
        let help = "Requests whose counts never reached the store.";
        self.family("weirgate_dropped_counts", help, MetricType::Counter, [(vec![], vitals.dropped_requests)])
    }

    /// Rules from two sources can share an id, so samples with the same labels are added up.
    fn family<'l>(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        samples: impl IntoIterator<Item = (Labels<'l>, u64)>,
    ) -> fmt::Result {
        let mut sums = BTreeMap::<Labels<'_>, u64>::new();
        for (labels, value) in samples {
            *sums.entry([&self.common[..], &labels].concat()).or_default() += value;
        }
        let mut family = self.encoder.encode_descriptor(name, help, None, kind)?;
        sums.iter().try_for_each(|(labels, value)| match kind {
            MetricType::Counter => family.encode_family(labels)?.encode_counter::<NoLabelSet, _, u64>(value, None),
            _ => family.encode_family(labels)?.encode_gauge(value),
        })
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Collector({})", self.0.id)
    }
}
