//! Judging a Redis server by what it says of itself.

use super::{Finding, Verdict};
use crate::backend::Server;

pub(super) fn findings(server: &Server) -> Vec<Finding> {
    let text = |name: &str| server.facts.get(name).map_or("", String::as_str);
    let number = |name: &str| text(name).parse::<u64>().unwrap_or(0);
    let (used, limit) = (number("used_memory"), number("maxmemory"));

    let version = match text("redis_version") {
        found if found.split('.').next().and_then(|major| major.parse().ok()) >= Some(7_u32) => (
            Verdict::Ok,
            server.facts.get("valkey_version").map_or(format!("Redis {found}"), |v| format!("Valkey {v}")),
        ),
        found => (Verdict::Failed, format!("Redis {found} is too old; use 7.0 or later")),
    };
    let eviction = match text("maxmemory_policy") {
        _ if limit == 0 => (Verdict::Ok, "no maxmemory, so nothing is evicted".into()),
        policy if policy.starts_with("allkeys") => {
            (Verdict::Failed, format!("{policy} can evict rules; set maxmemory-policy to noeviction"))
        }
        "noeviction" => (Verdict::Ok, "noeviction".into()),
        policy => (Verdict::Warning, format!("{policy} drops history when memory is full; noeviction keeps it exact")),
    };
    let persistence = if text("rdb_last_bgsave_status") == "err" || text("aof_last_write_status") == "err" {
        (Verdict::Failed, "the last save failed; see the server's log and disk".into())
    } else if number("aof_enabled") == 1 {
        (Verdict::Ok, "append-only file".into())
    } else {
        match server.facts.get("save").map(String::as_str) {
            Some("") => (Verdict::Warning, "nothing is saved, so a restart loses history; set appendonly yes".into()),
            Some(save) => (Verdict::Ok, format!("snapshots (save {save})")),
            None => (Verdict::Warning, "no append-only file, and CONFIG GET cannot tell of snapshots".into()),
        }
    };
    let room = if limit == 0 { number("total_system_memory") } else { limit };
    let size = format!("{} MB of {} MB used", used / 1_000_000, room / 1_000_000);
    let memory = match used.saturating_mul(100).checked_div(room) {
        None => (Verdict::Ok, format!("{} MB used, of an unknown limit", used / 1_000_000)),
        Some(..80) => (Verdict::Ok, size),
        Some(share) => {
            let verdict = if share < 95 { Verdict::Warning } else { Verdict::Failed };
            (verdict, format!("{size}; add memory or keep less history"))
        }
    };
    let checks = [("version", version), ("eviction", eviction), ("persistence", persistence), ("memory", memory)];
    let finding =
        |(check, (verdict, detail))| Finding { check, verdict, detail: format!("{}: {detail}", server.address) };
    checks.map(finding).into()
}
