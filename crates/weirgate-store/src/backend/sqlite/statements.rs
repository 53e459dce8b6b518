//! Reads, expectations and writes as SQL. Times are Unix milliseconds.

use std::{collections::BTreeMap, time::Duration};

use rusqlite::{Connection, OptionalExtension, Params, Result, params, types::FromSql};

use crate::{
    backend::{Expect, Fields, Read, Write, millis},
    key::Key,
};

/// The tables, within one transaction and at one instant.
pub(super) struct Tables<'a> {
    pub(super) connection: &'a Connection,
    pub(super) now: i64,
}

impl Tables<'_> {
    pub(super) fn read(&self, read: &Read) -> Result<Fields> {
        let Read::Fields(key, names) = read else {
            let sql = "SELECT field, CAST(value AS BLOB) FROM hashes JOIN fields ON hash = id
                       WHERE key = ? AND (expires IS NULL OR expires > ?)";
            let most = if let Read::Some(_, most) = read { *most } else { usize::MAX };
            let mut statement = self.connection.prepare_cached(sql)?;
            return statement.query_map(params![read.key().0, self.now], |row| row.try_into())?.take(most).collect();
        };
        let field = |name: &String| Ok(self.value(key, name)?.map(|value| (name.clone(), value)));
        names.iter().map(field).filter_map(Result::transpose).collect()
    }

    pub(super) fn holds(&self, expect: &Expect) -> Result<bool> {
        let key = expect.key();
        Ok(match expect {
            Expect::Field { field, value, .. } => self.value(key, field)? == *value,
            Expect::Present { field, .. } => self.value(key, field)?.is_some(),
            Expect::Len { len, .. } => {
                self.one("SELECT count(*) FROM fields WHERE hash = ?", [self.id(key)?])? == Some(*len as i64)
            }
        })
    }

    pub(super) fn write(&self, write: &Write) -> Result<()> {
        match write {
            Write::Set { key, fields, keep } => {
                self.insert(key, fields, "INSERT OR REPLACE INTO fields VALUES (?, ?, ?)")?;
                let Some(keep) = keep else { return Ok(()) };
                self.run("UPDATE hashes SET expires = ? WHERE id = ?", params![self.now + millis(*keep), self.id(key)?])
            }
            Write::SetNew { key, fields } => self.insert(key, fields, "INSERT OR IGNORE INTO fields VALUES (?, ?, ?)"),
            Write::Remove { key, fields } => {
                let id = self.id(key)?;
                for field in fields {
                    self.run("DELETE FROM fields WHERE hash = ? AND field = ?", params![id, field])?;
                }
                self.run("DELETE FROM hashes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM fields WHERE hash = ?1)", [id])
            }
            Write::Delete(key) => self.run("DELETE FROM hashes WHERE key = ?", [&key.0]),
            Write::Hint(key) => self.run("INSERT OR REPLACE INTO hints VALUES (?, random())", [&key.0]),
        }
    }

    /// Frees some expired hashes. Readers already take them for gone.
    pub(super) fn sweep(&self) -> Result<()> {
        self.run("DELETE FROM hashes WHERE id IN (SELECT id FROM hashes WHERE expires <= ? LIMIT 64)", [self.now])
    }

    /// A value that changes with each hint for `key`.
    pub(super) fn hint(&self, key: &Key) -> Result<Option<i64>> {
        self.one("SELECT token FROM hints WHERE key = ?", [&key.0])
    }

    pub(super) fn keys(&self, glob: &str) -> Result<BTreeMap<Key, Option<Duration>>> {
        let sql = "SELECT key, expires - ?2 FROM hashes WHERE key GLOB ?1 AND (expires IS NULL OR expires > ?2)";
        let life = |millis: i64| Duration::from_millis(millis as u64);
        let mut statement = self.connection.prepare(sql)?;
        statement
            .query_map(params![glob, self.now], |row| Ok((Key(row.get(0)?), row.get::<_, Option<_>>(1)?.map(life))))?
            .collect()
    }

    fn insert(&self, key: &Key, fields: &Fields, sql: &str) -> Result<()> {
        let id = match self.id(key)? {
            Some(id) => id,
            None if fields.is_empty() => return Ok(()),
            None => {
                self.run("DELETE FROM hashes WHERE key = ?", [&key.0])?;
                self.run("INSERT INTO hashes (key) VALUES (?)", [&key.0])?;
                self.connection.last_insert_rowid()
            }
        };
        fields.iter().try_for_each(|(field, value)| self.run(sql, params![id, field, value]))
    }

    fn id(&self, key: &Key) -> Result<Option<i64>> {
        self.one("SELECT id FROM hashes WHERE key = ? AND (expires IS NULL OR expires > ?)", params![key.0, self.now])
    }

    fn value(&self, key: &Key, field: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT CAST(value AS BLOB) FROM hashes JOIN fields ON hash = id
                   WHERE key = ? AND field = ? AND (expires IS NULL OR expires > ?)";
        self.one(sql, params![key.0, field, self.now])
    }

    fn one<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(params).map(drop)
    }
}
