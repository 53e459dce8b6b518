//! The accounts of a rule's keys, in bounded memory.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::account::{Account, Measure};
use crate::Moment;

const MOST_KEYS: usize = 65_536;
/// The first keys get all the room that they can need, so that a rule with few keys stops allocating at once.
const ROOMY_KEYS: usize = 256;
/// How many keys a full table looks at to choose the one that it forgets.
const SAMPLE: usize = 16;

#[derive(Default)]
pub(super) struct Table {
    pub(super) accounts: IndexMap<u64, Account, RandomState>,
    /// Where the search for a key to forget goes on from.
    hand: usize,
    pub(super) forgotten: u64,
    /// Whether an account that owes nothing is kept until the fleet has been told of its requests.
    pub(super) reports: bool,
}

impl Table {
    #[inline]
    pub(super) fn account(&mut self, key: u64, measure: &Measure, now: Moment) -> &mut Account {
        let place = self.accounts.get_index_of(&key).unwrap_or_else(|| self.open(key, measure, now));
        &mut self.accounts[place]
    }

    /// Makes an account, in place of one that owes nothing if there is one at hand. A full table forgets the account
    /// that owes least, and one that has been refused last of all: a flood of keys buys a heavy one no fresh budget.
    #[cold]
    fn open(&mut self, key: u64, measure: &Measure, now: Moment) -> usize {
        let len = self.accounts.len();
        let full = len >= MOST_KEYS;
        let mut places = (0..len.min(if full { SAMPLE } else { 2 })).map(|step| (self.hand + step) % len);
        let cheapest = places.clone().map(|place| {
            let account = &mut self.accounts[place];
            let owed = account.owed(measure, now).max((self.reports && account.asked > 0).into());
            (owed > 0 && account.was_refused, owed, place)
        });
        let account = match cheapest.min() {
            Some((_, 0, place)) => self.accounts.swap_remove_index(place).map(|(_, mut spare)| {
                spare.was_refused = false;
                spare
            }),
            // Requests in flight are bounded by the server, and forgetting one would spoil the count.
            Some((_, _, place)) if full && !matches!(measure, Measure::InFlight(_)) => {
                self.forgotten += 1;
                self.accounts.swap_remove_index(place).and(None)
            }
            _ => (len < ROOMY_KEYS && matches!(measure, Measure::Strict(..))).then(Account::with_room),
        };
        self.hand = places.next_back().map_or(0, |place| place + 1);
        self.accounts.insert_full(key, account.unwrap_or_default()).0
    }
}
