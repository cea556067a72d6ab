//! tFileInputMSDelimited.

mod family;
mod kind;
mod source;

use std::sync::Arc;

use kind::{Kind, RecordSettings};
use rowmill_sdk::{prelude::*, text::quoted};
use source::Reading;

use crate::records::{Cutter, Grammar, Head, Options, Sample};

/// Reads a file with several types of record, and sends each type to a port of its own.
///
/// The file has no header: columns go by position, and the indicator is one of them. A record of an
/// unknown type is a bad row. The `reject` port has only the four error columns.
///
/// A child belongs to the latest record of its parent's type in the same file, and its row ends with
/// that parent's `key` columns. If it has a column of the same name, the added one starts with the
/// parent's, as in `disc_id`. A child with no parent is a bad row. So is a parent whose key has been
/// seen before, or whose children are outside their `cardinality`, and the children of any bad row.
/// Parents' keys are kept in memory, and rows wait there until their parent's count is known to be right.
///
/// `discs.txt`:
/// ```csv
/// A;Blue Hour;2008-03-14
/// B;Dawn
/// B;Noon
/// A;Red Clay;1999-11-02
/// B;Dusk
/// ```
///
/// ```toml
/// [components.feed]
/// type = "tFileInputMSDelimited"
/// file = "discs.txt"
///
/// [components.feed.records.disc]
/// code = "A"
/// schema = { kind = "string", disc = { type = "string", key = true }, released = "date" }
///
/// [components.feed.records.song]
/// code = "B"
/// parent = "disc"
/// cardinality = "1..*"
/// schema = { kind = "string", song = "string" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "feed.song"
/// ```
///
/// ```text
/// B|Dawn|Blue Hour
/// B|Noon|Blue Hour
/// B|Dusk|Red Clay
/// ```
#[settings]
pub struct FileInputMsDelimited {
    #[serde(flatten)]
    options: Options,
    /// The types of record, each named as its port is.
    records: IndexMap<String, RecordSettings>,
    /// The position, from 0, of the field that holds a record's `code`.
    #[default]
    indicator: usize,
}

/// What stays the same each time the subjob runs.
struct Reader {
    options: Options,
    indicator: usize,
    kinds: Vec<Kind>,
    grammars: Vec<Grammar>,
}

impl Component for FileInputMsDelimited {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let kinds = Kind::plan_all(&self, plan)?;
        let Self { options, indicator, .. } = self;
        let grammars = options.dialects()?.into_iter().map(|usual| {
            let own = kinds.iter().filter_map(|kind| Some((kind.code.clone(), kind.dialect.clone()?)));
            Grammar { others: own.filter(|(_, dialect)| *dialect != usual).collect(), usual, indicator }
        });
        let reader = Arc::new(Reader { grammars: grammars.collect(), options, indicator, kinds });
        Ok(Work::source(move |run| {
            Ok(Reading::new(reader.clone(), Cutter::new(&reader.options, 0, Some(run))?))
        }))
    }
}

impl Reader {
    /// The type of the records with this code.
    #[inline]
    fn kind_of(&self, code: &str) -> Option<usize> {
        // Codes are a few bytes long, where a call to compare memory would be most of the cost.
        let code = code.as_bytes().trim_ascii();
        self.kinds.iter().position(|kind| {
            kind.code.len() == code.len() && kind.code.bytes().zip(code).all(|(a, b)| a == *b)
        })
    }

    fn unknown(&self, code: Option<&str>) -> Error {
        let codes: Vec<_> = self.kinds.iter().map(|kind| quoted(&kind.code)).collect();
        match code {
            Some(code) => {
                error!("{} is not the `code` of any record, which are {}", quoted(code), codes.join(", "))
            }
            None => error!("the row has too few fields to hold its `indicator`"),
        }
    }

    /// The grammar by which most of the first records have a known code.
    fn survey(&self, head: &mut Head) -> Result<Grammar> {
        if let [only] = &self.grammars[..] {
            return Ok(only.clone());
        }
        let samples = head.samples(&self.grammars, Head::SAMPLE)?;
        let known = |sample: &Sample| {
            let split = sample.records().iter().filter(|record| record.fields > 1);
            let kinds =
                split.filter_map(|record| self.kind_of(&head.fields(sample, record).nth(self.indicator)?));
            kinds.filter(|&kind| self.kinds[kind].dialect.is_none()).count()
        };
        Ok(head.best(&samples, known)?.unwrap_or(&samples[0]).grammar.clone())
    }
}
