//! From a table of fields to a [`Rule`].

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{
    Breaker, Callers, Fallback, Kind, Mode, Per, Rule, Scope, Template,
    fields::{Fields, choice_word, required},
    sharing::read_fairness,
};
use crate::{
    document::{Entry, EntryError, keyword, text},
    quantity::Rate,
};

const LONGEST_ID: usize = 128;
const KINDS: &[&str] = &["limit", "concurrency", "whitelist", "block", "breaker", "degrade", "route"];
/// Beyond this, governor's nanosecond arithmetic could overflow.
const LONGEST_REFILL: Duration = Duration::from_secs(10 * 365 * 86_400);

impl Entry for Rule {
    const SECTION: &str = "rules";
    const NOUN: &str = "rule";

    fn id(text: &str) -> Result<String, EntryError> {
        match text.trim() {
            id if (1..=LONGEST_ID).contains(&id.len()) && !id.contains(char::is_control) => Ok(id.to_owned()),
            _ => Err(EntryError::new(format!(
                "an id is 1 to {LONGEST_ID} bytes on one line; write one such as search-cap"
            ))),
        }
    }

    fn from_value(value: &Value) -> Result<Self, EntryError> {
        let mut fields = Fields::of(value, "its fields under a heading such as [rules.search-cap]")?;
        if value.as_object().is_some_and(|table| !table.is_empty() && table.values().all(Value::is_object)) {
            return Err(EntryError::new(
                "this holds only tables; quote an id that has a dot, as in [rules.\"api.v1\"]",
            ));
        }
        let kind = required(fields.choice("kind", KINDS)?, "kind", &format!("one of \"{}\"", KINDS.join("\", \"")))?;
        let own: &[&str] = match kind {
            "limit" => &["callers", "callee", "limit", "burst", "per", "scope", "fair", "priority"],
            "concurrency" => &["callers", "callee", "max_in_flight", "per"],
            "breaker" => Breaker::FIELDS,
            "degrade" => &["callers", "callee", "fallback"],
            "route" => &["callee"],
            _ => &["callers"],
        };
        fields.only(&format!("a {kind} rule"), &[&["kind", "route"], own, &["mode", "until", "note"]].concat())?;
        fields.parsed::<String>("note")?;
        let rule = Self {
            kind: read_kind(kind, &mut fields)?,
            route: fields.parsed("route")?,
            callers: fields.get("callers", Callers::read)?,
            callee: fields.get("callee", read_callee)?,
            mode: match fields.choice("mode", &["enforce", "shadow", "off"])? {
                Some("shadow") => Mode::Shadow,
                Some("off") => Mode::Off,
                _ => Mode::Enforce,
            },
            until: fields.get("until", read_until)?,
            spelled: fields.spelled(),
        };
        rule.can_match()?;
        Ok(rule)
    }

    fn to_value(&self) -> Value {
        self.spelled.clone()
    }

    fn ends(&self) -> Option<SystemTime> {
        self.until
    }

    /// A whitelist that cannot be read admits nobody to the routes that it can be read to cover.
    fn salvage(json: &[u8]) -> Option<Self> {
        let value = serde_json::from_slice::<Value>(json).unwrap_or_default();
        let field =
            |name: &str| value.as_object()?.iter().find(|(key, _)| keyword(key) == name).map(|(_, value)| value);
        let is_whitelist = match field("kind").and_then(Value::as_str) {
            Some(kind) => strsim::levenshtein(&choice_word(kind), "whitelist") <= 2,
            None => json.windows(9).any(|word| matches!(&word.to_ascii_lowercase()[..], b"whitelist" | b"allowlist")),
        };
        let mut closed = is_whitelist.then(|| json!({"kind": "whitelist"}))?;
        for name in ["route", "mode", "until"] {
            closed[name] = field(name).cloned().unwrap_or_default();
            if Self::from_value(&closed).is_err() {
                closed[name] = Value::Null;
            }
        }
        if closed["route"].is_null() {
            closed["route"] = Template::readable_part(&String::from_utf8_lossy(json)).into();
        }
        Self::from_value(&closed).ok()
    }
}

impl Rule {
    /// Refuses a rule whose fields are each right, but which could never do anything.
    fn can_match(&self) -> Result<(), EntryError> {
        let per_source = matches!(
            &self.kind,
            Kind::Limit { per: Per::Caller | Per::Address, .. }
                | Kind::Concurrency { per: Per::Caller | Per::Address, .. }
        );
        if matches!(self.kind, Kind::Route) {
            required(self.route.as_ref(), "route", "\"GET /orders/{id}\"")?;
        }
        if self.callers.as_ref().is_some_and(Callers::is_empty) && !matches!(self.kind, Kind::Whitelist) {
            Err(EntryError::of("callers", "is empty, so the rule matches nobody; leave it out to mean everyone"))
        } else if self.callee.is_some() && self.callers.is_some() {
            Err(EntryError::of("callers", "cannot go with callee, since this service is the caller; remove one"))
        } else if self.callee.is_some() && per_source {
            Err(EntryError::of("per", "cannot be caller or address with a callee, since this service is the caller"))
        } else if self.callee.is_some() && matches!(&self.kind, Kind::Limit { priority, .. } if !priority.is_empty()) {
            Err(EntryError::of("priority", "cannot go with callee, since this service is the caller; remove one"))
        } else {
            Ok(())
        }
    }
}

fn read_kind(kind: &str, fields: &mut Fields<'_>) -> Result<Kind, EntryError> {
    let per = fields.parsed("per")?.unwrap_or(Per::Node);
    let fallback = fields.get("fallback", Fallback::read)?;
    Ok(match kind {
        "limit" => read_limit(fields, per)?,
        "concurrency" => Kind::Concurrency {
            max_in_flight: required(fields.count("max_in_flight", 0)?, "max_in_flight", "100")?,
            per,
        },
        "whitelist" => Kind::Whitelist,
        "block" => Kind::Block,
        "breaker" => Kind::Breaker(Box::new(Breaker::read(fields)?), fallback),
        "degrade" => Kind::Degrade(fallback),
        _ => Kind::Route,
    })
}

fn read_limit(fields: &mut Fields<'_>, per: Per) -> Result<Kind, EntryError> {
    let rate: Rate = required(fields.parsed("limit")?, "limit", "\"400/4s\"")?;
    let burst = fields.count("burst", 1)?;
    let scope = if fields.choice("scope", &["node", "fleet"])? == Some("fleet") { Scope::Fleet } else { Scope::Node };
    let (fair, priority) = read_fairness(fields, &per)?;
    let refill = |burst: u32| rate.period.checked_div(rate.count)?.checked_mul(burst);
    if burst.is_some_and(|burst| refill(burst).is_none_or(|refill| refill > LONGEST_REFILL)) {
        return Err(EntryError::of(
            "burst",
            format!("would not refill in ten years at {rate}; lower it or leave it out"),
        ));
    }
    Ok(Kind::Limit { rate, burst, per, scope, fair, priority })
}

fn read_callee(value: &Value) -> Result<(String, Value), String> {
    let name = text(value)?.trim().to_lowercase();
    let is_label = |label: &str| label.parse::<crate::Name>().is_ok_and(|name| name.as_str() == label);
    if name.split('.').all(is_label) {
        Ok((name.clone(), name.into()))
    } else {
        Err(format!("{value} is not one name; write a service, namespace.service or a host, with no scheme or port"))
    }
}

fn read_until(value: &Value) -> Result<(SystemTime, Value), String> {
    let end: jiff::Timestamp = text(value)?.trim().parse().map_err(|_| {
        format!(
            "{value} is not a date and time with a zone; write \"2030-01-31T18:00:00Z\" or \"2030-01-31 19:00+01:00\""
        )
    })?;
    Ok((end.try_into().map_err(|error| format!("{value} is out of range: {error}"))?, end.to_string().into()))
}
