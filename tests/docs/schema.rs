//! The JSON Schema of rules files, against the parser.

use std::process::Command;

use serde_json::{Value, json};
use weirgate_core::{document::Entry, rules::Rule};

use crate::{fed, pages::rules_files, printed, weirgate};

fn schema() -> Value {
    serde_json::from_str(&printed(weirgate(["schema"]).output().unwrap())).unwrap()
}

/// The choices that the parser lists when it is given a word like none of them.
fn choices(rule: Value) -> Value {
    let error = Rule::from_value(&rule).unwrap_err().message;
    error.split_once("use one of: ").unwrap().1.split(", ").collect()
}

#[test]
fn it_has_the_parsers_kinds_and_fields() {
    let rule = &schema()["definitions"]["rule"];
    let kinds = choices(json!({"kind": "?"}));
    assert_eq!(rule["properties"]["kind"]["enum"], kinds);
    assert_eq!(rule["properties"]["mode"]["enum"], choices(json!({"kind": "block", "mode": "?"})));
    for (index, kind) in kinds.as_array().unwrap().iter().enumerate() {
        let (case, fields) = (&rule["allOf"][index], choices(json!({"kind": kind, "?": 1})));
        assert_eq!(
            (&case["if"]["properties"]["kind"]["const"], &case["then"]["propertyNames"]["enum"]),
            (kind, &fields)
        );
        for field in fields.as_array().unwrap() {
            assert!(rule["properties"][field.as_str().unwrap()]["description"].is_string(), "{field}");
        }
    }
}

#[test]
#[ignore = "needs python3 with jsonschema"]
fn a_validator_agrees_with_the_parser() {
    const VALIDATOR: &str = "
import json, jsonschema, sys
schema, files = json.load(sys.stdin)
jsonschema.Draft7Validator.check_schema(schema)
print(json.dumps([jsonschema.Draft7Validator(schema).is_valid(file) for file in files]))";
    let schema = schema();
    let bases = [
        json!({"kind": "limit", "limit": "1/s"}),
        json!({"kind": "concurrency", "max_in_flight": 1}),
        json!({"kind": "breaker", "consecutive_failures": 1}),
        json!({"kind": "whitelist"}),
        json!({"kind": "degrade"}),
        json!({"kind": "route", "route": "/a"}),
    ];
    let wrong_or_right = json!({
        "route": ["/users/:id", "/api/*", "orders", "/a?b", "/", "/shop.Cart/Add", "get /a/{b}/"],
        "limit": [400, "400", "100 per second"], "burst": [0, 1], "per": ["user", "header:"], "mode": ["on"],
        "failure_rate": [0.5, "half"], "slow_rate": ["5%"], "window": [10, "10"], "callers": [["a", "10.0.0.0/8"]],
        "failure_statuses": [[429, "5xx", "502-504"], [], [99]], "priority": [{"a": 1}, {"a": "high"}],
        "fallback": [{"status": 200, "body": "[]"}, {"staus": 200}, {"status": 600}], "kind": ["limit", "?"],
    });
    let mut rules = bases.to_vec();
    for (name, field) in schema["definitions"]["rule"]["properties"].as_object().unwrap() {
        let lists = [&field["examples"], &wrong_or_right[name]].into_iter().filter_map(Value::as_array).flatten();
        for value in lists.chain(field.get("default")) {
            rules.extend(bases.iter().cloned().map(|mut rule| {
                rule[name] = value.clone();
                rule
            }));
        }
    }
    for text in rules_files() {
        let file = weirgate_core::document::read_file::<Rule>("", text.as_bytes()).unwrap();
        rules.extend(file.values().map(Rule::to_value));
    }
    let files: Vec<_> = rules.iter().map(|rule| json!({"rules": {"a": rule}})).collect();
    let verdicts = printed(fed(Command::new("python3").args(["-c", VALIDATOR]), &json!([schema, files]).to_string()));
    let verdicts: Vec<bool> = serde_json::from_str(&verdicts).unwrap();
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
    for (rule, valid) in rules.iter().zip(verdicts) {
        assert_eq!(valid, Rule::from_value(rule).is_ok(), "{rule}");
    }
}
