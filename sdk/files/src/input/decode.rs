//! A stream in any encoding, as UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use super::InputFile;
use crate::Decoder;

pub(super) struct Decoded {
    source: BufReader<InputFile>,
    /// Gone once the source has ended.
    decoder: Option<Decoder>,
    text: Cursor<Vec<u8>>,
}

impl Decoded {
    pub fn new(source: InputFile, decoder: Decoder) -> Self {
        Self {
            source: BufReader::with_capacity(64 << 10, source),
            decoder: Some(decoder),
            text: Cursor::default(),
        }
    }
}

impl Read for Decoded {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.source.fill_buf()?;
            let count = bytes.len();
            self.text.set_position(0);
            self.text.get_mut().clear();
            decoder.decode(bytes, count == 0, self.text.get_mut());
            self.source.consume(count);
            self.decoder.take_if(|_| count == 0);
        }
        self.text.read(into)
    }
}
