//! What the store holds. Each input gets a right checksum, or the fuzzer would never get past that.

use std::time::UNIX_EPOCH;

use weirgate_core::{
    history::{Block, Query, Record, Rollup, Sightings, Tally, Window},
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, RuleTally, Series},
};

use crate::Target;

/// Whatever is read can be sealed, queried and written again.
pub(crate) const HISTORY: Target = Target {
    name: "history",
    seeds: || {
        let (record, mut seen) = (record(), Sightings::default());
        let (block, rollup) = sealed(&record, Block::new(Window::of(record.bucket)));
        seen.add(&record);
        let values = [record.encode(), block.encode(), rollup.encode(), seen.encode()];
        values.map(|value| value[..value.len() - 4].to_vec()).into()
    },
    check: |input| {
        let value = [input, &crc32fast::hash(input).to_le_bytes()].concat();
        let mut tally = Tally::new(Query::since(UNIX_EPOCH), 1_800_000_000);
        if let Ok(record) = Record::decode(&value) {
            let (block, rollup) = sealed(&record, Block::new(Window::of(record.bucket)));
            assert!(Block::decode(&block.encode()).is_ok() && Rollup::decode(&rollup.encode()).is_ok());
        } else if let Ok(block) = Block::decode(&value) {
            tally.add_block(&block, None);
            assert!(Block::decode(&sealed(&record(), block).0.encode()).is_ok());
        } else if let Ok(rollup) = Rollup::decode(&value) {
            tally.add_rollup(&rollup.totals());
            assert_eq!(Rollup::decode(&rollup.encode()), Ok(rollup));
        } else {
            let seen = Sightings::decode(&value).ok()?;
            assert_eq!(Sightings::decode(&seen.encode()), Ok(seen));
        }
        tally.finish().iter().for_each(|point| _ = (point.rate(), point.latency.quantile(0.99)));
        Some(())
    },
};

fn record() -> Record {
    let (mut counts, mut latency) = (Counts::default(), Histogram::default());
    (counts[Outcome::Ok], counts[Outcome::Failed]) = (900, 1);
    [80, 83].into_iter().for_each(|bin| latency.add(bin, 450));
    let series = Series { link: Link::Caller, route: "GET /a".into(), peer: "web".into() };
    let rules = vec![RuleTally { rule: "cap".into(), refused: 2, shadowed: 0 }];
    Record::new(
        "one".into(),
        Report { bucket: Bucket(440_000_000), rows: vec![Row { series, counts, latency }], rules },
    )
}

fn sealed(record: &Record, mut block: Block) -> (Block, Rollup) {
    let mut rollup = Rollup::new(block.window().hour());
    block.add_from_node(record, &mut Block::new(block.window()));
    rollup.add([record], &block);
    (block, rollup)
}
