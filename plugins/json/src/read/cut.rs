//! Cutting a stream of JSON into chunks of whole records, which are then parsed in parallel.

use std::{io::BufRead, ops::Range, sync::Arc};

use jiter::Jiter;
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{MAX_RECORD_BYTES, TextInput, TextReader};

use crate::tape::{Malformed, lenient_parser};

const CHUNK_BYTES: usize = 512 << 10;
const MAX_RECORD_MIB: usize = MAX_RECORD_BYTES >> 20;

pub struct Chunk {
    pub name: Arc<str>,
    pub text: String,
    pub first_line: u64,
    pub records: Vec<(Range<usize>, Record)>,
    /// Whether its file is known to have no more.
    pub is_last: bool,
}

/// How much of the loop has been followed to a record.
#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    Document,
    /// The last document of JSON Lines, if no line ending follows it.
    UnendedLine,
    /// What the loop's names lead to.
    Place,
    /// An item of the array that they lead to.
    Item,
    /// One of several documents, from this line, in which the names lead to no list. It has no text.
    Misfit(u64),
}

/// How far into a document it may cut.
#[derive(Clone)]
pub struct Descent {
    pub names: Vec<String>,
    pub into_array: bool,
}

pub struct Cutter {
    name: Arc<str>,
    input: TextReader,
    has_ended: bool,
    /// What has been read and not yet given out, of which the bytes before `at` have been scanned.
    text: String,
    at: usize,
    first_line: u64,
    /// With none, each document is a record.
    descent: Option<Descent>,
    /// Whether each line is a document. The first lines decide, unless the job says.
    lines: Option<bool>,
    open: Vec<Open>,
    /// Whether the loop's names have led anywhere.
    pub has_entered: bool,
    documents: u64,
    /// The line at which the last document has shown that it lacks the loop's list.
    misfit: Option<u64>,
    /// What is wrong after the records that were last given out.
    pub failure: Option<Error>,
}

/// An object or an array that the scan is inside.
struct Open {
    closer: u8,
    has_members: bool,
    has_wanted: bool,
}

impl Cutter {
    pub fn new(input: TextInput, descent: Option<Descent>, lines: Option<bool>) -> Self {
        let (name, input, text, open) =
            (input.name().clone(), input.into_reader(), String::new(), Vec::new());
        Self {
            name,
            input,
            has_ended: false,
            text,
            at: 0,
            first_line: 1,
            descent,
            lines,
            open,
            has_entered: false,
            documents: 0,
            misfit: None,
            failure: None,
        }
    }

    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut records = Vec::new();
        let mut is_last = false;
        while !is_last && (records.is_empty() || self.at < CHUNK_BYTES) {
            if self.failure.is_some() {
                break;
            }
            // What is passed over on the way to the records need not be kept.
            if records.is_empty() && self.at >= CHUNK_BYTES {
                self.give_out();
            }
            match self.step(&mut records) {
                Ok(has_more) => is_last = !has_more,
                Err(error) => self.failure = Some(error),
            }
        }
        if records.is_empty() {
            return self.failure.take().map_or(Ok(None), Err);
        }
        let (first_line, text) = (self.first_line, self.give_out());
        Ok(Some(Chunk { name: self.name.clone(), text, first_line, records, is_last }))
    }

    fn give_out(&mut self) -> String {
        self.first_line = self.line_at(self.at);
        let unscanned = self.text.split_off(std::mem::take(&mut self.at));
        std::mem::replace(&mut self.text, unscanned)
    }

    fn line_at(&self, at: usize) -> u64 {
        self.first_line
            + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..at.min(self.text.len())]).count() as u64
    }

    fn malformed(&self, malformed: &Malformed) -> Error {
        malformed.error(&self.text).context(format!("{}, line {}", self.name, self.line_at(malformed.at)))
    }

    /// Fails if the value that the scan is at has too many `bytes`.
    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= MAX_RECORD_BYTES {
            return Ok(());
        }
        let line = self.line_at(self.at);
        Err(error!("{}, line {line}: a value is larger than {MAX_RECORD_MIB} MiB", self.name).help(
            "a larger file is read when `loop` is names and then `[*]`, and no `source` has `$` or `../`",
        ))
    }

    /// Reads at least as much again as is unscanned, so that a long record is not scanned over and over.
    fn read_more(&mut self) -> Result<bool> {
        let unscanned = self.text.len() - self.at;
        self.check_size(unscanned)?;
        let before = self.text.len();
        while !self.has_ended && self.text.len() - before <= unscanned.min(MAX_RECORD_MIB << 18) {
            let block = self.input.fill_buf().map_err(|error| TextReader::cause(&error))?;
            self.text.push_str(std::str::from_utf8(block)?);
            let read = block.len();
            self.input.consume(read);
            self.has_ended = read == 0;
        }
        Ok(self.text.len() > before)
    }

    /// Passes over white space, and gives the byte after it.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.text.as_bytes()[self.at..].trim_ascii_start();
            let next = rest.first().copied();
            self.at = self.text.len() - rest.len();
            if next.is_some() || self.at >= MAX_RECORD_MIB << 20 || !self.read_more()? {
                return match (next, self.has_ended) {
                    (None, false) => {
                        Err(error!("{} has over {MAX_RECORD_MIB} MiB of white space in a row", self.name))
                    }
                    _ => Ok(next),
                };
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        if self.peek()? != Some(wanted) {
            return Err(self.malformed(&Malformed::new(self.at, format!("expected `{}`", wanted as char))));
        }
        self.at += 1;
        Ok(())
    }

    /// Checks the next value, and passes over it.
    fn value(&mut self) -> Result<Range<usize>> {
        self.peek()?;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            let mut parser = lenient_parser(rest);
            let end = parser.next_skip().map(|()| parser.current_index()).map_err(Malformed::from);
            // A number, a word or an escape may go on in what has not been read.
            let is_at_edge =
                end.as_ref().map_or_else(|malformed| malformed.at + 12, |end| *end) >= rest.len();
            if is_at_edge && self.read_more()? {
                continue;
            }
            return match end {
                Ok(length) => {
                    self.check_size(length)?;
                    self.at += length;
                    Ok(self.at - length..self.at)
                }
                Err(mut malformed) => {
                    malformed.at += self.at;
                    Err(self.malformed(&malformed))
                }
            };
        }
    }

    /// The end of the line that the scan is on, if that comes within `limit` bytes.
    fn line_end(&mut self, limit: usize) -> Result<Option<usize>> {
        loop {
            match memchr::memchr2(b'\n', b'\r', &self.text.as_bytes()[self.at..]) {
                Some(length) => return Ok(Some(self.at + length)),
                None if self.text.len() - self.at > limit => return Ok(None),
                None if self.read_more()? => {}
                None => return Ok(Some(self.text.len())),
            }
        }
    }

    /// Whether the first line is a whole document, with more after it.
    fn starts_like_lines(&mut self) -> Result<bool> {
        let (start, Some(end)) = (self.at, self.line_end(CHUNK_BYTES)?) else { return Ok(false) };
        let mut parser = lenient_parser(&self.text.as_bytes()[start..end]);
        let is_document = parser.next_skip().and_then(|()| parser.finish()).is_ok();
        self.at = end;
        let has_more = self.peek()?.is_some();
        self.at = start;
        Ok(is_document && has_more)
    }

    /// Scans one value or one bracket further, unless the input has ended.
    fn step(&mut self, records: &mut Vec<(Range<usize>, Record)>) -> Result<bool> {
        let next = self.peek()?;
        let Some(open) = self.open.last_mut() else {
            // With only one document, that is a fault of the whole file.
            let misfit = self.misfit.take().filter(|_| self.documents > 1 || next.is_some());
            records.extend(misfit.map(|line| (self.at..self.at, Record::Misfit(line))));
            return if next.is_some() { self.document(records).map(|()| true) } else { Ok(false) };
        };
        if next == Some(open.closer) {
            if open.closer == b'}' && open.has_members && !open.has_wanted {
                self.misfit = Some(self.line_at(self.at));
            }
            self.at += 1;
            self.open.pop();
            return Ok(true);
        }
        let is_array = open.closer == b']';
        if std::mem::replace(&mut open.has_members, true) {
            self.expect(b',')?;
        }
        if is_array {
            records.push((self.value()?, Record::Item));
            return Ok(true);
        }
        let key = self.value()?;
        let wanted = self.descent.as_ref().map(|descent| descent.names[self.open.len() - 1].as_str());
        let is_wanted =
            Jiter::new(&self.text.as_bytes()[key.clone()]).next_str().map(|name| Some(name) == wanted);
        let is_wanted =
            is_wanted.map_err(|_| self.malformed(&Malformed::new(key.start, "a key must be a string")))?;
        self.expect(b':')?;
        self.open.last_mut().into_iter().for_each(|open| open.has_wanted |= is_wanted);
        if is_wanted { self.descend(records) } else { self.value().map(drop) }.map(|()| true)
    }

    fn document(&mut self, records: &mut Vec<(Range<usize>, Record)>) -> Result<()> {
        let lines = match self.lines {
            Some(lines) => lines,
            None => self.starts_like_lines()?,
        };
        self.lines = Some(lines);
        self.documents += 1;
        if lines {
            let end = self.line_end(usize::MAX)?.unwrap_or(self.text.len());
            self.check_size(end - self.at)?;
            let record = if end == self.text.len() { Record::UnendedLine } else { Record::Document };
            records.push((std::mem::replace(&mut self.at, end)..end, record));
            return Ok(());
        }
        self.descend(records)
    }

    /// Goes into the value that the loop's names have led to so far.
    fn descend(&mut self, records: &mut Vec<(Range<usize>, Record)>) -> Result<()> {
        let next = self.peek()?;
        let Some(descent) = &self.descent else {
            records.push((self.value()?, Record::Document));
            return Ok(());
        };
        let is_there = self.open.len() == descent.names.len();
        let wants_list = descent.into_array;
        self.has_entered |= is_there;
        let closer = match next {
            Some(b'{') if !is_there => b'}',
            Some(b'[') if is_there && descent.into_array => b']',
            _ => {
                let value = self.value()?;
                let is_blank = ["null", "[]", "\"\""].contains(&&self.text[value.clone()]);
                if !is_blank && (!is_there || (wants_list && next != Some(b'{'))) {
                    self.misfit = Some(self.line_at(value.start));
                }
                records.extend(is_there.then_some((value, Record::Place)));
                return Ok(());
            }
        };
        self.at += 1;
        self.open.push(Open { closer, has_members: false, has_wanted: false });
        Ok(())
    }
}
