//! tExtractRegexFields.

use std::ops::Range;

use rowmill_sdk::prelude::*;
use rowmill_sdk_regex::{Finder, regex};
use rowmill_sdk_text::{Span, quoted};

use super::Extraction;

/// Finds a regular expression in the text of one column, and reads its groups as new, typed columns.
///
/// The first match counts, wherever it is in the text, so write `^` and `$` to ask for all of it. A text
/// with no match is a bad row, unless it is empty. An optional group that matches nothing gives null.
///
/// ```toml
/// [components.log]
/// type = "tFixedFlowInput"
/// schema = { line = "string" }
/// rows = [["GET /tea took 12 ms"], ["PUT /jam took 340 ms"]]
///
/// [components.timed]
/// type = "tExtractRegexFields"
/// input = "log"
/// field = "line"
/// pattern = '(/\w+) took (\d+) ms'
/// schema = { path = "string", millis = "int" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "timed"
/// ```
///
/// ```text
/// /tea|12
/// /jam|340
/// ```
#[settings]
pub struct ExtractRegexFields {
    #[serde(flatten)]
    extraction: Extraction,
    /// The regular expression, with a group for each new column in order, or one named for each, as in
    /// `(?<path>/\w+)`.
    pattern: String,
    /// Gives a row for each match in the text, and not just the first. An empty text must match too.
    #[default]
    every_match: bool,
    /// Makes it a mistake if there are more or fewer groups than new columns. If false, extra groups are
    /// left out, and extra columns are empty.
    #[default(true)]
    check_fields: bool,
}

impl Component for ExtractRegexFields {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let extractor = self.extraction.plan(plan)?;
        let pattern = regex(&self.pattern).map_err(|error| error.at(["pattern"]))?;
        let (wanted, found) = (extractor.parsers.len(), pattern.captures_len() - 1);
        let named = extractor
            .parsers
            .iter()
            .map(|parser| pattern.capture_names().position(|name| name == Some(&parser.field().name)));
        let groups = named
            .collect::<Option<Vec<usize>>>()
            .or_else(|| (wanted == found || !self.check_fields).then(|| (1..=wanted).collect()));
        let groups = groups.ok_or_else(|| {
            error!("`schema` has {wanted} columns, but the number of groups is {found}")
                .help("write a group that gives no column as `(?:…)`")
                .at(["pattern"])
        })?;

        let finder = Finder::new(&pattern)?;
        let every_match = self.every_match;
        plan.row_wise();
        Ok(Work::each_batch(move |rows, out| {
            let mut texts = extractor.texts(rows, out)?;
            let (mut cells, mut sources, mut bad) = (vec![Vec::new(); wanted], Vec::new(), Vec::new());
            let mut finder = finder.clone();
            for (row, &span) in texts.spans.iter().enumerate() {
                let (text, before) = (texts.text.cell(span), sources.len());
                let mut from = text.map(|_| 0);
                while let Some((text, at)) = text.zip(from)
                    && let Some(whole) = finder.find(text, at)
                {
                    let first = span.range().start;
                    let place = |bytes: Range<usize>| Span::new(first + bytes.start, first + bytes.end);
                    for (cells, &group) in cells.iter_mut().zip(&groups) {
                        let lacking = (group > found).then_some(0..0);
                        cells.push(finder.group(group).or(lacking).map_or(Span::ABSENT, place));
                    }
                    sources.push(row as u32);
                    // After an empty match, the search goes on from the next character.
                    let mut later = whole.end + usize::from(whole.is_empty())..=text.len();
                    from = later.find(|&at| text.is_char_boundary(at)).filter(|_| every_match);
                }
                if sources.len() == before {
                    if let Some(text) = text.filter(|text| every_match || !text.is_empty()) {
                        let error =
                            error!("{} does not match `pattern`", quoted(text)).with_code(BadRow::NO_MATCH);
                        bad.push(BadRow::new(before, error.in_column(&extractor.name)));
                    }
                    cells.iter_mut().for_each(|cells| cells.push(Span::ABSENT));
                    sources.push(row as u32);
                }
            }
            if sources.len() > texts.spans.len() {
                texts.spans = sources.iter().map(|&row| texts.spans[row as usize]).collect();
                texts.rows = texts.rows.take(&sources.into())?;
            }
            extractor.send(&texts, |column| cells[column].iter().copied(), bad, out)
        }))
    }
}
