//! Pairing rows that have no key, by their order.

use std::collections::{HashMap, VecDeque};

use super::{cells::Row, columns::Columns, findings::Findings, side::Side};

/// How far ahead the sides are searched for a row at which they agree again.
const LOOK_AHEAD: usize = 10_000;

/// After so many equal rows in a row, the sides are taken to agree again.
const CONVINCING: usize = 32;

/// Goes row by row. After a difference it finds where the sides agree again, so that one added row
/// doesn't make all the rest differ.
pub fn compare([old, new]: &mut [Side; 2], columns: &Columns, findings: &mut Findings) {
    let sides = &mut [(0, old), (1, new)]
        .map(|(which, side)| side.flat_map(move |rows| columns.spell(which, rows).into_rows()));
    let mut ahead = [VecDeque::new(), VecDeque::new()];
    loop {
        let lengths = match [0, 1].map(|which| reach(&mut ahead[which], &mut sides[which], 0).cloned()) {
            [None, None] => return,
            [Some(old), Some(new)] if columns.are_equal_rows(&old, &new) => {
                findings.equal += 1;
                ahead.iter_mut().for_each(|rows| drop(rows.pop_front()));
                continue;
            }
            [Some(_), Some(_)] => stretch(&mut ahead, sides, columns),
            _ => [1, 1],
        };
        let [old, new] = &mut ahead;
        let (mut old, mut new) =
            (old.drain(..lengths[0].min(old.len())), new.drain(..lengths[1].min(new.len())));
        while let (old @ Some(_), new) | (old, new @ Some(_)) = (old.next(), new.next()) {
            findings.add(old.as_ref(), new.as_ref());
        }
    }
}

/// The row that is `distance` ahead on one side, if there is one.
fn reach<'a>(
    ahead: &'a mut VecDeque<Row>,
    side: &mut impl Iterator<Item = Row>,
    distance: usize,
) -> Option<&'a Row> {
    ahead.extend(side.take((distance + 1).saturating_sub(ahead.len())));
    ahead.get(distance)
}

/// How many rows each side has ahead of the nearest two that are equal.
fn stretch(
    ahead: &mut [VecDeque<Row>; 2],
    sides: &mut [impl Iterator<Item = Row>; 2],
    columns: &Columns,
) -> [usize; 2] {
    let mut seen: [HashMap<u64, usize>; 2] = Default::default();
    for distance in 0..LOOK_AHEAD {
        let prints = [0, 1].map(|which| {
            reach(&mut ahead[which], &mut sides[which], distance)
                .map(|row| columns.fingerprints(&row.cells, row.at..row.at + 1)[0])
        });
        let earlier = |which: usize| seen[1 - which].get(&prints[which]?).copied();
        let candidates = [earlier(0).map(|new| [distance, new]), earlier(1).map(|old| [old, distance])];
        let level = (prints[0].is_some() && prints[0] == prints[1]).then_some([distance; 2]);
        let are_equal = |[old, new]: &[usize; 2]| columns.are_equal_rows(&ahead[0][*old], &ahead[1][*new]);
        if let Some(found) = [level].into_iter().chain(candidates).flatten().find(are_equal) {
            return likeliest(found, ahead, sides, columns);
        }
        if prints == [None, None] {
            return [distance; 2];
        }
        for (seen, print) in seen.iter_mut().zip(prints) {
            if let Some(print) = print {
                seen.entry(print).or_insert(distance);
            }
        }
    }
    [LOOK_AHEAD; 2]
}

/// The rows after `nearest` may be equal by chance, as blank lines and a table's rules are. If the sides agree for
/// longer once a few rows of only one side are passed over, those rows were added or removed.
fn likeliest(
    nearest: [usize; 2],
    ahead: &mut [VecDeque<Row>; 2],
    sides: &mut [impl Iterator<Item = Row>; 2],
    columns: &Columns,
) -> [usize; 2] {
    let mut score = |lengths: [usize; 2]| {
        let differs = |offset: &usize| {
            let ([old_rows, new_rows], [old_side, new_side]) = (&mut *ahead, &mut *sides);
            match (
                reach(old_rows, old_side, lengths[0] + offset),
                reach(new_rows, new_side, lengths[1] + offset),
            ) {
                (Some(old), Some(new)) => !columns.are_equal_rows(old, new),
                (None, None) => *offset == 0,
                _ => true,
            }
        };
        let agreed = (0..CONVINCING).find(differs).unwrap_or(CONVINCING);
        agreed.saturating_sub(lengths[0].max(lengths[1]))
    };
    let mut best = (nearest, score(nearest));
    for lengths in (1..CONVINCING - best.1).flat_map(|length| [[length, 0], [0, length]]) {
        let score = score(lengths);
        if score > best.1 {
            best = (lengths, score);
        }
    }
    best.0
}
