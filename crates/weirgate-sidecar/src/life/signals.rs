//! What signals mean.

use std::{future::poll_fn, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use super::child::Child;
use crate::Error;

const STOPPING: [Signal; 3] = [Signal::TERM, Signal::INT, Signal::QUIT];
const FOR_THE_APP: [Signal; 4] = [Signal::HUP, Signal::USR1, Signal::USR2, Signal::WINCH];

pub(super) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub(super) fn listen(has_child: bool) -> Result<Self, Error> {
        let for_child = FOR_THE_APP.into_iter().chain([Signal::CHILD]).filter(|_| has_child);
        let listen = |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        STOPPING.into_iter().chain(for_child).map(listen).collect::<Result<_, _>>().map(Self).map_err(Error::System)
    }

    /// Passes signals on to the app until one says to stop. Gives none if the app ends first.
    pub(super) async fn stop(&mut self, child: &mut Child) -> Option<Signal> {
        loop {
            match self.next().await {
                Signal::CHILD if child.reap() => return None,
                Signal::CHILD => {}
                signal if STOPPING.contains(&signal) => return Some(signal),
                signal => child.signal(signal),
            }
        }
    }

    /// Waits to be told again to stop.
    pub(super) async fn hurry(&mut self, child: &mut Child) {
        while self.stop(child).await.is_none() {}
    }

    async fn next(&mut self) -> Signal {
        poll_fn(|cx| {
            let caught =
                self.0.iter_mut().find_map(|(signal, stream)| stream.poll_recv(cx).is_ready().then_some(*signal));
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
