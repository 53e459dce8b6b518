//! What each key of a `limit` or `concurrency` rule has spent, in bounded memory.

use std::{hash::BuildHasher, mem::discriminant, sync::Arc, time::Duration};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{Call, pacer::Pacer, window::Window};
use crate::{Moment, quantity::Rate, rules::Per};

const MOST_KEYS: usize = 65_536;
/// The first keys get all the room that they can need, so that a rule with few keys stops allocating at once.
const ROOMY_KEYS: usize = 256;
/// How many keys a full table looks at to choose the one that it forgets.
const SAMPLE: usize = 16;
const MOST_VALUES: usize = 8;

type Keys = SmallVec<[u64; 2]>;

pub(super) struct Budget {
    measure: Measure,
    pub(super) per: Per,
    shared: Arc<Shared>,
}

pub(super) enum Measure {
    Strict(Rate),
    Paced(Pacer),
    InFlight(u32),
}

/// Room for a request in a budget, which stays locked until this is dropped.
pub(super) struct Claim<'a> {
    measure: &'a Measure,
    table: MutexGuard<'a, Table>,
    keys: Keys,
}

#[derive(Default)]
struct Shared {
    /// Keys are kept as seeded hashes: they are often secrets, and of any length.
    hasher: RandomState,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    accounts: IndexMap<u64, Account, RandomState>,
    /// Where the search for a key to forget goes on from.
    hand: usize,
    forgotten: u64,
}

/// Each measure uses its own fields.
#[derive(Default)]
struct Account {
    window: Window,
    rested: Moment,
    last_spent: Moment,
    in_flight: u32,
    was_refused: bool,
}

impl Budget {
    /// Goes on from what was spent of `earlier`, if that counted the same thing.
    pub(super) fn new(measure: Measure, per: Per, earlier: Option<&Self>) -> Self {
        let earlier = earlier.filter(|old| old.per == per && discriminant(&old.measure) == discriminant(&measure));
        Self { measure, per, shared: earlier.map(|old| Arc::clone(&old.shared)).unwrap_or_default() }
    }

    /// Finds room for the request, or tells how long it would have to wait.
    #[inline]
    pub(super) fn claim(&self, call: &Call<'_>, now: Moment) -> Result<Claim<'_>, Option<Duration>> {
        let mut keys = Keys::new();
        self.keys(call, &mut keys);
        let mut table = self.shared.table.lock();
        for key in &keys {
            match table.accounts.get_mut(key) {
                Some(account) => self.measure.check(account, now).inspect_err(|_| account.was_refused = true)?,
                None => self.measure.check(&mut Account::default(), now)?,
            }
        }
        Ok(Claim { measure: &self.measure, table, keys })
    }

    /// Ends a request that was in flight.
    pub(super) fn release(&self, key: u64) {
        if let Some(account) = self.shared.table.lock().accounts.get_mut(&key) {
            account.in_flight = account.in_flight.saturating_sub(1);
        }
    }

    pub(super) fn forgotten(&self) -> u64 {
        self.shared.table.lock().forgotten
    }

    /// A request that gives several values spends from each, since the app may read any of them. One that gives none,
    /// or absurdly many, spends from a budget that all such requests share.
    #[inline]
    fn keys(&self, call: &Call<'_>, keys: &mut Keys) {
        let hasher = &self.shared.hasher;
        let most = MOST_VALUES + 1;
        match &self.per {
            Per::Node => return keys.push(0),
            Per::Caller => return keys.push(hasher.hash_one(call.caller.label())),
            Per::Address => return keys.push(hasher.hash_one(call.caller.address)),
            Per::Header(name) => {
                keys.extend(call.headers.get_all(name).iter().take(most).map(|value| hasher.hash_one(value)))
            }
            Per::Query(name) => {
                let pairs = form_urlencoded::parse(call.uri.query().unwrap_or_default().as_bytes());
                keys.extend(pairs.filter(|(key, _)| key == name).take(most).map(|(_, value)| hasher.hash_one(value)));
            }
        }
        if keys.is_empty() || keys.len() == most {
            keys.push(0);
        }
        keys.sort_unstable();
        keys.dedup();
    }
}

impl Claim<'_> {
    /// Spends the room, calling `hold` with each key that must be released when the request ends.
    #[inline]
    pub(super) fn spend(&mut self, now: Moment, mut hold: impl FnMut(u64)) {
        for &key in &self.keys {
            let place =
                self.table.accounts.get_index_of(&key).unwrap_or_else(|| self.table.open(key, self.measure, now));
            let account = &mut self.table.accounts[place];
            match self.measure {
                Measure::Strict(rate) => account.window.spend(*rate, now),
                Measure::Paced(pacer) => {
                    account.rested = pacer.ask(account.rested, now).unwrap_or(account.rested);
                    account.last_spent = account.last_spent.max(now);
                }
                Measure::InFlight(_) => {
                    account.in_flight += 1;
                    hold(key);
                }
            }
        }
    }
}

impl Measure {
    pub(super) fn rate(rate: Rate, burst: Option<u32>) -> Self {
        burst.and_then(|burst| Pacer::new(rate, burst)).map_or(Self::Strict(rate), Self::Paced)
    }

    #[inline]
    fn check(&self, account: &mut Account, now: Moment) -> Result<(), Option<Duration>> {
        match self {
            Self::Strict(rate) if account.window.spent(*rate, now) >= rate.count => {
                Err(account.window.wait(*rate, now))
            }
            Self::Paced(pacer) => {
                // What was spent under a slower rate comes back at this one.
                account.rested = account.rested.min(account.last_spent + pacer.refill);
                pacer.ask(account.rested, now).map(drop).map_err(Some)
            }
            Self::InFlight(most) if account.in_flight >= *most => Err(None),
            _ => Ok(()),
        }
    }

    /// How much forgetting the account would give back.
    fn owed(&self, account: &mut Account, now: Moment) -> u64 {
        match self {
            Self::Strict(rate) => account.window.spent(*rate, now).into(),
            Self::Paced(_) => account.rested.0.saturating_sub(now.0),
            Self::InFlight(_) => account.in_flight.into(),
        }
    }
}

impl Table {
    /// Makes an account, in place of one that owes nothing if there is one at hand. A full table forgets the account
    /// that owes least, and one that has been refused last of all: a flood of keys buys a heavy one no fresh budget.
    #[cold]
    fn open(&mut self, key: u64, measure: &Measure, now: Moment) -> usize {
        let len = self.accounts.len();
        let full = len >= MOST_KEYS;
        let mut places = (0..len.min(if full { SAMPLE } else { 2 })).map(|step| (self.hand + step) % len);
        let cheapest = places.clone().map(|place| {
            let account = &mut self.accounts[place];
            let owed = measure.owed(account, now);
            (owed > 0 && account.was_refused, owed, place)
        });
        let account = match cheapest.min() {
            Some((_, 0, place)) => {
                self.accounts.swap_remove_index(place).map(|(_, spare)| Account { was_refused: false, ..spare })
            }
            // Requests in flight are bounded by the server, and forgetting one would spoil the count.
            Some((_, _, place)) if full && !matches!(measure, Measure::InFlight(_)) => {
                self.forgotten += 1;
                self.accounts.swap_remove_index(place).and(None)
            }
            _ => (len < ROOMY_KEYS && matches!(measure, Measure::Strict(_)))
                .then(|| Account { window: Window::with_room(), ..Account::default() }),
        };
        self.hand = places.next_back().map_or(0, |place| place + 1);
        self.accounts.insert_full(key, account.unwrap_or_default()).0
    }
}
