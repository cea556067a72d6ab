//! The CSV in which tests write rows.

use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_text::{Parser, ReadOptions};

use super::spec::Rows;
use crate::table::NULL;

/// Rows of text under a header. Empty text has neither.
#[derive(Default)]
pub struct Sheet {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub fn load(rows: &Rows) -> Result<Self> {
        match rows {
            Rows::Inline(text) => Self::parse(&unindented(text)),
            Rows::File(path) => {
                let text = std::fs::read_to_string(path).map_err(Error::from);
                text.and_then(|text| Self::parse(&text)).context(|| path.display())
            }
            Rows::Count(_) => Ok(Self::default()),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let separator = [b',', b';', b'\t', b'|'].into_iter().find(|own| first.as_bytes().contains(own));
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(separator.unwrap_or(b','));
        let records = reader.from_reader(text.as_bytes()).into_deserialize();
        let mut rows = records.collect::<Result<Vec<Vec<String>>, _>>()?.into_iter();
        let header: Vec<_> = rows.next().into_iter().flatten().map(|name| name.trim().to_owned()).collect();
        let rows: Vec<_> = rows.collect();
        if let Some(row) = rows.iter().position(|row| row.len() != header.len()) {
            bail!("row {} has {} fields, and the header has {}", row + 1, rows[row].len(), header.len());
        }
        Ok(Self { header, rows })
    }

    pub fn to_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        [&self.header].into_iter().chain(&self.rows).try_for_each(|row| writer.write_record(row))?;
        Ok(String::from_utf8(writer.into_inner().map_err(|error| error.into_error())?)?)
    }

    /// Where each of its columns is in `schema`, by its name there or in the file that is read.
    pub fn positions(&self, schema: &Schema) -> Result<Vec<usize>> {
        let find = |name: &String| {
            let is_alike = |own: &str| Field::plain_name(own) == Field::plain_name(name);
            let alike =
                || schema.iter().position(|field| is_alike(&field.name) || is_alike(field.source_name()));
            schema.position(name).or_else(alike).map_or_else(|| schema.find(name), Ok)
        };
        let positions = self.header.iter().map(find).collect::<Result<Vec<_>>>()?;
        match (1..positions.len()).find(|&at| positions[..at].contains(&positions[at])) {
            Some(repeat) => bail!("the header names `{}` twice", schema[positions[repeat]].name),
            None => Ok(positions),
        }
    }
}

/// `text` without the indentation of its first line, as when it is indented along with the TOML.
fn unindented(text: &str) -> String {
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start_matches([' ', '\t']).len()];
    let lines = text.split_inclusive('\n').map(|line| match line.strip_prefix(indent) {
        Some(rest) => rest,
        None if line.trim().is_empty() => "",
        None => line,
    });
    lines.collect()
}

/// Reads the cells of one column. A date may be spelled by the column's pattern, or year first.
pub struct CellParser(Parser, Parser);

impl CellParser {
    pub fn new(field: &Field, job: &JobInfo) -> Result<Self> {
        let options = ReadOptions { null: vec![NULL.into()], ..ReadOptions::default() };
        let mut plain = field.clone();
        plain.pattern = None;
        Ok(Self(Parser::new(field, &options, job)?, Parser::new(&plain, &options, job)?))
    }

    pub fn parse(&self, text: &str) -> Result<Value> {
        self.0.parse(text).or_else(|error| self.1.parse(text).map_err(|_| error))
    }

    pub fn absent(&self) -> Result<Value> {
        self.0.absent()
    }
}
