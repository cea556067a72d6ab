//! Files with several types of record, each of which goes to a port of its own.

mod delimited;
mod divide;
mod family;
mod keys;
mod kind;
mod positional;
mod source;

pub use delimited::FileInputMsDelimited;
use kind::Kind;
pub use positional::FileInputMsPositional;
use rowmill_sdk::prelude::*;
use rowmill_sdk_text::{Parser, quoted};

use crate::records::{Grammar, Head, LineOptions, Record, Rows};

/// How the records of a file show their types, and become rows.
trait MultiFormat: Send + Sync + 'static {
    /// What a file's head says of its columns.
    type Layout: Send + Sync + 'static;

    fn options(&self) -> &LineOptions;

    /// Finds how to read a file, and moves `head` to its first row.
    fn survey(&self, head: &mut Head, kinds: &[Kind]) -> Result<(Grammar, Self::Layout)>;

    /// What a record's indicator holds, if the record is long enough to have one.
    fn code<'a>(&self, rows: &'a Rows<Self::Layout>, record: &Record) -> Option<&'a str>;

    /// Records of one type as a batch, and the bad ones among them.
    fn parse(
        &self,
        rows: &Rows<Self::Layout>,
        kind: usize,
        records: &[Record],
        parsers: &[Parser],
    ) -> Result<(Batch, Vec<BadRow>)>;
}

/// The code of each type.
struct Codes {
    all: Vec<String>,
    /// For each byte, the first type whose code starts with it, which is mostly the only one.
    first: [usize; 256],
}

impl Codes {
    fn new(kinds: &[Kind]) -> Self {
        let mut first = [0; 256];
        for (position, kind) in kinds.iter().enumerate().rev() {
            first[usize::from(kind.code.bytes().next().unwrap_or(0))] = position;
        }
        Self { all: kinds.iter().map(|kind| kind.code.clone()).collect(), first }
    }

    /// The type of the records with this code.
    #[inline]
    fn find(&self, code: &str) -> Option<usize> {
        let code = code.as_bytes().trim_ascii();
        // Codes are a few bytes long, where a call to compare memory would be most of the cost.
        let is_same =
            |known: &str| known.len() == code.len() && known.bytes().zip(code).all(|(a, b)| a == *b);
        (self.first[usize::from(*code.first().unwrap_or(&0))]..self.all.len())
            .find(|&kind| is_same(&self.all[kind]))
    }

    fn unknown(&self, code: Option<&str>) -> Error {
        let codes: Vec<_> = self.all.iter().map(|code| quoted(code)).collect();
        match code {
            Some(code) => {
                error!("{} is not the `code` of any record, which are {}", quoted(code), codes.join(", "))
                    .with_code("unknown_record")
            }
            None => error!("the row is too short to hold its `indicator`").with_code(BadRow::TOO_FEW_FIELDS),
        }
    }
}
