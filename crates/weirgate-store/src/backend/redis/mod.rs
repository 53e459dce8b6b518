//! The backend for Redis and Valkey.

mod dial;
mod hints;
mod router;
mod script;
mod url;

use std::{
    collections::BTreeMap,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use redis::{ErrorKind, RedisError, RedisResult, Value, cmd, from_redis_value};

use self::{
    router::{Call, Router},
    script::Script,
    url::{Layout, Url},
};
use super::{Backend, Expect, Fields, Read, Server, Write};
use crate::{Error, key::Key};

const PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Redis {
    router: Arc<Router>,
}

impl Redis {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        let url = Url::parse(url)?;
        if let Some(files) = &url.tls {
            dial::tls_config(files).map_err(|error| Error::Url(format!("names an unusable TLS file: {error}")))?;
        }
        Ok(Self { router: Arc::new(Router::new(url)) })
    }

    async fn in_time<T>(&self, work: impl Future<Output = RedisResult<T>>) -> Result<T, Error> {
        match tokio::time::timeout(PATIENCE, work).await {
            Ok(result) => result.map_err(|error| self.explain(&error)),
            Err(_) => Err(Error::Unreachable { store: self.to_string(), cause: format!("no answer in {PATIENCE:?}") }),
        }
    }

    fn explain(&self, error: &RedisError) -> Error {
        let url = &self.router.url;
        let mut cause = match (error.code(), error.detail()) {
            (Some("MOVED"), _) if matches!(url.layout, Layout::Single) => {
                "it is a cluster; use redis+cluster://".into()
            }
            (Some("NOAUTH"), _) => "it needs a password, as in redis://USER:PASSWORD@HOST".into(),
            _ if error.kind() == ErrorKind::AuthenticationFailed => "the user or the password is wrong".into(),
            (Some(code), Some(detail)) => format!("{code} {}", detail.split(" script: ").next().unwrap_or(detail)),
            _ => error.to_string(),
        };
        // A server that does not know a command quotes its arguments.
        if let Some(at) = cause.find(", with args beginning") {
            cause.truncate(at);
        }
        let store = self.to_string();
        if error.is_io_error() { Error::Unreachable { store, cause } } else { Error::Refused { store, cause } }
    }
}

#[async_trait]
impl Backend for Redis {
    async fn read(&self, reads: &[Read]) -> Result<Vec<Fields>, Error> {
        let calls = reads.iter().map(|read| match read {
            Read::All(key) => Call { tag: key.tag(), command: cmd("HGETALL").arg(&key.0).take() },
            Read::Some(key, most) => {
                Call { tag: key.tag(), command: cmd("HRANDFIELD").arg(&key.0).arg(most).arg("WITHVALUES").take() }
            }
            // HMGET needs at least one field, so the last is a spare.
            Read::Fields(key, names) => {
                Call { tag: key.tag(), command: cmd("HMGET").arg(&key.0).arg(names).arg("").take() }
            }
        });
        let answers = self.in_time(self.router.run(&calls.collect::<Vec<_>>(), true)).await?;
        Ok(reads.iter().zip(answers).map(|(read, answer)| fields(read, answer)).collect())
    }

    async fn write(&self, writes: &[Write]) -> Result<(), Error> {
        let mut scripts: BTreeMap<&str, Script<'_>> = BTreeMap::new();
        writes.iter().for_each(|write| scripts.entry(write.key().tag()).or_default().write(write));
        let calls: Vec<_> = scripts.into_iter().map(|(tag, script)| Call { tag, command: script.command() }).collect();
        self.in_time(self.router.run(&calls, true)).await.map(drop)
    }

    async fn swap(&self, expected: &[Expect], writes: &[Write]) -> Result<bool, Error> {
        let Some(key) = expected.first().map(Expect::key).or(writes.first().map(Write::key)) else { return Ok(true) };
        let mut script = Script::default();
        expected.iter().for_each(|expect| script.expect(expect));
        writes.iter().for_each(|write| script.write(write));
        // Sent twice, a swap would find its own writes and report that it had not made them.
        let answers =
            self.in_time(self.router.run(&[Call { tag: key.tag(), command: script.command() }], false)).await?;
        Ok(answers == [Value::Int(1)])
    }

    async fn time(&self) -> Result<SystemTime, Error> {
        self.in_time(async {
            let answer = self.router.run(&[Call { tag: "", command: cmd("TIME") }], true).await?.remove(0);
            let (seconds, micros): (u32, u32) = from_redis_value(answer)?;
            Ok(UNIX_EPOCH + Duration::from_secs(seconds.into()) + Duration::from_micros(micros.into()))
        })
        .await
    }

    fn hints(&self, key: Key) -> BoxStream<'static, ()> {
        super::detached(hints::follow(self.router.clone(), key))
    }

    async fn keys(&self, glob: &str) -> Result<BTreeMap<Key, Option<Duration>>, Error> {
        let mut found = BTreeMap::new();
        for server in self.in_time(self.router.primaries()).await? {
            let mut cursor = Some(0_u64);
            while let Some(from) = cursor {
                let scan = cmd("SCAN").arg(from).arg(&["MATCH", glob, "COUNT", "1000", "TYPE", "hash"]).take();
                let page = async { Ok(from_redis_value(self.router.ask(&server, scan).await?)?) };
                let (next, names): (u64, Vec<String>) = self.in_time(page).await?;
                let keys: Vec<Key> = names.into_iter().map(Key).collect();
                let calls: Vec<_> =
                    keys.iter().map(|key| Call { tag: key.tag(), command: cmd("PTTL").arg(&key.0).take() }).collect();
                let lives = self.in_time(self.router.run(&calls, true)).await?;
                found.extend(keys.into_iter().zip(lives).filter_map(|(key, life)| match life {
                    Value::Int(-1) => Some((key, None)),
                    Value::Int(millis @ 0..) => Some((key, Some(Duration::from_millis(millis as u64)))),
                    _ => None,
                }));
                cursor = (next != 0).then_some(next);
            }
        }
        Ok(found)
    }

    async fn servers(&self) -> Result<Vec<Server>, Error> {
        let mut servers = Vec::new();
        for address in self.in_time(self.router.primaries()).await? {
            let ask = async {
                let info: String = from_redis_value(self.router.ask(&address, cmd("INFO")).await?)?;
                let pairs = info.lines().filter_map(|line| line.split_once(':'));
                let mut facts: BTreeMap<_, _> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
                // Hosted servers often have no CONFIG.
                if let Ok(save) = self.router.ask(&address, cmd("CONFIG").arg("GET").arg("save").take()).await {
                    facts.extend(from_redis_value::<BTreeMap<String, String>>(save)?);
                }
                Ok(facts)
            };
            servers.push(Server { facts: self.in_time(ask).await?, address: address.to_string() });
        }
        Ok(servers)
    }
}

fn fields(read: &Read, answer: Value) -> Fields {
    let bytes = |value| if let Value::BulkString(bytes) = value { Some(bytes) } else { None };
    let mut values = answer.into_sequence().unwrap_or_default().into_iter().map(bytes);
    match read {
        Read::All(_) | Read::Some(..) => {
            let pair = || Some((String::from_utf8_lossy(&values.next()??).into_owned(), values.next()??));
            std::iter::from_fn(pair).collect()
        }
        Read::Fields(_, names) => names.iter().zip(values).filter_map(|(name, v)| Some((name.clone(), v?))).collect(),
    }
}

impl fmt::Display for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.router.url.fmt(f)
    }
}
