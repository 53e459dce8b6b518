//! Counts, durations, rates and percentages, as people type them.

use std::{fmt, str::FromStr, time::Duration};

/// Text that is not the quantity asked for. It reads as the rest of a sentence that begins with the field's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct QuantityError(String);

/// A count of requests in a period, such as `400/4s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many.
    pub count: u32,
    /// In how long: from a millisecond to [`Rate::LONGEST`].
    pub period: Duration,
}

/// A share of requests, above 0% and at most 100%, to four decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percent {
    per_million: u32,
}

/// Reads a duration such as `10m`, `1h 30m`, `1.5s` or `2 Days`. Letter case means nothing, so `M` is a minute.
pub fn duration(text: &str) -> Result<Duration, QuantityError> {
    let text = text.trim();
    // humantime panics at the very edge of its range, which text within these bounds cannot reach.
    if text.len() > 64
        || text.split(|c: char| !c.is_ascii_digit() && !c.is_whitespace()).any(|digits| digits.len() > 11)
    {
        return Err(QuantityError("is too long to be a duration; write one such as \"10s\" or \"2d\"".to_owned()));
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| match text.parse::<f64>() {
        Ok(number) if number >= 0.0 => {
            QuantityError(format!("{text:?} has no unit; write \"{text}s\" or \"{text}ms\""))
        }
        _ => {
            QuantityError(format!("{text:?} is not a duration; write one such as \"500ms\", \"10s\", \"5m\" or \"2d\""))
        }
    })
}

/// Reads a whole number, with or without `_` or spaces between its digits. `10k` is 10,000.
///
/// `1,000` and `1.000` are refused, since each is a thousand in some countries and one in others.
pub fn count(text: &str) -> Result<u32, QuantityError> {
    let text = text.trim();
    let (digits, unit) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1000));
    let in_threes = digits.split_whitespace().skip(1).all(|group| group.len() == 3);
    let number = digits.replace(|c: char| c == '_' || c.is_whitespace(), "").parse::<u32>().ok();
    number.filter(|_| in_threes).and_then(|number| number.checked_mul(unit)).ok_or_else(|| {
        QuantityError(format!("{text:?} is not a whole number from 0 to {}; write one such as 1000", u32::MAX))
    })
}

impl Rate {
    /// The longest period.
    pub const LONGEST: Duration = Duration::from_secs(31 * 86_400);
}

impl FromStr for Rate {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let text = text.trim();
        let lower = text.to_lowercase();
        let abbreviated = || {
            let units = [("rps", "s"), ("qps", "s"), ("rpm", "m")];
            units.into_iter().find_map(|(unit, period)| Some((lower.strip_suffix(unit)?, period)))
        };
        let Some((amount, period)) = lower.split_once('/').or_else(|| lower.split_once("per")).or_else(abbreviated)
        else {
            let example = count(text).unwrap_or(400);
            return Err(QuantityError(format!("{text:?} has no period; write \"{example}/4s\"")));
        };
        let within = |error: QuantityError| QuantityError(format!("{text:?}: {error}"));
        let amount = ["requests", "request", "reqs", "req", "calls", "r"]
            .iter()
            .find_map(|unit| amount.trim().strip_suffix(unit))
            .unwrap_or(amount);
        let count = count(amount).map_err(|error| match amount.trim().starts_with("0.") {
            true => QuantityError(format!("{text:?} counts part of a request; lengthen the period, as in \"1/2s\"")),
            false => within(error),
        })?;
        let period = period.trim();
        let period = match period.starts_with(char::is_alphabetic) {
            true => duration(&format!("1{period}")).or_else(|_| duration(period)),
            false => duration(period),
        };
        let period = period.map_err(within)?;
        if !(Duration::from_millis(1)..=Self::LONGEST).contains(&period) {
            return Err(QuantityError(format!("{text:?} needs a period from 1ms to 31 days")));
        }
        Ok(Self { count, period })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, humantime::format_duration(self.period))
    }
}

impl Percent {
    /// Whether `part` is at least this share of `whole`.
    pub fn reached_by(self, part: u64, whole: u64) -> bool {
        u128::from(part) * 1_000_000 >= u128::from(whole) * u128::from(self.per_million)
    }
}

impl FromStr for Percent {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let text = text.trim();
        let Some(number) = text.strip_suffix('%').or_else(|| text.strip_suffix("percent")) else {
            return Err(QuantityError(format!(
                "{text:?} has no % sign, so it could be read two ways; write half as \"50%\""
            )));
        };
        // No share reaches a thousand, so a comma can only be a decimal one.
        match number.trim().replace(',', ".").parse::<f64>().map(|percent| (percent * 10_000.0).round()) {
            Ok(per_million @ 1.0..=1_000_000.0) => Ok(Self { per_million: per_million as u32 }),
            _ => Err(QuantityError(format!("{text:?} is not above 0% and at most 100%; write one such as \"12.5%\""))),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.per_million) / 10_000.0)
    }
}
