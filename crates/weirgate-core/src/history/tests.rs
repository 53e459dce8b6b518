use fastrand::Rng;

use super::{
    bits::{BitReader, BitWriter},
    *,
};
use crate::traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, RuleTally, Series};

/// A count of any size, with small ones the most likely.
fn count(rng: &mut Rng) -> u64 {
    match rng.u8(..20) {
        0 => u64::MAX >> rng.u32(..64),
        1..8 => 0,
        _ => rng.u64(..) >> rng.u32(54..64),
    }
}

fn record(rng: &mut Rng, window: Window) -> Record {
    let rows = (0..rng.usize(1..6)).map(|n| {
        let (mut counts, mut latency) = (Counts::default(), Histogram::default());
        counts[Outcome::ALL[rng.usize(..6)]] = count(rng);
        (0..rng.u8(..4)).for_each(|_| latency.add(rng.usize(..Histogram::BINS), count(rng)));
        let link = [Link::Caller, Link::InferredCaller, Link::Callee][rng.usize(..3)];
        let series = Series { link, route: format!("GET /é\0{n}"), peer: ["", "web"][rng.usize(..2)].into() };
        Row { series, counts, latency }
    });
    let rows = rows.collect();
    let rules = vec![RuleTally { rule: "cap".into(), refused: count(rng), shadowed: 1 }];
    Record::new("node".into(), Report { bucket: Bucket(window.0 * 225 + rng.u64(..225)), rows, rules })
}

#[test]
fn every_column_reads_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let (base, density) = (count(&mut rng), rng.f64());
        let mut value = |_| if rng.f64() < density { base.wrapping_add(count(&mut rng)) } else { 0 };
        let values: Vec<u64> = (0..(density * 1e6) as usize % 226).map(&mut value).collect();
        let mut out = BitWriter::default();
        column::write(&mut out, &values);
        let (bytes, mut read) = (out.finish(), vec![0; values.len()]);
        let mut from = BitReader::new(&bytes);
        column::read(&mut from, &mut read).unwrap();
        assert_eq!(read, values);
        assert!(from.left().unwrap() < 8);
    }
}

#[test]
fn every_value_reads_back_and_a_changed_one_is_refused() {
    for seed in 0..40 {
        let (mut rng, window) = (Rng::with_seed(seed), Window(2_000_000 + seed));
        let records: Vec<_> = (0..rng.usize(1..200)).map(|_| record(&mut rng, window)).collect();
        let (mut block, mut rollup, mut seen) = (Block::new(window), Rollup::new(window.hour()), Sightings::default());
        let mut own = [Block::new(window), Block::new(window)];
        for record in &records {
            assert_eq!(Record::decode(&record.encode()).as_ref(), Ok(record));
            block.add_from_node(record, &mut own[rng.usize(..2)]);
            seen.add(record);
        }
        rollup.add(&records, &block);
        let mut totals = Block::new(window);
        records.iter().for_each(|record| totals.add(&Record::decode_totals(&record.encode()).unwrap()));
        assert_eq!(Block::decode(&block.outline(false).encode()), Ok(totals));
        assert_eq!(Block::decode(&block.encode()).as_ref(), Ok(&block));
        assert_eq!(Block::decode(&own[0].encode()).as_ref(), Ok(&own[0]));
        assert_eq!(Rollup::decode(&rollup.encode()), Ok(rollup));
        assert_eq!(Sightings::decode(&seen.encode()), Ok(seen));

        let mut bytes = block.encode();
        assert_eq!(Rollup::decode(&bytes), Err(FormatError::Damaged));
        assert_eq!(Block::decode(&bytes[..rng.usize(..bytes.len())]), Err(FormatError::Damaged));
        let at = rng.usize(1..bytes.len());
        bytes[at] ^= 1 << rng.u8(..8);
        assert_eq!(Block::decode(&bytes), Err(FormatError::Damaged));
        bytes[0] = 2;
        assert_eq!(Block::decode(&bytes), Err(FormatError::Newer(2)));
    }
}

#[test]
fn noise_with_a_right_checksum_causes_no_panic() {
    let mut rng = Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..5000 {
        let noise: Vec<u64> = (0..rng.usize(..40)).map(|_| rng.u64(..) & rng.u64(..)).collect();
        let value = |kind| format::encode(kind, |to| noise.iter().for_each(|word| to.out.bits(*word, 64)));
        refused += usize::from(Record::decode(&value(b'r')).is_err() && Block::decode(&value(b'b')).is_err());
        refused += usize::from(Rollup::decode(&value(b'h')).is_err() && Sightings::decode(&value(b's')).is_err());
    }
    // Some noise happens to be a short value.
    assert!(refused > 5000, "{refused}");
}

#[test]
fn the_busiest_node_counts_all_its_records_of_a_bucket() {
    let sent = |ok| {
        let mut counts = Counts::default();
        counts[Outcome::Ok] = ok;
        let series = Series { link: Link::Caller, route: "GET /".into(), peer: "web".into() };
        let rows = vec![Row { series, counts, latency: Histogram::default() }];
        Record::new("node".into(), Report { bucket: Bucket(7), rows, rules: Vec::new() })
    };
    let [mut block, mut a, mut b] = [(); 3].map(|()| Block::new(Window(0)));
    block.add_from_node(&sent(4), &mut a);
    block.add_from_node(&sent(6), &mut b);
    block.add_from_node(&sent(5), &mut a);
    let block = Block::decode(&block.encode()).unwrap();
    let (_, lane) = block.lanes().next().unwrap();
    assert_eq!((lane.total(7), lane.busiest()[7], block.nodes()[7]), (15, 9, 2));
}
