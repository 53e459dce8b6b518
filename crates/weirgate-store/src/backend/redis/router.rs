//! Gets each command to the server that should answer it: the only one, the sentinels' primary, or a cluster's shard.
//!
//! A cluster is learned from its redirects, a hash tag at a time. So a node connects only to the shards that it uses.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::{Cmd, Pipeline, RedisError, RedisResult, Value, aio::MultiplexedConnection, cmd, from_redis_value};
use tokio::{
    sync::OnceCell,
    time::{Instant, sleep},
};

use super::{
    dial,
    url::{Address, Layout, Login, Url},
};

/// How often the sentinels or the cluster are asked about their servers while nothing fails.
const REVIEW: Duration = Duration::from_secs(30);
const ROUNDS: u32 = 8;

pub(super) struct Router {
    pub(super) url: Url,
    state: Mutex<State>,
}

/// A command whose keys all have the hash tag `tag`.
pub(super) struct Call<'a> {
    pub(super) tag: &'a str,
    pub(super) command: Cmd,
}

type Line = Arc<OnceCell<MultiplexedConnection>>;

#[derive(Default)]
struct State {
    lines: HashMap<Address, Line>,
    /// Where commands go that have no known owner, and since when.
    home: Option<(Address, Instant)>,
    owners: HashMap<String, Address>,
    /// The members that the cluster last told of, in case the seeds are gone.
    members: Vec<Address>,
}

/// Forgets a server unless it answers. Being a guard, it also does so for a caller that gives up waiting.
struct Doubt<'a> {
    router: &'a Router,
    address: &'a Address,
    line: Option<Line>,
}

impl Router {
    pub(super) fn new(url: Url) -> Self {
        Self { url, state: Mutex::default() }
    }

    /// Answers each call, in order. Unless they are `repeatable`, none that may have been applied is sent again.
    pub(super) async fn run(&self, calls: &[Call<'_>], repeatable: bool) -> RedisResult<Vec<Value>> {
        let mut answers = vec![Value::Nil; calls.len()];
        let mut open: Vec<(usize, Option<Address>)> = (0..calls.len()).map(|index| (index, None)).collect();
        let (mut round, mut may_reconnect) = (0, true);
        while !open.is_empty() {
            round += 1;
            let mut batches: BTreeMap<Address, (Pipeline, Vec<Option<usize>>)> = BTreeMap::new();
            for (index, asked) in open.drain(..) {
                let Call { tag, command } = &calls[index];
                let owner = asked.clone().or_else(|| self.state.lock().owners.get(*tag).cloned());
                let address = if let Some(owner) = owner { owner } else { self.home().await? };
                let (pipeline, indexes) = batches.entry(address).or_default();
                if asked.is_some() {
                    pipeline.cmd("ASKING");
                    indexes.push(None);
                }
                pipeline.add_command(command.clone());
                indexes.push(Some(index));
            }
            let exchanges = batches.iter().map(|(address, (pipeline, _))| self.exchange(address, pipeline));
            let mut busy = false;
            for (replies, (address, (_, indexes))) in join_all(exchanges).await.into_iter().zip(&batches) {
                let replies = match replies {
                    Ok(replies) => replies,
                    // Most likely an idle connection that the server has closed, or a server that has been replaced.
                    Err(error) if repeatable && may_reconnect && error.is_io_error() && !error.is_timeout() => {
                        may_reconnect = false;
                        open.extend(indexes.iter().flatten().map(|index| (*index, None)));
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                for (index, reply) in indexes.iter().zip(replies).filter_map(|(index, reply)| Some(((*index)?, reply)))
                {
                    let Value::ServerError(error) = reply else {
                        answers[index] = reply;
                        continue;
                    };
                    let error = RedisError::from(error);
                    let mut asked = None;
                    match (error.code().filter(|_| round < ROUNDS), self.redirect(&error, address)) {
                        (Some("MOVED"), Some(owner)) => {
                            self.state.lock().owners.insert(calls[index].tag.to_owned(), owner);
                        }
                        (Some("ASK"), Some(importer)) => asked = Some(importer),
                        (Some("TRYAGAIN"), _) => busy = true,
                        (Some("READONLY" | "MASTERDOWN" | "CLUSTERDOWN"), _) => {
                            self.forget(address);
                            if round > 1 {
                                return Err(error);
                            }
                        }
                        _ => return Err(error),
                    }
                    open.push((index, asked));
                }
            }
            if busy {
                sleep(Duration::from_millis(25) * round).await;
            }
        }
        Ok(answers)
    }

    /// Asks one server.
    pub(super) async fn ask(&self, address: &Address, command: Cmd) -> RedisResult<Value> {
        let replies = self.exchange(address, Pipeline::new().add_command(command)).await?;
        replies.into_iter().next().unwrap_or(Value::Nil).extract_error()
    }

    /// Every server that takes writes.
    pub(super) async fn primaries(&self) -> RedisResult<BTreeSet<Address>> {
        let home = self.home().await?;
        Ok(match self.url.layout {
            Layout::Cluster => self.shards(&home).await?.into_iter().filter_map(|s| s.into_iter().next()).collect(),
            _ => BTreeSet::from([home]),
        })
    }

    /// A server that can answer or redirect any command.
    pub(super) async fn home(&self) -> RedisResult<Address> {
        let (known, mut candidates) = {
            let state = self.state.lock();
            (state.home.clone(), [&self.url.seeds[..], &state.members].concat())
        };
        match (&self.url.layout, &known) {
            (Layout::Single, _) => return Ok(self.url.seeds[0].clone()),
            (_, Some((home, since))) if since.elapsed() < REVIEW => return Ok(home.clone()),
            _ => fastrand::shuffle(&mut candidates),
        }
        // A home that works stays, whether or not the review ends well.
        if let Some((home, _)) = &known {
            self.state.lock().home = Some((home.clone(), Instant::now()));
            candidates.truncate(1);
            if matches!(self.url.layout, Layout::Cluster) {
                candidates = vec![home.clone()];
            }
        }
        let mut failure = io::Error::other("no server is known").into();
        for candidate in candidates {
            let found = match &self.url.layout {
                Layout::Sentinel { primary, login } => dial::in_time(self.primary(&candidate, primary, login)).await,
                _ => dial::in_time(self.shards(&candidate)).await.map(|shards| {
                    self.state.lock().members = shards.concat();
                    candidate
                }),
            };
            match found {
                Ok(home) => {
                    self.state.lock().home = Some((home.clone(), Instant::now()));
                    return Ok(home);
                }
                Err(error) => failure = error,
            }
        }
        known.map(|(home, _)| home).ok_or(failure)
    }

    /// Has the next command look for a new home, if this is the present one.
    pub(super) fn review(&self, address: &Address) {
        self.state.lock().home.take_if(|(home, _)| home == address);
    }

    async fn primary(&self, sentinel: &Address, name: &str, login: &Login) -> RedisResult<Address> {
        let mut connection = dial::commands(sentinel, login, self.url.tls.as_ref()).await?;
        let found: Option<(String, u16)> =
            cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(&mut connection).await?;
        let (host, port) = found.ok_or_else(|| io::Error::other(format!("{sentinel} knows no primary {name:?}")))?;
        Ok(Address::Tcp(host, port))
    }

    /// For each range of slots, its primary and then its replicas.
    async fn shards(&self, member: &Address) -> RedisResult<Vec<Vec<Address>>> {
        let ranges: Vec<Vec<Value>> = from_redis_value(self.ask(member, cmd("CLUSTER").arg("SLOTS").take()).await?)?;
        let address = |server: &Value| {
            let [host, Value::Int(port), ..] = server.as_sequence()? else { return None };
            let host: Option<String> = from_redis_value(host.clone()).ok()?;
            Some(beside(member, &host.unwrap_or_default(), u16::try_from(*port).ok()?))
        };
        Ok(ranges.iter().map(|range| range.iter().skip(2).filter_map(address).collect()).collect())
    }

    fn redirect(&self, error: &RedisError, from: &Address) -> Option<Address> {
        let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
        matches!(self.url.layout, Layout::Cluster).then_some(beside(from, host, port.parse().ok()?))
    }

    async fn exchange(&self, address: &Address, pipeline: &Pipeline) -> RedisResult<Vec<Value>> {
        let line = self.state.lock().lines.entry(address.clone()).or_default().clone();
        let mut doubt = Doubt { router: self, address, line: Some(line.clone()) };
        let connect = || dial::commands(address, &self.url.login, self.url.tls.as_ref());
        let mut connection = line.get_or_try_init(connect).await?.clone();
        let replies = connection.send_packed_commands(pipeline, 0, pipeline.len()).await?;
        doubt.line = None;
        Ok(replies)
    }

    fn forget(&self, address: &Address) {
        self.review(address);
        let mut state = self.state.lock();
        state.lines.remove(address);
        state.owners.retain(|_, owner| owner != address);
    }
}

/// A cluster member's address. One with no host is on the host of the member that told of it.
fn beside(teller: &Address, host: &str, port: u16) -> Address {
    match teller {
        Address::Tcp(own, _) if host.is_empty() => Address::Tcp(own.clone(), port),
        _ => Address::Tcp(host.trim_matches(['[', ']']).to_owned(), port),
    }
}

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        let Some(line) = &self.line else { return };
        let current = self.router.state.lock().lines.get(self.address).is_some_and(|now| Arc::ptr_eq(now, line));
        if current {
            self.router.forget(self.address);
        }
    }
}
