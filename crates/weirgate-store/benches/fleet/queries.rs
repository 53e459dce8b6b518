//! Times the queries over a whole namespace, with no command or console around them.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use weirgate_core::{Name, history::Hour};
use weirgate_store::{
    Store,
    traffic::{Grouping, Query, Side},
};

/// Prints the median of five runs of each, on a store that `fill` has written.
pub(crate) async fn run(url: &str) {
    let (store, now) = (Store::open(url).unwrap(), SystemTime::now());
    let hour = Hour::at(now.duration_since(UNIX_EPOCH).unwrap().as_secs()).0;
    // A range that starts in an hour's first quarter reads four blocks of that hour.
    let worst = UNIX_EPOCH + Duration::from_secs((hour - 47) * Hour::SECONDS + 60);
    for (range, from) in [("15 minutes", now - Duration::from_secs(900)), ("two days", worst)] {
        for (grouping, peer) in [("totals", false), ("by peer", true)] {
            let (by, sides) = (Grouping { peer, ..Grouping::default() }, vec![Side::Inbound, Side::Outbound]);
            let query = Query { until: Some(now), sides, by, ..Query::since(from) };
            let (mut times, mut services) = (Vec::new(), 0);
            for _ in 0..5 {
                let started = Instant::now();
                services = store.overview(&Name::default_namespace(), &query).await.unwrap().len();
                times.push(started.elapsed());
            }
            times.sort();
            println!("{services} services, {range}, {grouping}: {} ms", times[2].as_millis());
        }
    }
}
