//! tExtractRegexFields.

use regex::bytes::{Regex, RegexBuilder};
use rowmill_sdk::{
    prelude::*,
    text::{Span, quoted},
};

use super::Extraction;
use crate::separator;

/// Finds a regular expression in the text of one column, and reads its groups as new, typed columns.
///
/// The first match counts, wherever it is in the text, so write `^` and `$` to ask for all of it. A text
/// with no match is a bad row, unless it is empty. A group that takes no part gives null.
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
}

impl Component for ExtractRegexFields {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let extractor = self.extraction.plan(plan)?;
        let pattern = separator::regex(&self.pattern).map_err(|error| error.at(["pattern"]))?;
        let (wanted, found) = (extractor.parsers.len(), pattern.captures_len() - 1);
        let named = extractor
            .parsers
            .iter()
            .map(|parser| pattern.capture_names().position(|name| name == Some(&parser.field().name)));
        let groups = named
            .collect::<Option<Vec<usize>>>()
            .or_else(|| (wanted == found).then(|| (1..=wanted).collect()));
        let groups = groups.ok_or_else(|| {
            error!("`schema` has {wanted} columns, but the number of groups is {found}")
                .help("write a group that gives no column as `(?:…)`")
                .at(["pattern"])
        })?;

        // On ASCII text the pattern means the same without Unicode's large classes, and is much faster.
        let ascii = RegexBuilder::new(pattern.as_str())
            .unicode(false)
            .build()
            .ok()
            .filter(|_| pattern.as_str().is_ascii());
        let general = RegexBuilder::new(pattern.as_str()).build()?;
        let patterns = [ascii.unwrap_or_else(|| general.clone()), general];
        Ok(Work::each_batch(move |rows, out| {
            let texts = extractor.texts(rows, out)?;
            let (mut cells, mut bad) = (vec![vec![Span::ABSENT; texts.spans.len()]; wanted], Vec::new());
            let mut places = patterns.each_ref().map(Regex::capture_locations);
            for (row, &span) in texts.spans.iter().enumerate() {
                let Some(text) = texts.text.cell(span) else { continue };
                let which = usize::from(!text.is_ascii());
                let places = &mut places[which];
                if patterns[which].captures_read(places, text.as_bytes()).is_some() {
                    let place =
                        |(start, end)| Span::new(span.range().start + start, span.range().start + end);
                    for (cells, &group) in cells.iter_mut().zip(&groups) {
                        cells[row] = places.get(group).map_or(Span::ABSENT, place);
                    }
                } else if !text.is_empty() {
                    let error = error!("{} does not match `pattern`", quoted(text));
                    bad.push(BadRow::new(row, error.in_column(&extractor.name)));
                }
            }
            extractor.send(&texts, |column| cells[column].iter().copied(), bad, out)
        }))
    }
}
