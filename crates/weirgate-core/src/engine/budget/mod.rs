//! The budget of a `limit` or `concurrency` rule.

mod account;
mod crowd;
mod pacer;
mod share;
mod table;
mod window;

use std::{hash::BuildHasher, mem::discriminant, net::IpAddr, sync::Arc, time::Duration};

use foldhash::fast::RandomState;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

pub(super) use self::window::GROUPS;
use self::{
    account::{Account, Measure},
    share::{Shares, Whole},
    table::Table,
};
use super::{Call, permit::TOKEN_BITS, tab::Tab};
use crate::{
    Moment, Name,
    rules::{Kind, Per, Priorities, Scope},
};

const MOST_VALUES: usize = 8;

type Keys = SmallVec<[u64; 2]>;

pub(super) struct Budget {
    measure: Measure,
    pub(super) per: Per,
    /// Set for a fleet limit.
    whole: Option<Whole>,
    /// Set for a limit that is fair.
    priorities: Option<Priorities>,
    shared: Arc<Shared>,
}

/// Room for a request in a budget, which stays locked until this is dropped.
pub(super) struct Claim<'a> {
    measure: &'a Measure,
    books: MutexGuard<'a, Books>,
    keys: Keys,
    caller: u64,
}

/// What outlives an edit.
#[derive(Default)]
struct Shared {
    /// Keys are kept as hashes: they are often secrets, and of any length.
    hasher: RandomState,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    table: Table,
    shares: Option<Box<Shares>>,
}

impl Budget {
    /// The budget of a rule that has one. It goes on from what was spent of `earlier`, if that counted the same thing.
    pub(super) fn new(kind: &Kind, home: &Name, earlier: Option<&Self>) -> Option<Self> {
        let (measure, per, fleet, priorities) = match kind {
            Kind::Limit { rate, burst, per, scope, fair, priority } => {
                let fleet = (*scope == Scope::Fleet).then_some((*rate, *burst));
                (Measure::rate(*rate, *burst), per, fleet, fair.then(|| priority.seen_from(home)))
            }
            Kind::Concurrency { max_in_flight, per } => (Measure::InFlight(*max_in_flight), per, None, None),
            _ => return None,
        };
        let earlier = earlier.filter(|old| {
            old.per == *per && old.is_fleet() == fleet.is_some() && discriminant(&old.measure) == discriminant(&measure)
        });
        let shared = earlier.map(|old| Arc::clone(&old.shared)).unwrap_or_default();
        if let Some(whole) = fleet {
            let mut books = shared.books.lock();
            books.table.reports = true;
            books.shares.get_or_insert_with(|| Box::new(Shares::new(whole))).change_whole(whole);
        }
        Some(Self { measure, per: per.clone(), whole: fleet, priorities, shared })
    }

    /// Whether a thread can be given room in advance, which takes a strict count and one key for each caller.
    pub(super) fn gives_tabs(&self) -> bool {
        matches!(self.measure, Measure::Strict(..)) && matches!(self.per, Per::Node | Per::Caller)
    }

    /// Finds room for the request, or tells how long it would have to wait.
    #[inline]
    pub(super) fn claim(&self, call: &Call<'_>, now: Moment) -> Result<Claim<'_>, Option<Duration>> {
        let mut keys = Keys::new();
        self.keys(call, &mut keys);
        let member = self.priorities.as_ref().map(|priorities| {
            (
                self.shared.hasher.hash_one((call.caller.label(), call.caller.inferred)),
                priorities.of(call.caller.proven()),
            )
        });
        let mut books = self.shared.books.lock();
        let (Books { table, shares }, mut caller) = (&mut *books, 0);
        shares.iter_mut().for_each(|shares| shares.begin(now));
        for &key in &keys {
            let measure = shares.as_ref().map_or(&self.measure, |shares| shares.measure(key));
            if self.per == Per::Node || self.is_fleet() {
                let account = table.account(key, measure, now);
                match member {
                    Some((id, priority)) => caller = account.crowd.get_or_insert_default().join(id, priority, now),
                    None => account.crowd = None,
                }
                account.check(measure, caller, now)?;
            } else {
                // A request that is refused opens no account.
                table.accounts.get_mut(&key).unwrap_or(&mut Account::default()).check(measure, caller, now)?;
            }
        }
        Ok(Claim { measure: &self.measure, books, keys, caller })
    }

    /// Ends a request that was in flight.
    pub(super) fn release(&self, key: u64) {
        if let Some(account) = self.shared.books.lock().table.accounts.get_mut(&key) {
            account.in_flight = account.in_flight.saturating_sub(1);
        }
    }

    pub(super) fn forgotten(&self) -> u64 {
        self.shared.books.lock().table.forgotten
    }

    /// A request that gives several values spends from each, since the app may read any of them. One that gives none,
    /// or absurdly many, spends from a budget that all such requests share.
    #[inline]
    fn keys(&self, call: &Call<'_>, keys: &mut Keys) {
        let most = MOST_VALUES + 1;
        match (&self.per, call.caller.address) {
            (Per::Node, _) | (Per::Address, None) => return keys.push(0),
            (Per::Caller, _) => return keys.push(self.key(call.caller.label().as_bytes())),
            (Per::Address, Some(IpAddr::V4(address))) => return keys.push(self.key(&address.octets())),
            (Per::Address, Some(IpAddr::V6(address))) => return keys.push(self.key(&address.octets())),
            (Per::Header(name), _) => {
                keys.extend(call.headers.get_all(name).iter().take(most).map(|value| self.key(value.as_bytes())))
            }
            (Per::Query(name), _) => {
                let pairs = form_urlencoded::parse(call.uri.query().unwrap_or_default().as_bytes());
                keys.extend(
                    pairs.filter(|(key, _)| key == name).take(most).map(|(_, value)| self.key(value.as_bytes())),
                );
            }
        }
        if keys.is_empty() || keys.len() == most {
            keys.push(0);
        }
        keys.sort_unstable();
        keys.dedup();
    }

    /// The nodes of a fleet must agree on a key, so theirs cannot be seeded.
    #[inline]
    fn key(&self, value: &[u8]) -> u64 {
        let hash = if self.is_fleet() {
            blake3::hash(value).as_bytes().first_chunk().map_or(0, |first| u64::from_le_bytes(*first))
        } else {
            self.shared.hasher.hash_one(value)
        };
        hash % (1 << TOKEN_BITS)
    }
}

impl Claim<'_> {
    /// Spends the room, calling `hold` with each key that must be released when the request ends.
    #[inline]
    pub(super) fn spend(&mut self, tab: Option<&Arc<Tab>>, now: Moment, mut hold: impl FnMut(u64)) {
        let Books { table, shares } = &mut *self.books;
        for &key in &self.keys {
            let measure = shares.as_ref().map_or(self.measure, |shares| shares.measure(key));
            table.account(key, measure, now).spend(measure, self.caller, tab, now);
            if matches!(measure, Measure::InFlight(_)) {
                hold(key);
            }
        }
    }
}
