//! Where each column's values come from: the file, a `key=value` folder above it, or the column's default.

use std::{collections::HashSet, path::is_separator, sync::Arc};

use arrow_schema::DataType;
use percent_encoding::percent_decode_str;
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::InputFiles;

use super::opened::Opened;

/// What Hive and those that follow it write in a folder's name for null.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

pub enum Supply {
    /// A column of the decoded batches.
    Decoded { position: usize, is_uuid: bool },
    /// The same text for every row, or none.
    Constant(Option<String>),
}

struct Folder<'a> {
    written: &'a str,
    key: String,
    value: Option<String>,
}

/// The `key=value` folders in a file's path, from the top down.
fn folders(path: &str) -> Vec<Folder<'_>> {
    let decoded =
        |text| percent_decode_str(text).decode_utf8().map_or_else(|_| String::from(text), String::from);
    let above = path.rsplit_once(is_separator).map_or("", |(above, _)| above);
    let folders = above.split(is_separator).filter_map(|written| {
        let (key, value) = written.split_once('=').filter(|(key, _)| !key.is_empty())?;
        Some(Folder { written, key: decoded(key), value: (value != NULL_FOLDER).then(|| decoded(value)) })
    });
    folders.collect()
}

/// The files that can be opened, if there may be several and a look at their footers is cheap.
fn survey(file: &FilePath) -> Result<Option<impl Iterator<Item = Opened>>> {
    if !InputFiles::may_be_several(file) || file.scheme().is_some() {
        return Ok(None);
    }
    Ok(Some(InputFiles::find_any(file, None)?.filter_map(|file| file.and_then(Opened::new).ok())))
}

/// The keys of the folders above `opened` that a wildcard has matched, and so may differ between files.
fn varying_keys(file: &FilePath, opened: &Opened) -> Vec<String> {
    let path = file.path.to_string_lossy();
    let varies =
        |folder: &Folder| file.glob.is_some() && !path.split(is_separator).any(|name| name == folder.written);
    folders(&opened.name).into_iter().filter(varies).map(|folder| folder.key).collect()
}

/// The columns of a job that has no schema, whose `first` file has been opened or has failed to.
pub fn schema_of(file: &FilePath, first: Option<&Result<Opened>>) -> Result<Schema> {
    let mut schema = Schema::default();
    let mut keys = Vec::new();
    // The columns that have held only nulls so far, and so have shown no type.
    let mut untyped = HashSet::new();
    let mut add = |opened: &Opened| -> Result<()> {
        let earlier: Vec<_> = schema.names().map(String::from).collect();
        for column in opened.columns() {
            let mut field = opened.field(column)?;
            if let Some(known) = find(earlier.iter().map(String::as_str), column.name()) {
                field.name.clone_from(&earlier[known]);
                if !untyped.remove(&field.name) {
                    continue;
                }
            }
            if *column.data_type() == DataType::Null {
                untyped.insert(field.name.clone());
            }
            schema.set(field);
        }
        keys.extend(varying_keys(file, opened));
        Ok(())
    };
    match (survey(file)?, first) {
        (Some(mut all), _) => all.try_for_each(|opened| add(&opened))?,
        (None, Some(Ok(first))) => add(first)?,
        (None, _) => {}
    }
    for key in keys {
        if find(schema.names(), &key).is_none() {
            schema.push(Field::new(key, Type::String));
        }
    }
    match first {
        Some(Err(cause)) if schema.is_empty() => Err(cause.clone()),
        _ => Ok(schema),
    }
}

/// Where `wanted` is among `names`, or else the only name that is like it.
fn find<'a>(names: impl Iterator<Item = &'a str>, wanted: &str) -> Option<usize> {
    let names: Vec<_> = names.collect();
    names.iter().position(|name| *name == wanted).or_else(|| {
        let plain = Field::plain_name(wanted);
        let mut alike = (0..names.len()).filter(|&position| Field::plain_name(names[position]) == plain);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Matches each file of a run to the schema.
pub struct Layout {
    file: FilePath,
    takes_all: bool,
    /// The plain names of the columns and folders of all files, once a file has lacked a column.
    anywhere: Option<HashSet<String>>,
}

impl Layout {
    pub fn new(file: &FilePath, takes_all: bool) -> Self {
        Self { file: file.clone(), takes_all, anywhere: None }
    }

    /// The positions of the file's columns that must be decoded, and what supplies each column of `schema`.
    pub fn supplies(&mut self, opened: &Opened, schema: &Schema) -> Result<(Vec<usize>, Arc<[Supply]>)> {
        let columns = opened.columns();
        let names = || columns.iter().map(|column| column.name().as_str());
        let wanted: Vec<_> = schema.iter().map(|field| find(names(), field.source_name())).collect();
        let mut decoded: Vec<_> = wanted.iter().flatten().copied().collect();
        decoded.sort_unstable();
        decoded.dedup();
        if self.takes_all && decoded.len() < columns.len() {
            return Err(error!("{} has columns that the first file lacks", opened.name)
                .help("give a `schema`, to say which columns are wanted"));
        }
        let folders = folders(&opened.name);
        let mut supplies = Vec::new();
        for (field, found) in schema.iter().zip(wanted) {
            let name = field.source_name();
            let is_alike = |other: &str| Field::plain_name(other) == Field::plain_name(name);
            supplies.push(match found {
                Some(found) => {
                    opened.field(&columns[found])?;
                    let position = decoded.partition_point(|&other| other < found);
                    Supply::Decoded { position, is_uuid: opened.is_uuid(&columns[found]) }
                }
                None if let Some(folder) = folders.iter().rfind(|folder| is_alike(&folder.key)) => {
                    Supply::Constant(folder.value.clone())
                }
                // A file with none of the columns holds other data, and is no older version of these.
                None if !decoded.is_empty() && !names().any(is_alike) && self.may_lack(field)? => {
                    Supply::Constant(None)
                }
                None => {
                    return Err(
                        error!("{} has no one column named `{name}`", opened.name).suggest(name, names())
                    );
                }
            });
        }
        Ok((decoded, supplies.into()))
    }

    /// Whether one of several files may lack a column. One that no file has is more likely misspelt.
    fn may_lack(&mut self, field: &Field) -> Result<bool> {
        if !InputFiles::may_be_several(&self.file) {
            return Ok(false);
        }
        if self.takes_all || field.default.is_some() {
            return Ok(true);
        }
        if self.anywhere.is_none() {
            let mut names = HashSet::new();
            for opened in survey(&self.file)?.into_iter().flatten() {
                names.extend(opened.columns().iter().map(|column| Field::plain_name(column.name())));
                names.extend(folders(&opened.name).iter().map(|folder| Field::plain_name(&folder.key)));
            }
            self.anywhere = Some(names);
        }
        let plain = Field::plain_name(field.source_name());
        Ok(field.nullable && self.anywhere.as_ref().is_some_and(|names| names.contains(&plain)))
    }
}
