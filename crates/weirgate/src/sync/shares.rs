//! Keeps this node's shares of its fleet limits in step with the demand. With no such limit, it calls nothing.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use weirgate_core::traffic::Bucket;
use weirgate_store::Store;

use crate::{
    clock,
    state::{Job, State},
};

const ROUND_MILLIS: u64 = Bucket::SECONDS * 1000;
/// Nodes write within the first span of a round, and read within as long again from the second.
const JITTER_MILLIS: u64 = 300;
const READ_AFTER: Duration = Duration::from_millis(800);

pub(super) async fn follow(state: &State, store: &Store) {
    let mut exchange = store.exchange(&state.id, &state.instance);
    let jitter = || Duration::from_millis(fastrand::u64(..JITTER_MILLIS));
    let mut was_heard = true;
    loop {
        let now = state.store_time();
        let round = now / ROUND_MILLIS + 1;
        sleep(Duration::from_millis(round * ROUND_MILLIS - now)).await;
        let (began, demand) = (Instant::now(), state.engine.take_demand(clock::now()));
        if demand.is_empty() {
            state.observe(Job::Shares, Ok(()));
            sleep(READ_AFTER).await;
            continue;
        }
        let heard = async {
            sleep(jitter()).await;
            exchange.tell(round, demand).await?;
            sleep_until(began + READ_AFTER + jitter()).await;
            exchange.hear(round).await
        };
        let fleet = state.observe(Job::Shares, heard.await);
        // Just after an outage, the nodes that have not got through yet would seem to be gone.
        if let Some(fleet) = fleet.as_ref().filter(|_| was_heard) {
            state.engine.divide(&state.instance, fleet);
        }
        was_heard = fleet.is_some();
        sleep_until(began + READ_AFTER).await;
    }
}
