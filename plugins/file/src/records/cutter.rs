//! Cutting files into splits, which is the only reading that one thread does alone.

use std::sync::{Arc, LazyLock};

use rowmill_sdk::{prelude::*, serde_json, spread::Role};
use rowmill_sdk_files::{Block, Encoding, InputFile, InputFiles, TextInput};

use super::{FileOptions, Grammar, Head, Morsel, divide::Stretch, seam::ROOM, table::Table};

/// The least and the most bytes in a split. Within those it has about [`ROWS`] rows, since each column of a
/// batch has a cost of its own, and more rows would not stay in the cache.
const USUAL_BYTES: (usize, usize) = (256 << 10, 1 << 20);
const ROWS: usize = 8192;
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
}

/// A piece of a file. A failure is one too, so that it is met in its place among the rows.
pub struct Split<L>(Result<(Arc<File<L>>, Piece)>);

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
    files: Box<dyn Iterator<Item = Result<InputFile>> + Send>,
    may_be_several: bool,
    size: Option<u64>,
    encoding: Option<Encoding>,
    /// The size of every split, if that doesn't depend on the file.
    fixed_size: Option<usize>,
    block_size: usize,
    open: Option<(Arc<File<L>>, TextInput)>,
    /// A split that has been cut already.
    peeked: Option<Split<L>>,
    /// In a task, where the rows go on after the file's head, and on which line.
    resumed: Option<(TextInput, u64)>,
    /// The offset of the first record that is another task's.
    pub(super) until: Option<u64>,
    bytes_cut: u64,
    has_failed: bool,
}

impl<L> Cutter<L> {
    pub fn new(options: &FileOptions, run: &Run) -> Result<Self> {
        let may_be_several = InputFiles::may_be_several(&options.file);
        if let Role::Share(share) = run.role()? {
            let cutter = Self::of_stretch(serde_json::from_value(share)?, options.encoding, run)?;
            return Ok(Self { may_be_several, ..cutter });
        }
        let files = InputFiles::find(&options.file, options.missing, run)?;
        Ok(Self {
            may_be_several,
            size: files.size(),
            encoding: options.encoding,
            ..Self::of(files, forced_size())
        })
    }

    pub(super) fn of_stretch(stretch: Stretch, encoding: Option<Encoding>, run: &Run) -> Result<Self> {
        let Stretch { share, from, until } = stretch;
        let resumed = match from.zip(share.files.first()) {
            Some(((offset, line), file)) => {
                Some((TextInput::resumed(file.open_at(offset, run)?, offset), line))
            }
            None => None,
        };
        Ok(Self { encoding, resumed, until, ..Self::of(InputFiles::of_share(share, run), forced_size()) })
    }

    pub(super) fn of(
        files: impl Iterator<Item = Result<InputFile>> + Send + 'static,
        fixed_size: Option<usize>,
    ) -> Self {
        let files = Box::new(files);
        Self {
            files,
            may_be_several: false,
            size: None,
            encoding: None,
            fixed_size,
            block_size: 0,
            open: None,
            peeked: None,
            resumed: None,
            until: None,
            bytes_cut: 0,
            has_failed: false,
        }
    }

    pub fn cut_in_bulk(&mut self) {
        self.block_size = *self.fixed_size.get_or_insert(BULK_BYTES);
    }

    /// What `survey` finds in the first file, if there is one. No row is lost by looking.
    pub fn peek(&mut self, survey: impl FnOnce(&mut Head) -> Result<(Grammar, L)>) -> Result<Option<&L>> {
        self.peeked = self.next(survey);
        self.peeked.as_ref().map(|split| Ok(&split.0.as_ref().map_err(Error::clone)?.0.layout)).transpose()
    }

    /// The next split. At the start of each file, `survey` finds out how to read it.
    pub fn next(&mut self, survey: impl FnOnce(&mut Head) -> Result<(Grammar, L)>) -> Option<Split<L>> {
        if self.peeked.is_some() || self.has_failed {
            return self.peeked.take();
        }
        let piece = match self.open.take() {
            Some((file, input)) => self.later(file, input),
            None => self.files.next()?.and_then(|file| self.first(file.text(self.encoding)?, survey)),
        };
        self.has_failed = piece.is_err();
        Some(Split(piece))
    }

    fn first(
        &mut self,
        input: TextInput,
        survey: impl FnOnce(&mut Head) -> Result<(Grammar, L)>,
    ) -> Result<(Arc<File<L>>, Piece)> {
        let mut head = Head::new(input, self.fixed_size.unwrap_or(USUAL_BYTES.0))?;
        self.block_size = self.fixed_size.unwrap_or_else(|| suitable_size(&head.bytes));
        let (grammar, layout) = survey(&mut head)?;
        let can_be_cut = head.encoding().is_utf8() && grammar.fixed.is_none();
        if let Some((input, line)) = self.resumed.take() {
            head = Head::new(input, self.block_size)?;
            head.line = line;
        }
        let Head { input, bytes, is_last, start, line, dropped, size, .. } = head;
        let offset = input.position() - bytes.len() as u64;
        let file = Arc::new(File {
            name: input.name().clone(),
            is_one_of_several: self.may_be_several,
            can_be_cut,
            grammar,
            layout,
            invalid_text: input.invalid_text(),
        });
        self.bytes_cut += size;
        self.open = (!is_last).then(|| (file.clone(), input));
        Ok((file, Piece::First(Start { bytes, offset, is_last, at: start, line, dropped })))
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
        let (file, piece) = self.0?;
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
        let mut table = Table::starting_at(at);
        // Growing the cells step by step would copy them all several times.
        table.cells.reserve(bytes.len() / 6);
        file.grammar.read_all(&bytes, is_last, &mut table);
        Ok(Morsel {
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
