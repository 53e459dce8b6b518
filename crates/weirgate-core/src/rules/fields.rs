//! Reading a table of fields, while noting the usual spelling of each.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use serde_json::{Map, Value};

use crate::{
    document::{EntryError, keyword, suggestion, text},
    quantity::{self, Rate},
};

/// What other products call our choices.
const SYNONYMS: &[(&str, &str)] = &[
    ("allowlist", "whitelist"),
    ("allow_list", "whitelist"),
    ("white_list", "whitelist"),
    ("blocklist", "block"),
    ("blacklist", "block"),
    ("denylist", "block"),
    ("rate_limit", "limit"),
    ("ratelimit", "limit"),
    ("circuit_breaker", "breaker"),
    ("dry_run", "shadow"),
];

pub(super) struct Fields<'a> {
    given: BTreeMap<String, &'a Value>,
    spelled: Map<String, Value>,
}

impl<'a> Fields<'a> {
    /// `example` shows what to write in place of a `value` that is not a table.
    pub(super) fn of(value: &'a Value, example: &str) -> Result<Self, EntryError> {
        let table =
            value.as_object().ok_or_else(|| EntryError::new(format!("this is not a table; write {example}")))?;
        let mut given = BTreeMap::new();
        for (name, value) in table.iter().filter(|(_, value)| !value.is_null()) {
            if given.insert(keyword(name), value).is_some() {
                return Err(EntryError::of(&keyword(name), "stands twice; keep one"));
            }
        }
        Ok(Self { given, spelled: Map::new() })
    }

    /// Refuses any field but the `known` ones of `owner`.
    pub(super) fn only(&self, owner: &str, known: &[&str]) -> Result<(), EntryError> {
        match self.given.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(EntryError::of(name, format!("is not a field of {owner}; {}", suggestion(name, known)))),
            None => Ok(()),
        }
    }

    /// Reads a field through `read`, which gives its meaning and its usual spelling.
    pub(super) fn get<T, E: Display>(
        &mut self,
        name: &str,
        read: impl FnOnce(&Value) -> Result<(T, Value), E>,
    ) -> Result<Option<T>, EntryError> {
        let Some(value) = self.given.get(name) else { return Ok(None) };
        let (meaning, spelled) = read(value).map_err(|cause| EntryError::of(name, cause))?;
        self.spelled.insert(name.to_owned(), spelled);
        Ok(Some(meaning))
    }

    pub(super) fn parsed<T: FromStr<Err: Display> + Display>(&mut self, name: &str) -> Result<Option<T>, EntryError> {
        self.get(name, |value| {
            let parsed = text(value)?.parse::<T>().map_err(|error| error.to_string())?;
            let spelled = parsed.to_string().into();
            Ok::<_, String>((parsed, spelled))
        })
    }

    pub(super) fn choice(&mut self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, EntryError> {
        self.get(name, |value| {
            let word = choice_word(&text(value)?);
            let choice = choices.iter().find(|choice| **choice == word);
            let choice = choice.ok_or_else(|| format!("{value} is not known; {}", suggestion(&word, choices)))?;
            Ok::<_, String>((*choice, (*choice).into()))
        })
    }

    pub(super) fn count(&mut self, name: &str, least: u32) -> Result<Option<u32>, EntryError> {
        self.get(name, |value| match quantity::count(&text(value)?) {
            Ok(count) if count < least => Err(format!("is {count}; write {least} or more")),
            Ok(count) => Ok((count, count.into())),
            Err(error) => Err(error.to_string()),
        })
    }

    pub(super) fn duration(&mut self, name: &str) -> Result<Option<Duration>, EntryError> {
        self.get(name, |value| match quantity::duration(&text(value)?) {
            Ok(span) if span.is_zero() || span > Rate::LONGEST => {
                Err(format!("{value} must be above zero and at most 31 days"))
            }
            Ok(span) => Ok((span, humantime::format_duration(span).to_string().into())),
            Err(error) => Err(error.to_string()),
        })
    }

    pub(super) fn spelled(self) -> Value {
        self.spelled.into()
    }
}

/// A choice in its usual spelling.
pub(super) fn choice_word(text: &str) -> String {
    let word = keyword(text);
    SYNONYMS.iter().find(|(other, _)| *other == word).map_or(word, |(_, ours)| (*ours).to_owned())
}

pub(super) fn required<T>(value: Option<T>, name: &str, example: &str) -> Result<T, EntryError> {
    value.ok_or_else(|| EntryError::of(name, format!("is missing; add {name} = {example}")))
}
