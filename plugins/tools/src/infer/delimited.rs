//! Delimited text: its encoding, and whether it has one type of record or several.

use rowmill_sdk::prelude::*;

use super::{Hints, draft::Draft, multi, sample::Sample, tabular};
use crate::reader::Reader;

/// What text that is no UTF-8 most often is.
const LEGACY_ENCODING: &str = "windows-1252";

pub fn infer(mut reader: Reader, hints: &Hints) -> Result<Draft> {
    let lines = |reader: &Reader| Sample::take_strictly(&reader.clone().of_lines(), hints.rows.get());
    let mut warning = None;
    let lines = lines(&reader).or_else(|error| {
        if reader.settings.contains_key("encoding") {
            return Err(error);
        }
        reader = reader.clone().with("encoding", LEGACY_ENCODING);
        warning =
            Some(format!("The file is not UTF-8. If it is not {LEGACY_ENCODING} either, give `--encoding`."));
        lines(&reader).map_err(|_| error)
    })?;
    if 2 * lines.columns[0].filled().filter(|(_, line)| memchr::memchr(0, line.as_bytes()).is_some()).count()
        > lines.rows
    {
        let help =
            "if it is UTF-16, give `--encoding utf-16le`; a workbook needs its extension, such as .xlsx";
        return Err(error!("the file is not text").help(help));
    }

    let several = if hints.header { None } else { multi::infer(&reader, &lines.columns[0], hints)? };
    let mut draft = several.map_or_else(|| tabular::infer(reader, hints), Ok)?;
    draft.warnings.extend(warning);
    Ok(draft)
}
