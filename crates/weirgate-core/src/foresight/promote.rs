//! From shadow mode to enforcement.

use serde_json::Value;

use crate::document::{Document, suggestion};

/// Enforces the shadow rules with these ids, or all of them if there are no ids. Any other id is an error.
pub fn promote(rules: &mut Document<Value>, ids: &[String]) -> Result<(), String> {
    let in_shadow: Vec<&str> = rules.iter().filter(|(_, rule)| rule["mode"] == "shadow").map(|(id, _)| &**id).collect();
    let chosen: Vec<&str> = ids.iter().map(|id| id.trim()).collect();
    for id in chosen.iter().filter(|id| in_shadow.binary_search(id).is_err()) {
        match rules.get(*id) {
            // Promoting twice is no mistake.
            Some(rule) if rule.is_object() && rule["mode"] != "off" => {}
            Some(_) => return Err(format!("the rule {id:?} is off or cannot be read; edit it instead")),
            None if in_shadow.is_empty() => return Err(format!("there is no rule {id:?}, and none is in shadow mode")),
            None => return Err(format!("there is no rule {id:?}; {}", suggestion(id, &in_shadow))),
        }
    }
    for (id, rule) in rules.iter_mut().filter(|(_, rule)| rule["mode"] == "shadow") {
        if let Some(fields) = rule.as_object_mut().filter(|_| chosen.is_empty() || chosen.contains(&&**id)) {
            fields.remove("mode");
        }
    }
    Ok(())
}
