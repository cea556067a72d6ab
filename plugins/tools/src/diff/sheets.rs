//! Comparing workbooks, sheet by sheet.

use rowmill_sdk::prelude::*;

use super::{Options, Verdict};
use crate::{
    reader::{Format, Location},
    words,
};

/// Compares two sources, of which either may be a whole workbook. Hidden sheets count too.
pub fn compare(locations: [&Location; 2], options: &Options, insists: bool) -> Result<Verdict> {
    let sheets = [sheets_of(locations[0])?, sheets_of(locations[1])?];
    let with_sheet = |which: usize, sheet: Option<&String>| Location {
        part: sheet.or(locations[which].part.as_ref()).cloned(),
        ..locations[which].clone()
    };
    let is_whole = super::outside::counts(locations, options);
    let several = (0..2).find(|&which| sheets[which].as_ref().is_some_and(|names| names.len() > 1));
    let (old, new) = match (&sheets, several) {
        (_, None) => {
            let [old, new] = [0, 1].map(|which| with_sheet(which, sheets[which].iter().flatten().next()));
            return super::compare_rows([&old, &new], is_whole, options, insists);
        }
        ([Some(old), Some(new)], _) => (old, new),
        (_, Some(which)) => {
            let (address, names) = (&locations[which].address, words::listed(sheets[which].iter().flatten()));
            return Err(error!("{address} has data in the sheets {names}")
                .help("say which to compare, as FILE#SHEET"));
        }
    };

    let mut verdict = Verdict { are_same: true, text: String::new(), notes: Vec::new() };
    let mut texts = Vec::new();
    for name in old.iter().chain(new.iter().filter(|name| !old.contains(name))) {
        if let Some(lacking) = [old, new].iter().position(|names| !names.contains(name)) {
            let address = words::visible(&locations[1 - lacking].address);
            texts.push(format!("The sheet {} has data only in {address}\n", words::listed([name])));
            verdict.are_same = false;
            continue;
        }
        let [old, new] = [0, 1].map(|which| with_sheet(which, Some(name)));
        let of_sheet = super::compare_rows([&old, &new], is_whole, options, false)?;
        verdict.are_same &= of_sheet.are_same;
        verdict.notes.extend(of_sheet.notes);
        texts.push(of_sheet.text);
    }
    Ok(Verdict { text: texts.join("\n"), ..verdict })
}

/// The sheets that hold data, if it is a workbook and names none.
fn sheets_of(location: &Location) -> Result<Option<Vec<String>>> {
    if location.format != Format::Excel || location.part.is_some() {
        return Ok(None);
    }
    Ok(Some(location.filled_sheets()?.into_iter().map(|sheet| sheet.name).collect()))
}
