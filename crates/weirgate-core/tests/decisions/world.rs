//! An engine and its gate, with a clock that the test moves.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use http::{Request, StatusCode};
use proptest::test_runner::{Config, RngSeed};
use weirgate_core::{
    Moment, Name, document,
    engine::{Call, Caller, Engine, Refusal, Verdict},
    gate::{Gate, Passage, Visit},
};

pub(crate) const OK: Verdict = Verdict::Status(StatusCode::OK);
pub(crate) const FAILURE: Verdict = Verdict::Status(StatusCode::INTERNAL_SERVER_ERROR);

pub(crate) struct World {
    pub(crate) engine: Arc<Engine>,
    pub(crate) gate: Gate,
    pub(crate) now: Moment,
}

impl World {
    pub(crate) fn new(rules: &str) -> Self {
        let engine = Arc::new(Engine::new(Name::default_namespace()));
        let world = Self { gate: Gate::new(Arc::clone(&engine)), engine, now: Moment(1) };
        world.load(rules);
        world
    }

    pub(crate) fn load(&self, rules: &str) {
        let rules = document::read_file("rules.toml", format!("[rules]\n{rules}").as_bytes());
        self.engine.load(&[&rules.unwrap_or_else(|error| panic!("{error}"))], UNIX_EPOCH);
    }

    pub(crate) fn wait(&mut self, millis: u64) {
        self.now = self.now + Duration::from_millis(millis);
    }

    pub(crate) fn send(&self, request: &Request<()>, caller: Caller<'_>) -> Result<Passage, Refusal> {
        self.enter(&Visit { call: Call::new(request, caller), matched: None, grpc: false, callee: None })
    }

    pub(crate) fn enter(&self, visit: &Visit<'_>) -> Result<Passage, Refusal> {
        let mut passage = None;
        self.gate.enter(visit, self.now, &mut passage).map(|()| passage.unwrap())
    }

    /// `line` is such as `GET /orders`.
    pub(crate) fn ask(&self, line: &str, caller: Caller<'_>) -> Result<Passage, Refusal> {
        let (verb, target) = line.split_once(' ').unwrap();
        self.send(&Request::builder().method(verb).uri(format!("http://app{target}")).body(()).unwrap(), caller)
    }

    pub(crate) fn get(&self) -> Result<Passage, Refusal> {
        self.ask("GET /", Caller::default())
    }

    /// The rule that refuses, or `pass`.
    pub(crate) fn decide(&self, line: &str, caller: Caller<'_>) -> String {
        self.ask(line, caller).map_or_else(|refusal| refusal.rule().to_owned(), |_| "pass".to_owned())
    }

    pub(crate) fn passes(&self, line: &str, caller: Caller<'_>, tries: usize) -> usize {
        (0..tries).filter(|_| self.ask(line, caller).is_ok()).count()
    }

    pub(crate) fn answer(&self, mut permit: Passage, verdict: Verdict) {
        permit.answered(self.now);
        permit.finish(verdict, true, || self.now);
    }

    /// Sends `count` requests that end at once, and tells how many were let through.
    pub(crate) fn serve(&self, count: usize, verdict: Verdict) -> usize {
        (0..count).filter_map(|_| self.get().ok()).map(|permit| self.answer(permit, verdict)).count()
    }

    pub(crate) fn tallies(&self) -> Vec<(String, u64, u64)> {
        self.engine.take_tallies().into_iter().map(|tally| (tally.rule, tally.refused, tally.shadowed)).collect()
    }
}

pub(crate) fn nobody() -> Caller<'static> {
    Caller::default()
}

pub(crate) fn named(name: &str) -> Caller<'_> {
    Caller { name: Some(name), ..Caller::default() }
}

pub(crate) fn from(address: &str) -> Caller<'static> {
    Caller { address: Some(address.parse().unwrap()), ..Caller::default() }
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
