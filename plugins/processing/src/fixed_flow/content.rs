//! Rows that are written in the job as delimited text.

use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_text::{Parser, ReadOptions};

const USUAL_SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

/// The csv crate takes separators of one byte, so it sees these in their place. No text has them.
const FIELD_END: u8 = 0xfe;
const ROW_END: u8 = 0xff;

#[settings]
pub struct Dialect {
    /// The text between the fields of `content`. By default, it is the one of `,` `;` tab `|` that
    /// gives the schema's number of fields.
    separator: Option<String>,
    /// The text between the rows of `content`. By default, it is any line ending.
    row_separator: Option<String>,
    /// The character around a field of `content` that holds a separator, or `""` for none.
    #[default("\"")]
    quote: String,
    /// Makes a line of `content` with too few or too many fields a mistake. If false, missing fields
    /// are their `default` or null, and extra ones are left out.
    #[default(true)]
    check_fields: bool,
    #[serde(flatten)]
    options: ReadOptions,
}

/// The fields of each row, with its line.
type Records = Vec<(usize, Vec<String>)>;

impl Dialect {
    /// Each row's values, or its mistake.
    pub fn read(&self, content: &str, schema: &Schema, job: &JobInfo) -> Result<Vec<Result<Vec<Value>>>> {
        let parsers = Parser::for_each(schema, &self.options, job)?;
        let records = match &self.separator {
            Some(separator) => self.records(content, separator)?,
            None => self.likeliest_records(content, schema.len())?,
        };
        let parse = |fields: &[String]| {
            if self.check_fields && fields.len() != schema.len() {
                bail!("`schema` has {} columns, but this row has {}", schema.len(), fields.len());
            }
            let value = |(column, parser): (usize, &Parser)| match fields.get(column) {
                Some(text) => parser.parse(text),
                None => parser.absent(),
            };
            parsers.iter().enumerate().map(value).collect()
        };
        let located = |(line, fields): &(usize, Vec<String>)| {
            parse(fields).map_err(|error| error.context(format!("line {line} of `content`")).at(["content"]))
        };
        Ok(records.iter().map(located).collect())
    }

    fn likeliest_records(&self, content: &str, width: usize) -> Result<Records> {
        let mut readings = Vec::new();
        for separator in USUAL_SEPARATORS {
            let records = self.records(content, separator);
            let fitting = records.iter().flatten().filter(|(_, fields)| fields.len() == width).count();
            let cut = records.iter().flatten().filter(|(_, fields)| fields.len() > 1).count();
            readings.push(((fitting, cut), separator, records));
        }
        readings.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        let ((fitting, _), separator, records) = readings.remove(0);
        let records = records?;
        let mut rivals = readings.iter().filter(|((own, _), ..)| fitting > 0 && *own == fitting);
        match rivals.find(|(.., own)| own.as_ref().is_ok_and(|own| *own != records)) {
            Some((_, rival, _)) => {
                Err(error!("both {separator:?} and {rival:?} cut `content` into {width} fields")
                    .help("say which with `separator`")
                    .at(["content"]))
            }
            None => Ok(records),
        }
    }

    fn records(&self, content: &str, separator: &str) -> Result<Records> {
        let row_separator = self.row_separator.as_deref().unwrap_or("\n");
        for (setting, text) in [("separator", separator), ("row_separator", row_separator)] {
            if text.is_empty() {
                return Err(error!("`{setting}` is empty").at([setting]));
            }
        }
        let mut reader = csv::ReaderBuilder::new();
        reader
            .has_headers(false)
            .flexible(true)
            .delimiter(FIELD_END)
            .terminator(csv::Terminator::Any(ROW_END));
        match self.quote.as_bytes() {
            [] => reader.quoting(false),
            &[quote] => reader.quote(quote),
            _ => return Err(error!("`quote` must be one ASCII character, or \"\" for none").at(["quote"])),
        };

        let content = if row_separator == "\n" { &content.replace("\r\n", "\n") } else { content };
        let lines = content.split(row_separator).map(|line| line.split(separator).map(str::as_bytes));
        let lines: Vec<_> = lines.map(|fields| fields.collect::<Vec<_>>().join(&FIELD_END)).collect();
        // A closing row end that comes back inside a field gives away a quote that was left open.
        let marked = [&lines.join(&ROW_END)[..], &[ROW_END, FIELD_END]].concat();
        let restore = |field: &[u8]| {
            let join = |line: &[u8]| {
                line.split(|&byte| byte == FIELD_END)
                    .map(String::from_utf8_lossy)
                    .collect::<Vec<_>>()
                    .join(separator)
            };
            field.split(|&byte| byte == ROW_END).map(join).collect::<Vec<_>>().join(row_separator)
        };

        let (mut records, mut line, mut counted) = (Records::new(), 1, 0);
        for record in reader.from_reader(&marked[..]).byte_records() {
            let record = record?;
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let start = start + marked[start..].iter().take_while(|&&byte| byte == ROW_END).count();
            line += marked[counted..start].iter().filter(|&&byte| byte == ROW_END).count();
            counted = start;
            if start == marked.len() - 1 {
                return Ok(records);
            }
            let is_blank = lines[line - 1].trim_ascii().is_empty();
            records.extend((!is_blank).then(|| (line, record.iter().map(restore).collect())));
        }
        Err(error!("line {line} of `content` opens a quote that is never closed").at(["content"]))
    }
}
