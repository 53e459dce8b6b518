//! A service's stamp: `TIME:RANDOM`, new with each change of its records.
//!
//! A large service's stamp goes on, after a space, with its latest changes. So a follower reads the records that changed
//! and not all of them, and a deploy costs each node as much as its instances, not their square.

/// With fewer records, reading them all is cheaper than every follower reading a longer stamp.
const LARGE: usize = 16;
const MOST_IDS: usize = 16;

/// For each change from the newest, the stamp before it and the ids of the records that it set or removed.
type Trail = Vec<(String, Vec<String>)>;

/// The stamp after a change to `ids` that leaves this many records.
pub(super) fn next(before: Option<&str>, ids: Vec<String>, records: usize, now: u64) -> String {
    let own = format!("{now}:{:08x}", fastrand::u32(..));
    let Some((before, earlier)) = before.filter(|_| records >= LARGE).map(parts) else { return own };
    let mut count = 0;
    let fits = |(_, ids): &(String, Vec<String>)| {
        count += ids.len();
        count <= MOST_IDS
    };
    let trail: Trail = [(before.to_owned(), ids)].into_iter().chain(earlier).take_while(fits).collect();
    format!("{own} {}", serde_json::json!(trail))
}

/// The ids of the records that have changed between two stamps, if `latest` tells.
pub(super) fn changed_since(known: &str, latest: &str) -> Option<Vec<String>> {
    let ((known, _), (_, trail)) = (parts(known), parts(latest));
    let last = trail.iter().position(|(before, _)| before == known)?;
    Some(trail.into_iter().take(last + 1).flat_map(|(_, ids)| ids).collect())
}

fn parts(stamp: &str) -> (&str, Trail) {
    let (own, trail) = stamp.split_once(' ').unwrap_or((stamp, ""));
    (own, serde_json::from_str(trail).unwrap_or_default())
}
