//! What is sent of an incident. Names come from the network, so each form keeps them as text.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::Incident;
use crate::{
    PublicUrl,
    context::{random_hex, time},
};

const LONGEST_TITLE: usize = 160;
const LONGEST_LINE: usize = 1000;

/// One message. It is also the body of a plain webhook.
#[derive(Serialize)]
pub(crate) struct Notice {
    /// The same at each try, and at each console.
    pub(super) id: String,
    status: &'static str,
    pub(super) title: String,
    pub(super) text: String,
    link: String,
    incident: Option<Value>,
}

impl Notice {
    pub(super) fn of(incident: &Incident, is_resolution: bool, url: &PublicUrl) -> Self {
        let Incident { id, namespace, service, severity, started, findings, change, .. } = incident;
        let (subject, link) = match service {
            Some(service) => {
                (format!("{namespace}.{service}"), format!("{url}/services/{service}?namespace={namespace}"))
            }
            None => ("the store".to_owned(), format!("{url}/alerts?namespace={namespace}")),
        };
        let first = findings.first().cloned().unwrap_or_default();
        let resolved = incident.resolved.filter(|_| is_resolution);
        let (status, label) = if is_resolution { ("resolved", "resolved".into()) } else { ("firing", json!(severity)) };
        let headline = first.summary.split("; ").next().unwrap_or_default();
        let title = format!("[{}] {subject}: {headline}", label.as_str().unwrap_or_default());

        let mut lines: Vec<String> =
            resolved.iter().map(|end| format!("Resolved after {}. It was:", span(*started, *end))).collect();
        lines.extend(findings.iter().map(|finding| format!("{}: {}.", finding.rule, finding.summary)));
        lines.extend(change.iter().map(|change| {
            let why = if change.note.is_empty() { String::new() } else { format!(" ({})", change.note) };
            let (before, rules) = (span(change.at, *started), change.rules.join(", "));
            format!("{before} earlier, {} changed {rules} in revision {}{why}.", change.author, change.revision)
        }));
        lines.push(format!("Since {}.", humantime::format_rfc3339_seconds(time(first.since.min(*started)))));
        lines.push(link.clone());
        let incident = json!({
            "id": id, "namespace": namespace, "service": service, "severity": severity, "started": started,
            "resolved": resolved, "route": first.route, "caller": first.caller, "findings": findings, "change": change,
        });
        Self {
            id: format!("{id}.{status}"),
            status,
            title: one_line(&title, LONGEST_TITLE),
            text: lines.iter().map(|line| one_line(line, LONGEST_LINE)).collect::<Vec<_>>().join("\n"),
            link,
            incident: Some(incident),
        }
    }

    pub(crate) fn test(author: &str, url: &PublicUrl) -> Self {
        Self {
            id: format!("{}.test", random_hex(8)),
            status: "test",
            title: "[test] Weirgate's alerts arrive here".to_owned(),
            text: format!("{author} sent this test from {url}"),
            link: url.to_string(),
            incident: None,
        }
    }

    /// The body for Slack, in which nothing is markup, a mention or a link to preview.
    pub(super) fn for_slack(&self) -> Value {
        let text =
            format!("{}\n{}", self.title, self.text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"text": text, "mrkdwn": false, "link_names": false, "unfurl_links": false, "unfurl_media": false})
    }
}

fn span(from: u64, until: u64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(until.saturating_sub(from) / 1000))
}

fn one_line(text: &str, most: usize) -> String {
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut line: String = text.chars().take(most).map(|c| if breaks(c) { ' ' } else { c }).collect();
    line.extend(text.chars().nth(most).map(|_| '…'));
    line
}
