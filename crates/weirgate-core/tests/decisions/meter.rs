use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use http::Method;
use proptest::prelude::*;
use weirgate_core::{
    meter::{Ending, Meter, Target},
    traffic::{Histogram, Link, Outcome, Row},
};

use crate::world::seeded;

fn record(meter: &Meter, target: Target<'_>, peer: &str, routed: bool) {
    let ending = Ending { outcome: Outcome::Ok, latency: Some(Duration::from_millis(3)), routed };
    meter.tally(&Method::GET, target, Link::Caller, peer).record(ending);
}

fn serve(meter: &Meter, path: &str, times: usize) {
    (0..times).for_each(|_| record(meter, Target::Path(path), "web", true));
}

fn by_route(rows: Vec<Row>) -> BTreeMap<String, u64> {
    let mut routes = BTreeMap::new();
    rows.into_iter().for_each(|row| *routes.entry(row.series.route).or_default() += row.counts.total());
    routes
}

fn expect(routes: &[(&str, u64)]) -> BTreeMap<String, u64> {
    routes.iter().map(|(route, count)| (route.to_string(), *count)).collect()
}

/// A different word for each number, that does not look like an id.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}

#[test]
fn ids_fold_by_their_look() {
    let ids = [
        "7",
        "2027-01-02",
        "550e8400-e29b-41d4-a716-446655440000",
        "9fceb02",
        "01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "jo%40example.com",
    ];
    let words = ["v1", "oauth2", "2fa", "facade", "list-all-open-orders", "index.html", "s3", ""];
    let meter = Meter::default();
    ids.iter().chain(&words).for_each(|segment| serve(&meter, &format!("/a/{segment}"), 1));
    let mut expected: BTreeMap<_, _> = words.iter().map(|word| (format!("GET /a/{word}"), 1)).collect();
    expected.insert("GET /a/{id}".into(), ids.len() as u64);
    assert_eq!(by_route(meter.close()), expected);
}

#[test]
fn a_segment_with_very_many_values_folds_even_in_the_open_bucket() {
    let meter = Meter::default();
    serve(&meter, "/health", 3);
    serve(&meter, "/user/alice/posts", 50);
    (0..20_000).for_each(|user| serve(&meter, &format!("/user/{}/posts", word(user)), 1));
    assert_eq!(by_route(meter.close()), expect(&[("GET /health", 3), ("GET /user/{id}/posts", 20_050)]));
}

#[test]
fn a_scanner_spoils_no_real_route() {
    let meter = Meter::default();
    (0..20_000).for_each(|probe| record(&meter, Target::Path(&format!("/api/{}", word(probe))), "web", false));
    serve(&meter, "/api/orders", 20);
    let routes = by_route(meter.close());
    assert_eq!((routes.len(), routes["GET /api/orders"], routes["(other)"]), (202, 20, 19_800));

    // Nor at an app that answers 200 to anything.
    (0..20_000).for_each(|probe| serve(&meter, &format!("/{}", word(probe)), 1));
    serve(&meter, "/api/orders", 1);
    assert_eq!(by_route(meter.close()), expect(&[("GET /api/orders", 1), ("GET /{id}", 20_000)]));
}

#[test]
fn routers_methods_and_templates_name_routes() {
    let meter = Meter::default();
    meter.declare(
        ["/shops/{shop}", "GET /shops/main", "/files/{*path}"].map(|template| template.parse().unwrap()).into(),
    );
    ["/shops/a", "/shops/main", "/files/a/b"].iter().for_each(|path| serve(&meter, path, 1));
    for target in [Target::Matched("/x/{y}"), Target::Method("/shop.v12345678.Cart/Add"), Target::Method("/orders/7")] {
        record(&meter, target, "web", true);
    }
    let names =
        ["/files/{*path}", "/orders/{id}", "/shop.v12345678.Cart/Add", "/shops/main", "/shops/{shop}", "/x/{y}"];
    assert_eq!(Vec::from_iter(by_route(meter.close()).into_keys()), names.map(|name| format!("GET {name}")));
}

#[test]
fn every_dimension_is_capped_and_the_total_is_exact() {
    let meter = Meter::default();
    for index in 0..60_000 {
        record(&meter, Target::Method(&format!("/s.S/M{}", word(index % 3001))), &word(index % 1499), true);
    }
    let rows = meter.close();
    assert!(rows.len() <= 20_001, "{}", rows.len());
    assert_eq!(by_route(rows).values().sum::<u64>(), 60_000);
}

#[test]
fn a_silent_series_is_forgotten_and_counts_again_when_it_speaks() {
    let meter = Meter::default();
    serve(&meter, "/a", 20);
    let in_flight = meter.tally(&Method::GET, Target::Path("/a"), Link::Caller, "web");
    assert_eq!(by_route(meter.totals()), expect(&[("GET /a", 20)]));
    assert_eq!((0..1200).flat_map(|_| meter.close()).count(), 1);
    assert_eq!(meter.totals(), []);
    in_flight.record(Ending { outcome: Outcome::Failed, latency: None, routed: true });
    serve(&meter, "/a", 1);
    assert_eq!(by_route(meter.close()), expect(&[("GET /a", 2)]));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn no_count_is_lost_when_buckets_close_under_writers(writers in 2_usize..5, paths in 1_usize..300, each in 2000_usize..8000) {
        let (meter, busy) = (Meter::default(), AtomicUsize::new(writers));
        let mut rows = Vec::new();
        std::thread::scope(|scope| {
            for _ in 0..writers {
                scope.spawn(|| {
                    (0..each).for_each(|index| serve(&meter, &format!("/a/{}", word(index / 10 % paths)), 1));
                    busy.fetch_sub(1, Ordering::Release);
                });
            }
            for round in (0..).take_while(|_| busy.load(Ordering::Acquire) > 0) {
                rows.extend(meter.close());
                meter.declare(vec![format!("/other/{}", round / 50).parse().unwrap()]);
            }
        });
        rows.extend(meter.close());
        prop_assert_eq!(rows.iter().map(|row| row.counts.total()).sum::<u64>(), (writers * each) as u64);
        prop_assert_eq!(rows.iter().map(|row| row.latency.total()).sum::<u64>(), (writers * each) as u64);
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_quantile_is_within_its_stated_error(power in 0..32, digits in any::<u32>()) {
        let micros = u64::from(digits >> power);
        let mut histogram = Histogram::default();
        histogram.add(Histogram::bin(micros), 1);
        prop_assert!(Histogram::bounds(Histogram::bin(micros)).contains(&micros));
        let error = (histogram.quantile(0.99).unwrap().as_secs_f64() * 1e6 - micros as f64).abs();
        prop_assert!(error <= (micros as f64 * 0.062_501).max(1.0));
    }
}
