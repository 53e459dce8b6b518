//! Points in time, as people and programs write them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::quantity;

/// Below this, a bare number is more likely seconds than milliseconds: it is in 1973, or in the year 5138.
const FEWEST_MILLIS: u64 = 100_000_000_000;

/// Reads `now`, a time ago such as `10m`, Unix milliseconds, or a date with or without a time, in UTC unless it names
/// its offset. A time before 1970 becomes the start of 1970.
pub fn moment(text: &str, now: SystemTime) -> Result<SystemTime, String> {
    let text = text.trim().to_lowercase();
    if text == "now" {
        return Ok(now);
    }
    if let Ok(millis) = text.parse::<u64>() {
        let time = UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        return time.filter(|_| millis == 0 || millis >= FEWEST_MILLIS).ok_or_else(|| {
            format!("{text} could be read in several ways; write a time ago such as {text}m, or Unix milliseconds")
        });
    }
    if text.get(4..5) == Some("-") {
        let stamps = ["", "z", "t00:00z"].into_iter().map(|rest| format!("{text}{rest}").parse::<jiff::Timestamp>());
        let millis = stamps.flatten().next().ok_or("write a time in UTC, such as 2027-01-31T14:05:00Z")?;
        return Ok(UNIX_EPOCH + Duration::from_millis(millis.as_millisecond().max(0) as u64));
    }
    let ago = text.trim_start_matches("now").trim_start().trim_start_matches('-').trim_end_matches("ago");
    let ago = quantity::duration(ago).map_err(|error| error.to_string())?;
    Ok(now.checked_sub(ago).map_or(UNIX_EPOCH, |time| time.max(UNIX_EPOCH)))
}
