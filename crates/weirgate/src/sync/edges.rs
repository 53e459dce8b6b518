//! Finds the topology's edges in a bucket's counts, so that calls pay nothing for them.

use weirgate_core::traffic::{Link, Report, Series};
use weirgate_store::registry::{EdgeKind, EdgeLog, NAMELESS};

use crate::state::State;

pub(super) fn note(log: &mut EdgeLog, report: &Report, state: &State) {
    let (views, directory, now) = (state.views.load(), state.directory.load(), state.store_time());
    let own = if state.is_named { state.id.service.as_str() } else { NAMELESS };
    let in_book: foldhash::HashSet<&str> = directory.book.values().map(|caller| caller.name()).collect();
    for Series { link, peer, .. } in
        report.rows.iter().map(|row| &row.series).filter(|series| series.peer != Series::OVERFLOW)
    {
        match link {
            Link::Callee if views.is_service(peer) => log.note(own, peer, EdgeKind::Service, now),
            Link::Callee => log.note(own, peer, EdgeKind::External, now),
            // A service draws its own edges.
            Link::Caller if in_book.contains(peer.as_str()) && !views.is_service(peer) => {
                log.note(peer, own, EdgeKind::AddressBook, now)
            }
            Link::Caller | Link::InferredCaller => {}
        }
    }
}
