//! tFileInputRaw.

use rowmill_sdk::{
    Origin, Splits,
    files::{InputFile, InputFiles},
    prelude::*,
};

use crate::records::FileOptions;

/// The largest file, in MiB.
const LARGEST: u64 = 1024;

/// Reads each file whole, as one row of one column.
///
/// Text keeps its line endings, and loses only a byte-order mark. With `bytes = true` the file comes
/// just as it is stored, so it is not unpacked. A file of more than 1024 MiB fails the job.
///
/// `letter.txt`:
/// ```csv
/// Dear Bo,
/// the tea has come.
/// ```
///
/// ```toml
/// [components.letter]
/// type = "tFileInputRaw"
/// file = "letter.txt"
///
/// [components.show]
/// type = "tLogRow"
/// input = "letter"
/// ```
///
/// ```text
/// Dear Bo,
/// the tea has come.
///
/// ```
#[settings]
pub struct FileInputRaw {
    #[serde(flatten)]
    source: FileOptions,
    /// The name of the column.
    #[default("content")]
    column: String,
    /// Makes the column `bytes`, and not a `string`.
    #[default]
    bytes: bool,
}

impl Component for FileInputRaw {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { source: FileOptions { file, missing, encoding }, column, bytes } = self;
        let kind = if bytes { Type::Bytes } else { Type::String };
        let main = plan.output("main", &Schema::from_iter([Field::new(column, kind)]));
        let read = move |file: InputFile, out: &mut Out| {
            let name = file.name().clone();
            let content: Value = match bytes {
                true => super::all_bytes(&name, file, LARGEST)?.into(),
                false => super::all_text(file, encoding, LARGEST)?.into(),
            };
            let row = Batch::new(1, vec![Column::from_values(kind, [content])?])?;
            out.send(main, row.with_origin(Origin::consecutive(name, 1)))
        };
        Ok(Work::source(move |run| {
            Ok(Splits::new(InputFiles::find(&file, missing, run)?.unpacking(!bytes), read))
        }))
    }
}
