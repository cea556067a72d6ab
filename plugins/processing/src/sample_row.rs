//! tSampleRow.

use std::{ops::Range, sync::Arc};

use rowmill_sdk::{arrow_buffer::BooleanBufferBuilder, prelude::*};

/// Keeps the rows with certain numbers, counting from 1.
///
/// Rows keep their order, and come once however often they are listed. The others are counted as dropped.
///
/// ```toml
/// [components.letters]
/// type = "tFixedFlowInput"
/// schema = { letter = "string" }
/// rows = [["a"], ["b"], ["c"], ["d"], ["e"]]
///
/// [components.some]
/// type = "tSampleRow"
/// input = "letters"
/// range = "1, 3..4"
///
/// [components.show]
/// type = "tLogRow"
/// input = "some"
/// ```
///
/// ```text
/// a
/// c
/// d
/// ```
#[settings]
pub struct SampleRow {
    /// Numbers and ranges, such as `"1, 5, 10..20, 100.."`. A range takes in both its ends.
    range: String,
}

impl Component for SampleRow {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        let ranges = self.range.split(',').map(|item| {
            parse(item).ok_or_else(|| {
                error!("{:?} is not a row's number or a range of them", item.trim())
                    .help("rows count from 1, as in \"1, 5, 10..20, 100..\"")
                    .at(["range"])
            })
        });
        let ranges: Arc<[_]> = ranges.collect::<Result<_>>()?;
        plan.reads_only([]);
        plan.carries_all(main);
        Ok(Work::transform(move |_| Ok(Sampling { ranges: ranges.clone(), passed: Ordered::new(0), main })))
    }
}

/// The rows that an item names, counting from 0.
fn parse(item: &str) -> Option<Range<u64>> {
    let (first, last) = item.split_once("..").map_or((item, item), |(first, last)| (first, last.trim()));
    let start = first.trim().parse::<u64>().ok()?.checked_sub(1)?;
    let end = if last.is_empty() { u64::MAX } else { last.trim().parse().ok()? };
    (start < end).then_some(start..end)
}

struct Sampling {
    ranges: Arc<[Range<u64>]>,
    passed: Ordered<u64>,
    main: Port,
}

impl Transform for Sampling {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let count = rows.len() as u64;
        let start = {
            let mut passed = out.turn(&self.passed)?;
            *passed += count;
            *passed - count
        };
        let mut keep = BooleanBufferBuilder::new(rows.len());
        keep.append_n(rows.len(), false);
        for range in self.ranges.iter() {
            (range.start.max(start)..range.end.min(start + count))
                .for_each(|row| keep.set_bit((row - start) as usize, true));
        }
        let kept = rows.filter(&keep.finish())?;
        out.drop_rows(rows.len() - kept.len(), "outside `range`");
        out.send(self.main, kept)
    }
}
