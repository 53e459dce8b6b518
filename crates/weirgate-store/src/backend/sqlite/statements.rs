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
        let (Read::All(key) | Read::Fields(key, _) | Read::Some(key, _)) = read;
        let Some(id) = self.id(key)? else { return Ok(Fields::new()) };
        match read {
            Read::All(_) => self.first(id, i64::MAX),
            Read::Some(_, most) => self.first(id, *most as i64),
            Read::Fields(_, names) => {
                let field = |name: &String| Ok(self.value(Some(id), name)?.map(|value| (name.clone(), value)));
                names.iter().map(field).filter_map(Result::transpose).collect()
            }
        }
    }

    pub(super) fn holds(&self, expect: &Expect) -> Result<bool> {
        let id = self.id(expect.key())?;
        Ok(match expect {
            Expect::Field { field, value, .. } => self.value(id, field)? == *value,
            Expect::Present { field, .. } => self.value(id, field)?.is_some(),
            Expect::Len { len, .. } => {
                self.one("SELECT count(*) FROM fields WHERE hash = ?", [id])? == Some(*len as i64)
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

    /// The fields that were written longest ago.
    fn first(&self, id: i64, most: i64) -> Result<Fields> {
        let sql = "SELECT field, CAST(value AS BLOB) FROM fields
                   WHERE rowid IN (SELECT rowid FROM fields WHERE hash = ? ORDER BY rowid LIMIT ?)";
        self.connection.prepare_cached(sql)?.query_map([id, most], |row| row.try_into())?.collect()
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

    fn value(&self, id: Option<i64>, field: &str) -> Result<Option<Vec<u8>>> {
        self.one("SELECT CAST(value AS BLOB) FROM fields WHERE hash = ? AND field = ?", params![id, field])
    }

    fn one<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(params).map(drop)
    }
}
