//! The node's background thread: all that talks to the store or the disk. Requests never wait for it.

mod edges;
mod namespaces;
mod policy;
mod presence;
mod rules_file;
mod shares;
mod state_folder;
mod traffic;

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
pub(crate) use rules_file::RulesFile;
pub(crate) use state_folder::StateFolder;
pub use state_folder::default_state_dir;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};
use weirgate_core::discovery::Instance;
use weirgate_store::{
    Store,
    registry::{Heartbeat, Pulse},
    traffic::Retention,
};

use self::{namespaces::Namespaces, policy::Policy, presence::Registration, traffic::Traffic};
use crate::{
    Error,
    state::{Presence, State},
};

const START_PATIENCE: Duration = Duration::from_secs(3);
/// The registry is polled as often as the heartbeat goes, within these bounds.
const POLL: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(4));
const STOP_PATIENCE: Duration = Duration::from_secs(5);
const DROP_PATIENCE: Duration = Duration::from_secs(1);

/// What the thread is to look after.
pub(crate) struct Plan {
    pub(crate) store: Option<(StateFolder, Store)>,
    pub(crate) rules_file: Option<RulesFile>,
    pub(crate) retention: Retention,
    pub(crate) instance: Instance,
    pub(crate) pulse: Pulse,
}

/// The thread. Dropping this stops it.
pub(crate) struct Background {
    /// Closed when the thread has ended.
    stopping: watch::Sender<bool>,
    ended: Mutex<mpsc::Receiver<()>>,
}

pub(crate) async fn start(state: Arc<State>, plan: Plan) -> Result<Background, Error> {
    let (stopping, stop) = watch::channel(false);
    let (started, has_started) = oneshot::channel();
    let (alive, ended) = mpsc::channel::<()>();
    let log = tracing::dispatcher::get_default(Clone::clone);
    let work = move || {
        let _log = (!log.is::<tracing::subscriber::NoSubscriber>()).then(|| tracing::dispatcher::set_default(&log));
        match tokio::runtime::Builder::new_current_thread().enable_all().thread_name("weirgate-store").build() {
            Ok(runtime) => {
                runtime.block_on(run(&state, plan, started, stop.clone()));
                runtime.shutdown_timeout(DROP_PATIENCE);
            }
            Err(error) => drop(started.send(Err(error))),
        }
        drop((alive, stop));
    };
    thread::Builder::new().name("weirgate-sync".to_owned()).spawn(work).map_err(Error::Thread)?;
    let background = Background { stopping, ended: Mutex::new(ended) };
    has_started.await.unwrap_or_else(|gone| Err(std::io::Error::other(gone))).map_err(Error::Thread)?;
    Ok(background)
}

async fn run(
    state: &State,
    plan: Plan,
    started: oneshot::Sender<std::io::Result<()>>,
    mut stop: watch::Receiver<bool>,
) {
    let store = plan.store.as_ref().map(|(_, store)| store);
    let mut traffic = Traffic::new(state, store, plan.retention);
    let mut registration = store.filter(|_| state.is_named).map(|store| {
        let heartbeat = Heartbeat::new(store.registry(&state.id.namespace), plan.instance, plan.pulse);
        Registration { state, heartbeat, interval: plan.pulse.interval }
    });
    let with_store = async {
        let Some((folder, store)) = &plan.store else { return drop(started.send(Ok(()))) };
        let mut policy = state.is_named.then(|| Policy::new(state, store, folder));
        let namespaces = Namespaces { state, store, folder, poll: plan.pulse.interval.clamp(POLL.0, POLL.1) };
        let mut home = namespaces.follower(state.id.namespace.clone());
        // Callers are invited only once the node has what it takes to know them.
        let first_try = async {
            tokio::join!(maybe(policy.as_mut().map(Policy::refresh)), home.refresh());
            maybe(registration.as_mut().map(Registration::tell)).await;
        };
        let _ = timeout(START_PATIENCE, first_try).await;
        let others = namespaces.follow_others();
        let _ = started.send(Ok(()));
        tokio::join!(
            maybe(policy.as_mut().map(Policy::follow)),
            maybe(registration.as_mut().map(Registration::run)),
            maybe(state.is_named.then(|| shares::follow(state, store))),
            home.follow(),
            others
        );
    };
    let with_file = maybe(plan.rules_file.map(|file| file.follow(state)));
    tokio::select! {
        _ = async { tokio::join!(with_store, with_file, policy::end_rules(state), traffic.run()) } => {}
        _ = stop.wait_for(|stop| *stop) => {}
    }
    state.presence.send_replace(Presence::Leaving);
    let farewell = async { tokio::join!(maybe(registration.as_mut().map(Registration::tell)), traffic.finish()) };
    if timeout(STOP_PATIENCE, farewell).await.is_err() {
        tracing::warn!("the store is away, so the last counts are lost");
    }
}

async fn maybe(job: Option<impl Future>) {
    if let Some(job) = job {
        job.await;
    }
}

impl Background {
    pub(crate) async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}

impl Drop for Background {
    /// Waits a moment, because the process may be about to end.
    fn drop(&mut self) {
        self.stopping.send_replace(true);
        let _ = self.ended.get_mut().recv_timeout(DROP_PATIENCE);
    }
}
