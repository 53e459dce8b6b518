use proptest::prelude::*;
use weirgate_core::{
    addresses::{self, Addresses, NetworkMap},
    document::{Document, Entry, read_file, write_file},
    quantity::Rate,
    rules::{Rule, RuleSet, Template},
};

use crate::world::seeded;

fn read(text: &str) -> Result<RuleSet, String> {
    read_file("rules.toml", text.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn other_spellings_mean_the_same() {
    let clean = read(
        "[rules.a]\nkind = 'limit'\nroute = 'GET /x'\nlimit = '1000/1s'\ncallers = ['a', '10.0.0.0/8']\nburst = 5",
    )
    .unwrap();
    let typed = "\u{feff}[Rules.a]\r\n\r\nKind = ' Limit '\r\nroute = 'get  /x'\r\nLIMIT = '1_000 per Second'\r\nburst = '5'\r\n";
    assert_eq!(read(&format!("{typed}callers = 'A, 10.1.2.3/8'\r\n")).unwrap(), clean);
    let rates = [
        ("100/s", "100/1s"),
        ("100/sec", "100/1s"),
        ("6000 / MIN", "6000/1m"),
        ("5r/s", "5/1s"),
        ("1_000/4s", "1000/4s"),
        ("10 000 per minute", "10000/1m"),
        ("10k/h", "10000/1h"),
        ("50 RPS", "50/1s"),
        ("9 requests per 2 hours", "9/2h"),
    ];
    for (typed, usual) in rates {
        assert_eq!(typed.parse::<Rate>().unwrap().to_string(), usual);
    }
}

#[test]
fn a_file_as_windows_saves_it_means_the_same() {
    let text = "[rules.'café']\r\nkind = 'Circuit-Breaker'\r\nfailure_rate = '12,5 %'\r\nroute = 'any /x'\r\ncallers = '''\r\na\r\nb; c'''";
    let clean = "rules.'café' = { kind = 'breaker', failure_rate = '12.5%', route = '/x', callers = ['a', 'b', 'c'] }";
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(order).collect();
        assert_eq!(read_file("rules.toml", &utf16).unwrap(), read(clean).unwrap());
    }
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_way_out() {
    let cases = [
        ("kind = 'limit'\nlimit = '400'", r#"3: limit "400" has no period; write "400/4s""#),
        ("kind = 'limit'\nlimit = 400", r#"3: limit "400" has no period"#),
        ("kind = 'limit'\nlimit = '400/4'", r#"3: limit "400/4": "4" has no unit; write "4s""#),
        ("kind = 'limit'\nlimit = '1,000/s'", "3: limit \"1,000/s\": \"1,000\" is not a whole number"),
        ("kind = 'limit'", "1: limit is missing; add limit = \"400/4s\""),
        ("kind = 'limt'", "2: kind \"limt\" is not known; did you mean `limit`?"),
        ("kind = 'block'\ncaller = 'a'", "3: caller is not a field of a block rule; did you mean `callers`?"),
        ("kind = 'block'\ncallers = []", "3: callers is empty"),
        ("kind = 'block'\ncallers = '10.0.0.*'", "3: callers \"10.0.0.*\" is not an address or a network"),
        ("kind = 'block'\nroute = '/users/:id'", "would match only that text; write {id}"),
        ("kind = 'block'\nroute = '/users/<int:id>'", "write {id}"),
        ("kind = 'block'\nroute = '/api/*'", "{*rest} for all the rest"),
        ("kind = 'block'\nroute = '/a/{*rest}/b'", "goes on after `{*rest}`"),
        ("kind = 'block'\nroute = '/users/[id]'", "would match only that text"),
        ("kind = 'block'\nroute = '/users/$id'", "To mean the text itself, write %24id"),
        ("kind = 'block'\nroute = '/users/(.+)'", "would match only that text"),
        ("kind = 'block'\nroute = '/users/%s'", "would match only that text"),
        ("kind = 'block'\nroute = '/api/...'", "would match only that text"),
        ("kind = 'block'\nroute = '/a,/b'", "would match only that text"),
        ("kind = 'block'\nroute = '/a\u{200b}'", "has an invisible character"),
        ("kind = 'block'\nroute = 'GET,POST /a'", "write one rule for each"),
        ("kind = 'block'\nroute = 'https://shop/a'", "has a scheme and a host"),
        ("kind = 'limit'\nlimit = '0.5/s'", "lengthen the period"),
        ("kind = 'limit'\nlimit = '1 5/s'", "is not a whole number"),
        ("kind = “block”", "write straight quotes"),
        ("kind\u{a0}= 'block'", "invisible character U+00A0"),
        ("kind: block", "TOML, not YAML"),
        ("kind = 'limit'\nlimit = 100/s", "put text in quotes"),
        ("[rules.a.v1]\nkind = 'block'", "quote an id that has a dot"),
        ("kind = 'block'\nroute = '/a?b=1'", "rules match the path alone"),
        ("kind = 'block'\nroute = 'GTE /a'", "unknown verb GTE"),
        ("kind = 'block'\nroute = 'orders'", "3: route \"orders\" has no path"),
        (
            "kind = 'block'\nuntil = 2030-01-01T10:00:00",
            "3: until \"2030-01-01T10:00:00\" is not a date and time with a zone",
        ),
        ("kind = 'breaker'\nfailure_rate = 0.5", "3: failure_rate \"0.5\" has no % sign"),
        ("kind = 'breaker'\nslow_rate = '50 %'", "slower_than is missing"),
        ("kind = 'breaker'\nopen_for = '18446744073709551615s 1000ms'", "3: open_for is too long"),
        ("kind = 'breaker'", "nothing opens this breaker"),
        ("kind = 'degrade'\nfallback = { staus = 200 }", "3: fallback is wrong: staus is not a field"),
        ("kind = 'limit'\nlimit = '0/s'\nburst = 1", "4: burst would not refill"),
        ("kind = 'limit'\nlimit = '1/s'\nper = 'caller'\ncallee = 'db'", "4: per cannot be caller"),
        ("kind = 'block'\nKind = 'limit'", "kind stands twice"),
        ("kind = block", "2: this is not valid TOML"),
        ("kind = 'block'\n[rule.b]", "3: `rule` does not belong here"),
    ];
    for (fields, expected) in cases {
        let error = read(&format!("[rules.a]\n{fields}\n")).unwrap_err();
        assert!(error.starts_with("rules.toml:") && error.contains(expected), "{fields}\n{error}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let many: String = (0..10_001).map(|id| format!("rules.r{id} = {{ kind = 'block' }}\n")).collect();
    assert_eq!(read(&many).unwrap_err(), "rules.toml:10001: there are more than 10000 entries");
    assert!(read(&" ".repeat(9 << 20)).unwrap_err().contains("larger than 8 MiB"));
    assert!(read(&format!("a = [{}]", "1,".repeat(2 << 20))).unwrap_err().contains("more than 400000"));
    let globs: String = (0..257).map(|n| format!("a{n}*,")).collect();
    assert!(read(&format!("rules.a = {{ kind = 'block', callers = '{globs}' }}")).unwrap_err().contains("256 globs"));
    let error = read(&format!("rules.a = {{ kind = 'limit', limit = '{}' }}", "9".repeat(200_000))).unwrap_err();
    assert!(error.len() < 1000 && error.contains("has no period"), "{error}");
    assert!(read(&format!("a = {}", "[".repeat(100_000))).unwrap_err().contains("not valid TOML"));
    assert!(
        read(&format!("rules.a = {{ kind = 'block', route = '{}' }}", "/a".repeat(65)))
            .unwrap_err()
            .contains("64 segments")
    );
}

#[test]
fn an_export_reads_back_the_same() {
    let rules = read(
        r#"[rules]
           "a b.c" = { kind = "breaker", failure_rate = "12.5%", failure_statuses = ["5xx", 429], window = "90s", note = "two\nlines \"quoted\"" }
           b = { kind = "degrade", until = "2030-01-01 10:00+02:00", fallback = { status = 200, body = "{'a': 1}" } }
           c = { kind = "whitelist", callers = [] }"#,
    );
    let rules = rules.unwrap();
    assert_eq!(read(&write_file(&rules)).unwrap(), rules);
    assert_eq!(read(&write_file(&RuleSet::new())).unwrap(), RuleSet::new());
}

#[test]
fn the_narrowest_network_names_an_address() {
    let file = "[addresses]\nOffice = '10.0.0.0/8, fd00::/8'\nlab = ['10.1.0.0/16', '::ffff:192.0.2.7']";
    let book: Document<Addresses> = read_file("book", file.as_bytes()).unwrap();
    let names: NetworkMap<&str> = addresses::claims(&book).collect();
    let found = ["10.2.0.1", "10.1.0.1", "192.0.2.7", "fd00::1", "11.0.0.1"]
        .map(|address| names.get(address.parse().unwrap()).copied());
    assert_eq!(found, [Some("office"), Some("lab"), Some("lab"), Some("office"), None]);
    assert_eq!(read_file::<Addresses>("book", write_file(&book).as_bytes()).unwrap(), book);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn whatever_is_accepted_has_a_spelling_that_reads_the_same(route in "(get |POST )?/[a/{}*%2f.é;:]{0,10}", rate in "[0-9_]{1,11}(/| per )[0-9.]{0,12}(s|ms|d|y)") {
        if let Ok(template) = route.parse::<Template>() {
            prop_assert_eq!(template.to_string().parse(), Ok(template));
        }
        if let Ok(rule) = Rule::from_value(&serde_json::json!({"kind": "limit", "limit": rate, "burst": 1000})) {
            prop_assert_eq!(Rule::from_value(&rule.to_value()), Ok(rule));
        }
    }
}
