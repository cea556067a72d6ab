//! Pairing rows by a key. Equal rows [meet as they come](super::waiting), and the others are sorted.

use std::{
    cmp::Ordering,
    collections::VecDeque,
    sync::mpsc::{Receiver, sync_channel},
    thread::{self, Scope},
};

use rowmill_sdk::{
    arrow_array::{Int64Array, builder::StringViewBuilder, types::Int64Type},
    prelude::*,
};

use super::{
    Options,
    cells::{Cells, Row},
    columns::Columns,
    feed::Feed,
    findings::Findings,
    side::Side,
    waiting::{Arrival, Waiting},
};
use crate::stream::{self, Stream};

/// Equal rows of one key meet whatever their order.
const SORT: &str =
    r#"components.result = { type = "tSortRow", input = "rows", by = ["key", "content", "line"] }"#;

const COUNT_KEYS: &str = r#"
components.distinct = { type = "tUniqRow", input = "rows" }
components.result = { type = "tAggregateRow", input = "distinct", columns = { keys = "count()" } }"#;

/// The most rows of one key that are kept while the other side may still give a changed form of them.
const MOST_UNPAIRED: usize = 10_000;

pub fn compare(
    sides: &mut [Side; 2],
    columns: &Columns,
    options: &Options,
    findings: &mut Findings,
) -> Result<()> {
    let sorts = [start_sort(&sides[0], columns, options)?, start_sort(&sides[1], columns, options)?];
    let key_schema = (0..columns.key.len()).map(|at| Field::new(format!("key{at}"), Type::String)).collect();
    let keys = (!columns.key_is_row).then(|| Feed::start(COUNT_KEYS, key_schema, options, Ok)).transpose()?;
    let count_keys = |key_cells: Batch| keys.iter().for_each(|keys| keys.send(key_cells.clone()));
    let sort_waiting = |waiting: &mut Waiting| -> Result<()> {
        for left in waiting.give_up() {
            let (which, rows) = left?;
            let cells = columns.spell(which, rows);
            // The old side has given the key of every other new row.
            if which == 1 {
                count_keys(key_cells(&cells, columns)?);
            }
            sorts[which].send(cells);
        }
        Ok(())
    };

    let mut waiting = Waiting::default();
    thread::scope(|scope| -> Result<()> {
        let [old, new] = sides;
        let arrivals = [start_packing(scope, 0, old, columns)?, start_packing(scope, 1, new, columns)?];
        let (mut rows_read, mut has_ended) = ([0; 2], [false; 2]);
        while let Some(which) =
            (0..2).filter(|&which| !has_ended[which]).min_by_key(|&which| rows_read[which])
        {
            let Some((arrival, key_cells)) = arrivals[which].recv().ok().transpose()? else {
                has_ended[which] = true;
                continue;
            };
            rows_read[which] += key_cells.len();
            if which == 0 {
                count_keys(key_cells);
            }
            findings.equal += waiting.add(which, arrival)?;
            if waiting.bytes > sorts[0].share {
                sort_waiting(&mut waiting)?;
                // Near rows pair in their order, so a later one must not take the fellow of one that has been sorted.
                waiting.is_closed = columns.has_tolerance();
            }
        }
        Ok(())
    })?;
    sort_waiting(&mut waiting)?;

    let keys = keys.map(Feed::into_result);
    let mut sorted = sorts.map(Feed::into_result);
    let [old, new] = &mut sorted;
    merge(
        [(0, old), (1, new)]
            .map(|(which, rows)| rows.flat_map(move |rows| columns.spell(which, rows).into_rows())),
        findings,
    );
    sorted.iter_mut().try_for_each(|rows| stream::succeeded(&rows.end()?))?;
    if let Some(keys) = keys {
        findings.repeated_keys = findings.total().saturating_sub(only_count(keys)?);
    }
    Ok(())
}

/// Gives the rows of the side `which` in order, each batch with the cells of its keys. Its thread ends with the
/// side, or when they are no longer wanted.
fn start_packing<'scope>(
    scope: &'scope Scope<'scope, '_>,
    which: usize,
    side: &'scope mut Side,
    columns: &'scope Columns,
) -> Result<Receiver<Result<(Arrival, Batch)>>> {
    let (sender, arrivals) = sync_channel(1);
    let pack = move |rows| {
        let cells = columns.spell(which, rows);
        Ok((Arrival::new(&cells, columns)?, key_cells(&cells, columns)?))
    };
    thread::Builder::new()
        .spawn_scoped(scope, move || side.map(pack).all(|packed| sender.send(packed).is_ok()))?;
    Ok(arrivals)
}

fn key_cells(cells: &Cells, columns: &Columns) -> Result<Batch> {
    let texts = columns.key.iter().map(|&pair| cells.spelled[pair].column());
    Batch::new(cells.len(), texts.collect::<Result<_>>()?)
}

fn start_sort(side: &Side, columns: &Columns, options: &Options) -> Result<Feed<Cells>> {
    let read =
        side.schema.iter().enumerate().map(|(at, field)| Field::new(format!("column{at}"), field.kind));
    let added = [("key", Type::String), ("content", Type::Long), ("line", Type::Long)];
    let schema = read.chain(added.map(|(name, kind)| Field::new(name, kind))).collect();
    let columns = columns.clone();
    Feed::start(SORT, schema, options, move |cells: Cells| {
        let mut keys = StringViewBuilder::with_capacity(cells.len());
        let mut key = String::new();
        for row in 0..cells.len() {
            columns.spell_key(&cells, row, &mut key);
            keys.append_value(&key);
        }
        let contents = columns.fingerprints(&cells, 0..cells.len()).into_iter().map(u64::cast_signed);
        let contents = Int64Array::from_iter_values(contents);
        let added = [Column::new(Type::String, keys.finish())?, Column::new(Type::Long, contents)?];
        let (values, line) = cells.batch.columns().split_at(cells.batch.columns().len() - 1);
        Batch::new(cells.len(), [values, &added, line].concat())
    })
}

/// The key and the content that a row was sorted by.
fn sorted_by(row: &Row) -> (&str, i64) {
    let [.., key, content, _line] = row.cells.batch.columns() else { return ("", 0) };
    (key.texts().value(row.at), content.numbers::<Int64Type>()[row.at])
}

/// Pairs the rows of two sorted sides. Among the rows of one key, those with the same content go together, and the
/// others in their order.
fn merge(sides: [impl Iterator<Item = Row>; 2], findings: &mut Findings) {
    let mut sides = sides.map(Iterator::peekable);
    // Rows of one key and of one side.
    let (mut unpaired, mut unpaired_side) = (VecDeque::<Row>::new(), 0);
    loop {
        let [old, new] = &mut sides;
        let order = match (old.peek(), new.peek()) {
            (Some(old), Some(new)) => sorted_by(old).cmp(&sorted_by(new)),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let which = usize::from(order.is_gt());
        let row = sides[which].next();
        let is_settled = |earlier: &Row, count: usize| {
            count > MOST_UNPAIRED || row.as_ref().is_none_or(|row| sorted_by(row).0 != sorted_by(earlier).0)
        };
        while let count = unpaired.len()
            && let Some(alone) = unpaired.pop_front_if(|earlier| is_settled(earlier, count))
        {
            findings.add_alone(unpaired_side, &alone);
        }
        let Some(row) = row else { return };
        if order.is_eq() {
            findings.add(Some(&row), sides[1].next().as_ref());
        } else if let Some(other) = unpaired.pop_front_if(|_| unpaired_side != which) {
            let [old, new] = if which == 0 { [&row, &other] } else { [&other, &row] };
            findings.add(Some(old), Some(new));
        } else {
            unpaired.push_back(row);
            unpaired_side = which;
        }
    }
}

/// The number that a job has counted. With nothing to count, it may give no row.
fn only_count(mut counted: Stream) -> Result<u64> {
    let count = counted.by_ref().filter_map(|rows| rows.column(0).value(0).as_long()).last();
    stream::succeeded(&counted.end()?)?;
    Ok(count.unwrap_or(0) as u64)
}
