//! Text that many cells point into, so that a string column needs no copy of it.

use arrow_array::StringViewArray;
use arrow_buffer::Buffer;
use rowmill_sdk::{BadRow, Result, bail};

use super::utf8;

/// The bytes from the start of a cell, which a kernel may load whatever the cell's length.
pub(super) type Window = [u8; SharedText::PADDING];

/// The window of a cell among a text's padded `bytes`, unless it is absent.
#[inline(always)]
pub(super) fn window_at(bytes: &[u8], cell: Span) -> Option<&Window> {
    let start = cell.start as usize;
    bytes.get(start..start.wrapping_add(SharedText::PADDING))?.try_into().ok()
}

/// Where a cell is in a [`SharedText`], in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Its first byte.
    pub start: u32,
    /// The byte after its last.
    pub end: u32,
}

impl Span {
    /// A cell that is not there at all. It becomes the column's default, or null.
    pub const ABSENT: Self = Self { start: u32::MAX, end: u32::MAX };

    /// The bytes from `start` up to `end`.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Has `cut` make `count` cells of each line, and gives them row by row, with the lines that it
    /// refused. The cells of an absent line are absent.
    pub fn cut_each(
        lines: impl ExactSizeIterator<Item = Self>,
        count: usize,
        mut cut: impl FnMut(Self, &mut [Self]) -> Result<()>,
    ) -> (Vec<Self>, Vec<BadRow>) {
        let (mut cells, mut bad) = (vec![Self::ABSENT; lines.len() * count], Vec::new());
        for (row, line) in lines.enumerate().filter(|(_, line)| *line != Self::ABSENT) {
            if let Err(error) = cut(line, &mut cells[row * count..][..count]) {
                bad.push(BadRow::new(row, error));
            }
        }
        (cells, bad)
    }

    /// The same bytes, for indexing.
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Its number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.end.wrapping_sub(self.start) as usize
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// UTF-8 text in an Arrow buffer. It derefs to a `str`, and cloning it copies no data.
#[derive(Clone, Debug)]
pub struct SharedText(Buffer);

impl SharedText {
    /// Whether some bytes are UTF-8.
    pub fn is_valid(bytes: &[u8]) -> bool {
        utf8::is_valid(bytes)
    }

    /// The spare capacity that saves [`SharedText::new`] from moving its bytes.
    pub const PADDING: usize = 48;
    /// The most bytes that it holds.
    pub const MAX_LEN: usize = i32::MAX as usize - Self::PADDING;

    /// Takes over `bytes`, or gives them back if they are not UTF-8 or are too many.
    pub fn new(mut bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        if bytes.len() > Self::MAX_LEN || !Self::is_valid(&bytes) {
            return Err(bytes);
        }
        bytes.reserve_exact(Self::PADDING);
        bytes.extend_from_slice(&[0; Self::PADDING]);
        // A step that holds batches counts their capacity against its memory.
        bytes.shrink_to_fit();
        Ok(Self(Buffer::from_vec(bytes)))
    }

    /// The texts of a column, end to end, and where each row's is. A null is [`Span::ABSENT`].
    pub fn gather(texts: &StringViewArray) -> Result<(Self, Vec<Span>)> {
        let size = texts.lengths().map(|length| length as usize).sum::<usize>();
        let mut buffer = TextBuffer(Vec::with_capacity(size + Self::PADDING));
        let spans = texts.iter().map(|text| text.map_or(Span::ABSENT, |text| buffer.push(text))).collect();
        Ok((buffer.finish()?, spans))
    }

    /// The text of a cell, unless it is absent or would cut a character in two.
    #[inline]
    pub fn cell(&self, span: Span) -> Option<&str> {
        self.get(span.range())
    }

    /// Its bytes, and [`SharedText::PADDING`] zeros after them.
    pub(super) fn padded(&self) -> &Buffer {
        &self.0
    }
}

impl std::ops::Deref for SharedText {
    type Target = str;

    #[inline]
    #[allow(unsafe_code, reason = "the text is checked once, not for each cell")]
    fn deref(&self) -> &str {
        // SAFETY: `new` has checked these bytes, and a `Buffer` never changes.
        unsafe { str::from_utf8_unchecked(&self.0[..self.0.len() - Self::PADDING]) }
    }
}

/// Collects the cells of a reader that gets them one at a time.
#[derive(Debug, Default)]
pub struct TextBuffer(Vec<u8>);

impl TextBuffer {
    /// Adds a cell, and gives its place.
    #[inline]
    pub fn push(&mut self, text: &str) -> Span {
        let start = self.0.len();
        self.0.extend_from_slice(text.as_bytes());
        Span::new(start, self.0.len())
    }

    /// The bytes so far.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The text that the spans point into.
    pub fn finish(self) -> Result<SharedText> {
        let Ok(text) = SharedText::new(self.0) else { bail!("a batch may hold 2 GiB of text at most") };
        Ok(text)
    }
}
