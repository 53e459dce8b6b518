//! The nanoseconds that each layer adds to a request, with no sockets in the way.
//!
//! `cargo bench -p weirgate-benches --bench layers [-- inbound|crowded|threads|outbound]`

mod cases;
mod stopwatch;

use std::{error::Error, sync::Barrier, thread};

use weirgate::Node;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| asked.is_empty() || asked.iter().any(|word| word == part);
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?];
    if wants("inbound") {
        report("inbound", cases::inbound(folders[0].path()).await?).await;
    }
    if wants("crowded") {
        report("crowded", cases::crowded(folders[3].path()).await?).await;
    }
    if wants("threads") {
        let node = cases::plain_node(folders[1].path()).await?;
        let [one, two] = [1, 2].map(|threads| added_by_each(threads, &node));
        println!("threads on one route: one adds {one:.0} ns, and each of two {two:.0} ns: {:.2} times", two / one);
    }
    if wants("outbound") {
        report("outbound", cases::outbound(folders[2].path()).await?).await;
    }
    Ok(())
}

/// What the layer adds on the slowest of these threads, which all run the same case at the same time.
fn added_by_each(threads: usize, node: &Node) -> f64 {
    let turn = Barrier::new(threads);
    let run = || {
        let times = stopwatch::race(cases::threaded(node), || _ = turn.wait());
        times[1].1 - times[0].1
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads.into_iter().map(|thread| thread.join().expect("a result")).fold(0.0, f64::max)
    })
}

async fn report(title: &str, cases: Vec<stopwatch::Case>) {
    // The peers' breaker awaits a tokio mutex, which would otherwise run out of its turn on the runtime.
    let times = tokio::task::unconstrained(async { stopwatch::race(cases, || ()) }).await;
    let bare = times[0].1;
    let yardstick = times.iter().find(|(name, _)| [cases::PEERS, cases::SMALL].contains(name));
    println!("{title}: the bare service takes {bare:.0} ns, and each of these adds");
    for (name, time) in &times[1..] {
        let share = yardstick.map(|(_, first)| format!("{:.3} of the first", (time - bare) / (first - bare)));
        println!("  {name:64} {:6.0} ns  {}", time - bare, share.unwrap_or_default());
    }
}
