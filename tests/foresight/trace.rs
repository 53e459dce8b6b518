//! Seeded requests, what live engines do with them, and the history that they leave.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, UNIX_EPOCH},
};

use fastrand::Rng;
use http::{Request, StatusCode};
use weirgate_core::{
    Moment, Name, document,
    engine::{Call, Caller, Engine, Verdict},
    foresight::{Backtest, Past, Refused, backtest},
    history::{Block, Record, Window},
    meter::{Ending, Meter, Target},
    rules::RuleSet,
    traffic::{Bucket, Link, Report},
};

/// Shortly before a window ends, so that traces cross into the next.
const START: u64 = 2_000_000 * Window::SECONDS - 40;

#[derive(Clone, Copy)]
pub(crate) struct Sent {
    pub(crate) at: f64,
    pub(crate) node: usize,
    /// A verb and a path.
    pub(crate) line: &'static str,
    pub(crate) caller: &'static str,
    pub(crate) inferred: bool,
    pub(crate) address: Option<IpAddr>,
    pub(crate) fails: bool,
    pub(crate) latency: Duration,
}

#[derive(Clone)]
pub(crate) struct Trace {
    pub(crate) sent: Vec<Sent>,
    pub(crate) rng: Rng,
}

/// What live engines refused.
#[derive(Default)]
pub(crate) struct Truth {
    /// Each request with its rule.
    refusals: Vec<(String, Sent)>,
    pub(crate) past: Option<Past>,
}

pub(crate) const WEB: Sent = Sent {
    at: 0.0,
    node: 0,
    line: "GET /a",
    caller: "web",
    inferred: false,
    address: None,
    fails: false,
    latency: Duration::from_millis(2),
};

pub(crate) fn rules(file: &str) -> RuleSet {
    document::read_file("test", file.as_bytes()).unwrap()
}

pub(crate) fn tried(rules: &RuleSet, past: &Past) -> Backtest {
    backtest(rules, &Name::default_namespace(), past, UNIX_EPOCH)
}

impl Trace {
    pub(crate) fn new(seed: u64) -> Self {
        Self { sent: Vec::new(), rng: Rng::with_seed(seed) }
    }

    /// Requests at equal gaps, to the nodes in turn.
    pub(crate) fn even(&mut self, like: Sent, rate: f64, (from, until): (f64, f64), nodes: usize) -> &mut Self {
        let times = (0..((until - from) * rate) as usize).map(|n| (n, from + n as f64 / rate));
        self.sent.extend(times.map(|(n, at)| Sent { at, node: n % nodes, ..like }));
        self
    }

    /// Clumps of requests at random times, each request to a node that is drawn by its weight.
    pub(crate) fn random(
        &mut self,
        like: Sent,
        rate: f64,
        clump: usize,
        (from, until): (f64, f64),
        weights: &[u32],
    ) -> &mut Self {
        let mut at = from;
        loop {
            at -= (1.0 - self.rng.f64()).ln() * clump as f64 / rate;
            if at >= until {
                return self;
            }
            for n in 0..clump {
                let mut draw = self.rng.u32(..weights.iter().sum::<u32>());
                let node =
                    weights.iter().position(|weight| draw.checked_sub(*weight).map(|left| draw = left).is_none());
                self.sent.push(Sent { at: at + n as f64 * 1e-4, node: node.unwrap(), ..like });
            }
        }
    }

    /// The history that it leaves with no rules.
    pub(crate) fn past(&self) -> Past {
        self.run(&RuleSet::new(), true).past.unwrap()
    }

    /// Sends it through an engine for each node, and if it `records`, through their meters into stored blocks.
    pub(crate) fn run(&self, rules: &RuleSet, records: bool) -> Truth {
        let mut sent = self.sent.clone();
        sent.sort_by(|a, b| a.at.total_cmp(&b.at));
        let size = sent.iter().map(|sent| sent.node + 1).max().unwrap();
        let node = |_| {
            let (engine, meter) = (Engine::new(Name::default_namespace()), Meter::default());
            engine.load(&[rules], UNIX_EPOCH);
            engine.set_fleet_size(size);
            meter.declare(engine.templates(false));
            (engine, meter)
        };
        let nodes: Vec<_> = (0..size).map(node).collect();
        let moment = |at: f64| Moment(0) + Duration::from_secs_f64(100.0 + at);
        // Nodes tell their demand as a bucket ends, and take their shares a second later.
        let (mut told, mut second) = (BTreeMap::new(), 1);
        let mut requests = BTreeMap::new();
        let (mut truth, mut blocks) = (Truth::default(), BTreeMap::<Window, (Block, Vec<Block>)>::new());
        let bucket = |sent: &Sent| Bucket((START + sent.at as u64) / Bucket::SECONDS);
        for batch in sent.chunk_by(|a, b| bucket(a) == bucket(b)) {
            for sent in batch {
                while second as f64 <= sent.at {
                    for (number, (engine, _)) in nodes.iter().enumerate() {
                        match second % Bucket::SECONDS {
                            0 => drop(told.insert(number.to_string(), engine.take_demand(moment(second as f64)))),
                            1 => engine.divide(&number.to_string(), &told),
                            _ => {}
                        }
                    }
                    second += 1;
                }
                let request: &Request<()> = requests.entry(sent.line).or_insert_with(|| {
                    let (verb, path) = sent.line.split_once(' ').unwrap();
                    Request::builder().method(verb).uri(path).body(()).unwrap()
                });
                let (engine, meter) = &nodes[sent.node];
                let name = (sent.caller != "unknown").then_some(sent.caller);
                let caller = Caller { name, inferred: sent.inferred, address: sent.address };
                let now = moment(sent.at);
                let verdict = Verdict::Status(if sent.fails { StatusCode::BAD_GATEWAY } else { StatusCode::OK });
                let ending = match engine.admit(&Call::new(request, caller), now) {
                    Ok(mut permit) => {
                        permit.answered(now + sent.latency);
                        permit.finish(verdict, || now + sent.latency);
                        Ending { outcome: verdict.outcome(), latency: Some(sent.latency), routed: true }
                    }
                    Err(refusal) => {
                        truth.refusals.push((refusal.rule().to_owned(), *sent));
                        Ending { outcome: refusal.outcome(), latency: None, routed: false }
                    }
                };
                if records {
                    let link = if sent.inferred { Link::InferredCaller } else { Link::Caller };
                    meter.tally(request.method(), Target::Path(request.uri().path()), link, sent.caller).record(ending);
                }
            }
            let (bucket, window) = (bucket(&batch[0]), Window::of(bucket(&batch[0])));
            for (number, (_, meter)) in nodes.iter().enumerate().filter(|_| records) {
                let (block, own) =
                    blocks.entry(window).or_insert_with(|| (Block::new(window), vec![Block::new(window); nodes.len()]));
                let record = Record::new("node".into(), Report { bucket, rows: meter.close(), rules: Vec::new() });
                if !record.is_empty() {
                    block.add_from_node(&record, &mut own[number]);
                }
            }
        }
        let mut past = Past::new(0..u64::MAX / 2);
        blocks.values().for_each(|(block, _)| past.add(&Block::decode(&block.encode()).unwrap()).unwrap());
        Truth { past: Some(past), ..truth }
    }

    /// Checks every range of a backtest on `past` against live engines, and returns it with all that they refused.
    #[track_caller]
    pub(crate) fn check(&self, file: &str, past: &Past, case: &str) -> (Backtest, u64) {
        let rules = rules(file);
        let (found, truth) = (tried(&rules, past), self.run(&rules, false));
        let within = |what: &str, refused: Refused, truly: u64| {
            assert!((refused.min..=refused.max).contains(&truly), "{case}, {what}: {truly} is not {refused}\n{file}");
        };
        within("all", found.refused, truth.count(|_, _| true));
        for trial in &found.rules {
            within(&trial.rule, trial.refused, truth.count(|rule, _| rule == trial.rule));
            assert!(trial.refused_worst >= trial.refused.max);
            for share in &trial.callers {
                within(
                    &share.name,
                    share.refused,
                    truth.count(|rule, sent| rule == trial.rule && sent.caller == share.name),
                );
            }
            let is_listed = |sent: &Sent| trial.callers.iter().any(|share| share.name == sent.caller);
            assert_eq!(truth.count(|rule, sent| rule == trial.rule && !is_listed(sent)), 0, "{case}\n{file}");
        }
        assert_eq!(found.requests, self.sent.len() as u64);
        (found, truth.count(|_, _| true))
    }
}

impl Truth {
    pub(crate) fn count(&self, wanted: impl Fn(&str, &Sent) -> bool) -> u64 {
        self.refusals.iter().filter(|(rule, sent)| wanted(rule, sent)).count() as u64
    }
}

impl Sent {
    pub(crate) fn from(self, caller: &'static str) -> Self {
        Self { caller, ..self }
    }

    pub(crate) fn to(self, line: &'static str) -> Self {
        Self { line, ..self }
    }
}

/// One trace of each shape, around `rate` requests a second on a node. Each lasts two minutes.
pub(crate) fn shapes(seed: u64, rate: f64) -> Vec<(&'static str, Trace)> {
    let mut rng = Rng::with_seed(seed);
    let (start, other) = (rng.f64() * 4.0, WEB.from("batch").to("POST /b/7"));
    let all = (start, start + 120.0);
    let trace = || Trace::new(seed);
    let mut spiky = trace();
    spiky.random(WEB, rate / 3.0, 1, all, &[1, 1]);
    for _ in 0..6 {
        let (at, length) = (rng.f64() * 110.0, 0.05 + rng.f64().powi(2) * 8.0);
        spiky.random(other, rate * (4.0 + rng.f64() * 20.0) / length, 1, (at, at + length), &[3, 1]);
    }
    let mut moving = trace();
    moving.random(WEB, rate * 3.0, 1, (start, 50.0), &[80, 15, 5]).random(
        WEB,
        rate * 2.0,
        1,
        (50.0, all.1),
        &[5, 15, 80],
    );
    let mut ramp = trace();
    (0..30).for_each(|n| {
        _ = ramp.random(WEB, rate * f64::from(n + 1) / 12.0, 1, (f64::from(n) * 4.0, f64::from(n + 1) * 4.0), &[1])
    });
    let mut failing = trace();
    failing.random(WEB, rate, 1, all, &[1, 1]).random(Sent { fails: true, ..WEB }, rate / 100.0, 1, all, &[1, 1]);
    failing.sent.iter_mut().filter(|sent| (50.0..70.0).contains(&sent.at)).for_each(|sent| sent.fails = true);
    vec![
        ("even", trace().even(WEB, rate, all, 1).clone()),
        ("steady", trace().random(WEB, rate, 1, all, &[1]).clone()),
        (
            "balanced",
            trace().random(WEB, rate * 2.0, 1, all, &[1, 1, 1]).random(other, rate, 1, all, &[1, 1, 1]).clone(),
        ),
        (
            "skewed",
            trace()
                .random(WEB, rate * 2.0, 1, all, &[80, 15, 5])
                .random(other, rate / 4.0, 1, all, &[5, 15, 80])
                .clone(),
        ),
        ("clumped", trace().random(WEB, rate, rng.usize(2..8), all, &[1]).clone()),
        ("bursty", trace().random(WEB, rate, rng.usize(30..200), all, &[1]).even(WEB, 0.1, all, 1).clone()),
        ("sparse", trace().random(WEB, 0.6, 1, all, &[1; 8]).clone()),
        ("spiky", spiky),
        ("moving", moving),
        ("ramp", ramp),
        ("failing", failing),
    ]
}
