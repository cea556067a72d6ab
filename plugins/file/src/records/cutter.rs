//! Cutting files into splits, which is the only reading that one thread does alone.

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock},
};

use rowmill_sdk::{prelude::*, serde_json, spread::Role};
use rowmill_sdk_files::{Block, Encoding, FileRejects, InputFile, InputFiles, TextInput};

use super::{
    Grammar, Head, LineOptions, Morsel, controls::has_controls, divide::Stretch, seam::ROOM, table::Table,
};

/// The least and the most bytes in a split. Within those it has about [`ROWS`] rows, since each column of a
/// batch has a cost of its own, and more rows would not stay in the cache.
const USUAL_BYTES: (usize, usize) = (256 << 10, 1 << 20);
const ROWS: usize = 5000;
/// For rows that go to a server in bulk.
const BULK_BYTES: usize = 2 << 20;

/// The size that a test wants all splits to have.
fn forced_size() -> Option<usize> {
    static FORCED: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("ROWMILL_MORSEL_BYTES").ok()?.parse().ok().filter(|&bytes| bytes > 0));
    *FORCED
}

/// The size of split that suits a file which starts with `head`.
fn suitable_size(head: &[u8]) -> usize {
    let sample = &head[..head.len().min(32 << 10)];
    let row = sample.len() / memchr::memchr_iter(b'\n', sample).count().max(1);
    (row * ROWS).clamp(USUAL_BYTES.0, USUAL_BYTES.1)
}

/// What is known of a file once its head has been read.
pub struct File<L> {
    pub name: Arc<str>,
    pub grammar: Grammar,
    /// Whatever else the reader has found.
    pub layout: L,
    pub(super) invalid_text: Error,
    pub(super) is_one_of_several: bool,
    /// Whether reading can start at any record's offset, and find its way from a guess.
    pub(super) can_be_cut: bool,
    /// Whether one split holds all of it.
    pub(super) is_one_split: bool,
    pub(super) keeps_controls: bool,
}

/// A piece of a file. A failure is one too, so that it is met in its place among the rows.
pub struct Split<L> {
    piece: Result<(Arc<File<L>>, Piece)>,
    /// The name of its file, if that has failed before any row.
    pub(super) broken_file: Option<String>,
}

/// A file's name, and the file if it could be opened.
type Opened = (String, Result<InputFile>);

enum Piece {
    First(Start),
    /// With its offset in the file.
    Later(Block, u64),
}

/// The start of a file's rows.
struct Start {
    bytes: Vec<u8>,
    /// Where those are in the file.
    offset: u64,
    is_last: bool,
    at: usize,
    line: u64,
    dropped: Vec<(usize, &'static str)>,
}

pub struct Cutter<L> {
    files: Box<dyn Iterator<Item = Opened> + Send>,
    may_be_several: bool,
    size: Option<u64>,
    encoding: Option<Encoding>,
    keeps_controls: bool,
    /// The size of every split, if that doesn't depend on the file.
    fixed_size: Option<usize>,
    block_size: usize,
    open: Option<(Arc<File<L>>, TextInput)>,
    /// Splits that have been cut already.
    peeked: VecDeque<Split<L>>,
    /// In a task, where the rows go on after the file's head, and on which line.
    resumed: Option<(TextInput, u64)>,
    /// The offset of the first record that is another task's.
    pub(super) until: Option<u64>,
    bytes_cut: u64,
    has_failed: bool,
}

impl<L> Cutter<L> {
    pub fn new(options: &LineOptions, run: &Run) -> Result<Self> {
        let file = match run.role()? {
            Role::Share(share) => return Self::of_stretch(serde_json::from_value(share)?, options, run),
            Role::ItemFile(file) => file,
            _ => options.source.file.clone(),
        };
        Ok(Self::of_files(InputFiles::find(&file, options.source.missing, run)?, &file, options))
    }

    pub(super) fn of_stretch(stretch: Stretch, options: &LineOptions, run: &Run) -> Result<Self> {
        let Stretch { share, from, until } = stretch;
        let resumed = match from.zip(share.files.first()) {
            Some(((offset, line), file)) => {
                Some((TextInput::resumed(file.open_at(offset, run)?, offset), line))
            }
            None => None,
        };
        let files = InputFiles::of_share(share, run).found_by(&options.source.file);
        Ok(Self { resumed, until, ..Self::of_files(files, &options.source.file, options) })
    }

    fn of_files(files: InputFiles, file: &FilePath, options: &LineOptions) -> Self {
        Self {
            may_be_several: InputFiles::may_be_several(file),
            size: files.size(),
            encoding: options.source.encoding,
            keeps_controls: options.keep_controls,
            ..Self::of(files.named(), forced_size())
        }
    }

    pub(super) fn of(
        files: impl Iterator<Item = Opened> + Send + 'static,
        fixed_size: Option<usize>,
    ) -> Self {
        let files = Box::new(files);
        Self {
            files,
            may_be_several: false,
            size: None,
            encoding: None,
            keeps_controls: false,
            fixed_size,
            block_size: 0,
            open: None,
            peeked: VecDeque::new(),
            resumed: None,
            until: None,
            bytes_cut: 0,
            has_failed: false,
        }
    }

    pub fn cut_in_bulk(&mut self) {
        self.block_size = *self.fixed_size.get_or_insert(BULK_BYTES);
    }

    /// What `survey` finds in the first file that is not broken, if there is one. No row is lost by looking.
    pub fn peek(&mut self, survey: impl Fn(&mut Head) -> Result<(Grammar, L)>) -> Result<Option<&L>> {
        while let Some(split) = self.cut(&survey) {
            let goes_on = split.piece.as_ref().is_err_and(FileRejects::is_fault_of_file);
            self.peeked.push_back(split);
            if !goes_on {
                break;
            }
        }
        let mut pieces = self.peeked.iter().map(|split| split.piece.as_ref());
        let piece = pieces.clone().find(Result::is_ok).or_else(|| pieces.next());
        piece.map(|piece| Ok(&piece.map_err(Error::clone)?.0.layout)).transpose()
    }

    /// The next split. At the start of each file, `survey` finds out how to read it.
    pub fn next(&mut self, survey: impl Fn(&mut Head) -> Result<(Grammar, L)>) -> Option<Split<L>> {
        self.peeked.pop_front().or_else(|| self.cut(&survey))
    }

    fn cut(&mut self, survey: &impl Fn(&mut Head) -> Result<(Grammar, L)>) -> Option<Split<L>> {
        if self.has_failed {
            return None;
        }
        if let Some((file, input)) = self.open.take() {
            let piece = self.later(file, input);
            self.has_failed = piece.is_err();
            return Some(Split { piece, broken_file: None });
        }
        loop {
            let (name, file) = self.files.next()?;
            match file.and_then(|file| self.first(file.text(self.encoding)?, survey)).transpose() {
                Some(piece) => {
                    let is_broken = piece.as_ref().is_err_and(FileRejects::is_fault_of_file);
                    self.has_failed = piece.is_err() && !is_broken;
                    return Some(Split { piece, broken_file: is_broken.then_some(name) });
                }
                None => InputFiles::note_empty(&name),
            }
        }
    }

    /// Gives nothing for an empty file among several.
    fn first(
        &mut self,
        input: TextInput,
        survey: impl FnOnce(&mut Head) -> Result<(Grammar, L)>,
    ) -> Result<Option<(Arc<File<L>>, Piece)>> {
        let mut head = Head::new(input, self.fixed_size.unwrap_or(USUAL_BYTES.0), self.keeps_controls)?;
        if self.encoding.is_none() && !self.keeps_controls {
            head.check_is_narrow()?;
        }
        if !self.keeps_controls {
            head.check_is_written()?;
        }
        self.block_size = self.fixed_size.unwrap_or_else(|| suitable_size(&head.bytes));
        let surveyed = survey(&mut head);
        if self.may_be_several && surveyed.is_err() && head.is_last && !head.has_text {
            return Ok(None);
        }
        let (grammar, layout) = surveyed?;
        let can_be_cut = head.encoding().is_utf8() && grammar.fixed.is_none();
        let is_one_split = self.resumed.is_none() && self.until.is_none();
        if let Some((input, line)) = self.resumed.take() {
            head = Head::new(input, self.block_size, self.keeps_controls)?;
            head.line = line;
        }
        let Head { input, bytes, is_last, start, line, dropped, size, .. } = head;
        let offset = input.position() - bytes.len() as u64;
        let file = Arc::new(File {
            name: input.name().clone(),
            is_one_of_several: self.may_be_several,
            can_be_cut,
            is_one_split: is_one_split && is_last,
            keeps_controls: self.keeps_controls,
            grammar,
            layout,
            invalid_text: input.invalid_text(),
        });
        self.bytes_cut += size;
        self.open = (!is_last).then(|| (file.clone(), input));
        Ok(Some((file, Piece::First(Start { bytes, offset, is_last, at: start, line, dropped }))))
    }

    fn later(&mut self, file: Arc<File<L>>, mut input: TextInput) -> Result<(Arc<File<L>>, Piece)> {
        let (offset, block) = (input.position(), input.next_block(self.block_size, ROOM)?);
        self.bytes_cut += block.len as u64;
        self.open = (!block.is_last).then(|| (file.clone(), input));
        Ok((file, Piece::Later(block, offset)))
    }

    pub fn progress(&self) -> Option<(u64, u64)> {
        self.size.map(|size| (self.bytes_cut.min(size), size))
    }
}

impl<L> Split<L> {
    /// Reads it and finds its records, which are a guess until the seam has joined it.
    pub(super) fn index(self) -> Result<Morsel<L>> {
        crate::verbatim::forget();
        let (file, piece) = self.piece?;
        let own_start = if matches!(piece, Piece::Later(..)) { ROOM } else { 0 };
        let (bytes, offset, is_last, at, first_line, dropped) = match piece {
            Piece::First(Start { bytes, offset, is_last, at, line, dropped }) => {
                (bytes, offset, is_last, at, Some(line), dropped)
            }
            Piece::Later(block, offset) => {
                let (is_last, bytes) = (block.is_last, block.read()?);
                let guess = file.grammar.guess_start(&bytes, ROOM);
                (bytes, offset.wrapping_sub(ROOM as u64), is_last, guess, None, Vec::new())
            }
        };
        let mut table = if first_line.is_some() { Table::starting_at(at) } else { Table::guessed_from(at) };
        // Growing the cells step by step would copy them all several times.
        table.cells.reserve(bytes.len() / 6);
        file.grammar.read_all(&bytes, is_last, &mut table);
        Ok(Morsel {
            has_controls: !file.keeps_controls && has_controls(&bytes[own_start..]),
            file,
            bytes,
            offset,
            table,
            is_last,
            first_line,
            dropped,
            failure: None,
            unended_line: None,
        })
    }
}
