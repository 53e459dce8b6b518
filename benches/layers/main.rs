//! The nanoseconds that each layer adds to a request, with no sockets in the way.
//!
//! `cargo bench -p weirgate-benches --bench layers`

mod cases;
mod stopwatch;

use std::error::Error;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (first, second) = (tempfile::tempdir()?, tempfile::tempdir()?);
    report("inbound", cases::inbound(first.path()).await?).await;
    report("outbound", cases::outbound(second.path()).await?).await;
    Ok(())
}

async fn report(title: &str, cases: Vec<stopwatch::Case>) {
    // The peers' breaker awaits a tokio mutex, which would otherwise run out of its turn on the runtime.
    let times = tokio::task::unconstrained(async { stopwatch::race(cases) }).await;
    let (bare, peers) = (times[0].1, times.iter().find(|(name, _)| *name == cases::PEERS).map(|(_, time)| *time));
    println!("{title}: the bare service takes {bare:.0} ns, and each of these adds");
    for (name, time) in &times[1..] {
        let share = peers.map(|peers| format!("{:.3} of the peers", (time - bare) / (peers - bare)));
        println!("  {name:64} {:6.0} ns  {}", time - bare, share.unwrap_or_default());
    }
}
