//! JSON values that carry their format's version, as `"v"`.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, key::Key};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    value: T,
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Versioned { v: VERSION, value }).expect("stored types have text keys and no fallible parts")
}

pub(crate) fn decode<T: DeserializeOwned>(key: &Key, json: &[u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Version {
        v: u32,
    }

    let damaged = |error: serde_json::Error| Error::Damaged { key: key.to_string(), cause: error.to_string() };
    match serde_json::from_slice::<Version>(json).map_err(damaged)?.v {
        found if found > VERSION => Err(Error::NewerFormat { key: key.to_string(), found, known: VERSION }),
        _ => serde_json::from_slice(json).map_err(damaged),
    }
}

/// A time as these values hold it.
pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
