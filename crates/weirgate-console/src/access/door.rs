//! One console's knowledge of the tokens, which outlasts the store.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
    time::SystemTime,
};

use parking_lot::Mutex;
use weirgate_store::Store;

use super::tokens::{Grant, OWN_NAME, Role, Tokens, digest, new_secret};
use crate::{Config, Error, context::millis, server::SERVICE};

const DAY: u64 = 86_400_000;
const SHORTEST_TOKEN: usize = 16;

pub(crate) struct Door {
    tokens: Tokens,
    own: String,
    /// Whether the own token came with the settings. It is then this console's alone, and ends when they change.
    is_given: bool,
    known: Mutex<BTreeMap<String, Grant>>,
}

impl Door {
    pub(crate) async fn open(store: &Store, config: &Config) -> Result<Self, Error> {
        let tokens = Tokens::of(store);
        let own = match &config.token {
            Some(given) => checked(given)?,
            None => {
                let path = config.state_dir.join(format!("console.{}.token", &digest(&store.to_string())[..12]));
                let mut kept = fs::read_to_string(&path).ok().and_then(|text| checked(&text).ok());
                if let Some(secret) = &kept
                    && let Ok(Some(Grant { revoked_by: Some(_), .. })) = tokens.0.get(&digest(secret)).await
                {
                    kept = None;
                }
                kept.map_or_else(|| keep_new(&path), Ok).map_err(|error| Error::TokenFile(path, error))?
            }
        };
        Ok(Self { tokens, own, is_given: config.token.is_some(), known: Mutex::default() })
    }

    pub(crate) fn own_token(&self) -> &str {
        &self.own
    }

    /// What `secret` may do. Only one that this console has never seen needs the store.
    pub(crate) async fn admit(&self, secret: &str, now: u64) -> Result<Option<Grant>, weirgate_store::Error> {
        let id = digest(secret);
        let known = self.known.lock().get(&id).cloned();
        let is_revoked = !self.is_given && known.as_ref().is_some_and(|grant| grant.revoked_by.is_some());
        let grant = match known {
            _ if id == digest(&self.own) && !is_revoked => Some(own_grant()),
            None => self.tokens.0.get(&id).await?,
            known => known,
        };
        Ok(grant.filter(|grant| grant.is_valid(now)))
    }

    /// Reads the tokens again. What the store has lost is put back, revocations too, and the own token is renewed.
    pub(crate) async fn refresh(&self, now: u64) -> Result<(), weirgate_store::Error> {
        let mut wanted = self.known.lock().clone();
        let mut stored = self.tokens.0.all().await?;
        self.learn(stored.clone());
        if !self.is_given {
            let id = digest(&self.own);
            let own = wanted.entry(id.clone()).or_insert_with(|| stored.get(&id).cloned().unwrap_or_else(own_grant));
            if own.revoked_by.is_none() && own.until.is_none_or(|until| until < now + 6 * DAY) {
                own.until = Some(now + 7 * DAY);
            }
        }
        let has_ended = |grant: &Grant| grant.until.is_some_and(|until| until < now);
        for (id, grant) in wanted.into_iter().filter(|(_, grant)| !has_ended(grant)) {
            if outranks(&grant, stored.get(&id)) {
                let put = |record: &mut Option<Grant>| {
                    if outranks(&grant, record.as_ref()) {
                        *record = Some(grant.clone());
                    }
                };
                self.tokens.0.update(&id, put).await?;
                stored.insert(id, grant);
            }
        }
        let ended = stored.iter().filter(|(_, grant)| has_ended(grant)).map(|(id, _)| id.clone()).collect();
        self.learn(stored);
        self.known.lock().retain(|_, grant| !has_ended(grant));
        self.tokens.0.remove(ended).await
    }

    fn learn(&self, grants: BTreeMap<String, Grant>) {
        let mut known = self.known.lock();
        for (id, grant) in grants {
            if outranks(&grant, known.get(&id)) {
                known.insert(id, grant);
            }
        }
    }
}

/// Of two records of one token, a revoked one holds, and else the one that ends later.
fn outranks(grant: &Grant, other: Option<&Grant>) -> bool {
    other.is_none_or(|other| (grant.revoked_by.is_some(), grant.until) > (other.revoked_by.is_some(), other.until))
}

fn own_grant() -> Grant {
    Grant::new(OWN_NAME, Role::Admin, SERVICE, millis(SystemTime::now()))
}

fn checked(token: &str) -> Result<String, Error> {
    let token = token.trim();
    if token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token.to_owned());
    }
    Err(Error::Setting(format!(
        "the console's token needs {SHORTEST_TOKEN} or more ASCII characters and no space; try `openssl rand -hex 20`"
    )))
}

/// Makes a token and saves it, for its owner's eyes alone.
fn keep_new(path: &Path) -> io::Result<String> {
    let (secret, folder) = (new_secret(), path.parent().unwrap_or(path));
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{secret}")?;
    file.persist(path)?;
    Ok(secret)
}
