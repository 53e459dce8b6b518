//! A run of counts of one thing, coded for how such counts fall: scattered about a mean, or mostly zero.
//!
//! A Rice code fitted to each column comes close to the entropy of random arrivals. A general compressor, with one
//! table for columns of every size, does not.

use super::bits::{BitReader, BitWriter, WIDEST, fold, rice_cost, unfold, width};

/// Writes `values`, whose number the reader must know.
pub(super) fn write(out: &mut BitWriter, values: &[u64]) {
    let len = values.len().max(1) as u64;
    let filled = values.iter().filter(|value| **value > 0).count() as u64;
    let sparse = filled * 3 <= len;
    out.bits(sparse.into(), 1);
    if sparse {
        out.number(filled, 0);
        let mut next = 0;
        for (at, value) in values.iter().enumerate().filter(|(_, value)| **value > 0) {
            out.rice((at - next) as u64, gap_width(len, filled));
            out.number(value - 1, 0);
            next = at + 1;
        }
        return;
    }
    let mean =
        ((values.iter().map(|value| u128::from(*value)).sum::<u128>() + u128::from(len / 2)) / u128::from(len)) as u64;
    let cost = |(centre, low): &(u64, u32)| values.iter().map(|v| rice_cost(offset(*v, *centre), *low)).sum::<u64>();
    let fits = |centre: u64| {
        let spread = values.iter().fold(0_u64, |sum, value| sum.saturating_add(offset(*value, centre))) / len;
        let low = width(spread).min(WIDEST);
        [(centre, low.saturating_sub(2)), (centre, low.saturating_sub(1)), (centre, low)]
    };
    let (centre, low) = fits(0).into_iter().chain(fits(mean)).min_by_key(cost).unwrap_or_default();
    out.number(centre, 1);
    out.rice(low.into(), 0);
    values.iter().for_each(|value| out.rice(offset(*value, centre), low));
}

/// Reads into `values`, which are all zero. Nothing, if the bits are no column.
pub(super) fn read(from: &mut BitReader<'_>, values: &mut [u64]) -> Option<()> {
    if from.bits(1) == 1 {
        let (filled, mut next) = (from.number(0), 0_usize);
        let low = gap_width(values.len() as u64, filled);
        for _ in 0..filled {
            let at = next.checked_add(usize::try_from(from.rice(low)).ok()?)?;
            *values.get_mut(at)? = from.number(0).checked_add(1)?;
            next = at + 1;
        }
        return Some(());
    }
    let centre = from.number(1);
    let low = u32::try_from(from.rice(0)).ok().filter(|low| *low <= WIDEST)?;
    from.rices(low, values);
    if centre > 0 {
        values.iter_mut().for_each(|value| *value = unfold(*value, centre));
    }
    Some(())
}

fn offset(value: u64, centre: u64) -> u64 {
    if centre == 0 { value } else { fold(value, centre) }
}

fn gap_width(len: u64, filled: u64) -> u32 {
    width(len * 2 / 3 / filled.max(1)).saturating_sub(1)
}
