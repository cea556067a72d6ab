//! tFileCompare.

use std::{
    io::{BufRead, BufReader},
    path::Path,
};

use rowmill_sdk::{Splits, prelude::*};
use rowmill_sdk_files::Missing;

use crate::paths;

/// Finds out whether two files are the same, and gives one row that says so.
///
/// Its columns are `file`, `file_ref`, `moment`, `job`, `component`, `differ` (0 or 1) and `message`.
///
/// `a.txt`:
///
/// ```text
/// one
/// ```
///
/// `b.txt`:
///
/// ```text
/// two
/// ```
///
/// ```toml
/// [components.compare]
/// type = "tFileCompare"
/// file = "a.txt"
/// reference = "b.txt"
///
/// [components.say]
/// type = "tJava"
/// on_subjob_ok = "compare"
/// code = 'System.out.println(compare.IDENTICAL);'
/// ```
///
/// ```text
/// false
/// ```
#[settings]
#[derive(Clone)]
pub struct Compare {
    /// One file.
    file: FilePath,
    /// The other.
    reference: FilePath,
    /// Whether CRLF counts as LF.
    #[default]
    ignore_line_endings: bool,
    /// The `message` if they differ.
    #[default("[tFileCompare] Files differ")]
    differ_message: String,
    /// The `message` if they are the same.
    #[default("[tFileCompare] Files are identical")]
    identical_message: String,
}

const COLUMNS: [(&str, Type); 7] = [
    ("file", Type::String),
    ("file_ref", Type::String),
    ("moment", Type::DateTime),
    ("job", Type::String),
    ("component", Type::String),
    ("differ", Type::Int),
    ("message", Type::String),
];

impl Component for Compare {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).sets(
            "IDENTICAL",
            Type::Boolean,
            "Whether they are the same.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        paths::probe_source(plan, "file", &self.file, Missing::Fail);
        paths::probe_source(plan, "reference", &self.reference, Missing::Fail);
        let schema: Schema = COLUMNS.into_iter().map(|(name, kind)| Field::new(name, kind)).collect();
        let main = plan.output("main", &schema);
        Ok(Work::source(move |run| {
            let identical = are_identical([&self.file, &self.reference], self.ignore_line_endings, run)?;
            run.set_own("IDENTICAL", identical)?;
            let row: [Value; 7] = [
                paths::text(&self.file).into(),
                paths::text(&self.reference).into(),
                run.now()?.into(),
                run.job()?.name.into(),
                run.component()?.into(),
                i32::from(!identical).into(),
                if identical { &self.identical_message } else { &self.differ_message }.as_str().into(),
            ];
            Ok(Splits::new([Batch::from_rows(&schema, [row])], move |row, out| out.deliver(main, row)))
        }))
    }
}

pub fn are_identical([one, other]: [&Path; 2], ignore_line_endings: bool, run: &Run) -> Result<bool> {
    let open = |path| paths::open(path, run).map(|file| BufReader::with_capacity(1 << 18, file));
    let mut one = open(one)?;
    let mut other = open(other)?;
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let shared = left.len().min(right.len());
        let same = match left[..shared] == right[..shared] {
            true => shared,
            false => left.iter().zip(right).take_while(|(left, right)| left == right).count(),
        };
        match (same, left.first(), right.first()) {
            (1.., _, _) => [&mut one, &mut other].into_iter().for_each(|file| file.consume(same)),
            (_, None, None) => return Ok(true),
            (_, Some(b'\r'), Some(b'\n')) if ignore_line_endings => one.consume(1),
            (_, Some(b'\n'), Some(b'\r')) if ignore_line_endings => other.consume(1),
            _ => return Ok(false),
        }
    }
}
