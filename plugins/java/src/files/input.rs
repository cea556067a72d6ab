//! Input streams and readers. One class stands for all of each, and is buffered.

use std::{
    fs,
    io::{self, BufRead, BufReader, Cursor, Read},
    sync::Arc,
};

use rowmill_sdk::Result;
use rowmill_sdk_files::{Decoder, Encoding};

use super::{Writer, failed, located, not_opened, path::File};
use crate::{
    exception::throw,
    heap::Contents,
    limits::{MAX_TEXT, check_items, check_text},
    objects::{Collection, array::range, bytes::encoding},
    table::{
        Bytes, Mut, MutBytes,
        access::{ReadFiles, WriteFiles},
        plain_functions,
    },
    types::Ty,
    value::{Class, Val},
};

type Source = Box<dyn BufRead + Send + Sync>;

/// A clone shares its position. It has no source once it is closed.
#[derive(Clone)]
pub struct InputStream(Arc<Contents<Option<Source>>>);

impl Class for InputStream {
    const TYPE: Ty = Ty::Class("InputStream", &[]);
    const MUTABLE: bool = true;
}

impl InputStream {
    fn new(source: impl BufRead + Send + Sync + 'static) -> Self {
        Self(Contents::new(Some(Box::new(source) as Source)).into())
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self::new(Cursor::new(bytes))
    }

    pub fn open(name: &str, files: ReadFiles) -> io::Result<Self> {
        fs::File::open(located(name, &files)).map(|file| Self::new(BufReader::new(file)))
    }

    fn with<T>(&self, read: impl FnOnce(&mut Source) -> io::Result<T>) -> Result<T> {
        let Some(source) = &mut *self.0.write() else { throw!(IOException, "the stream is closed") };
        read(source).map_err(failed("the stream can't be read"))
    }

    /// The next `count` bytes, or all that are left.
    fn take(&self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.with(|source| source.take(count as u64).read_to_end(&mut bytes)).map(|_| bytes)
    }

    pub fn rest(&self) -> Result<Vec<u8>> {
        self.take(MAX_TEXT + 1).and_then(|bytes| check_text(bytes.len()).map(|()| bytes))
    }
}

/// Decodes a stream into UTF-8.
struct Decoding {
    stream: InputStream,
    decoder: Decoder,
    decoded: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Decoding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && !self.has_ended {
            let bytes = self.stream.take(8 << 10).map_err(|error| io::Error::other(error.to_string()))?;
            (self.decoded, self.has_ended) = (Cursor::default(), bytes.is_empty());
            self.decoder.decode(&bytes, self.has_ended, self.decoded.get_mut());
        }
        self.decoded.read(buffer)
    }
}

/// A stream of UTF-8.
#[derive(Clone)]
pub struct Reader(pub InputStream);

impl Class for Reader {
    const TYPE: Ty = Ty::Class("Reader", &[]);
    const MUTABLE: bool = true;
}

impl Reader {
    pub fn new(stream: InputStream, encoding: Encoding) -> Self {
        if encoding.is_utf8() {
            return Self(stream);
        }
        let decoding =
            Decoding { stream, decoder: encoding.decoder(), decoded: Cursor::default(), has_ended: false };
        Self(InputStream::new(BufReader::new(decoding)))
    }

    fn line(&self) -> Result<Option<String>> {
        let mut line = Vec::new();
        let has_end = self.0.with(|source| read_line(source, &mut line))?;
        check_text(line.len())?;
        Ok((has_end || !line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
    }

    /// The next piece of the text, which ends between two characters. It is empty at the end.
    fn piece(&self) -> Result<String> {
        let mut bytes = self.0.take(64 << 10)?;
        let continues_character = |source: &mut Source| Ok(matches!(source.fill_buf()?, [0x80..0xC0, ..]));
        // A character has at most three bytes after its first.
        for _ in 0..3 {
            if self.0.with(continues_character)? {
                bytes.extend(self.0.take(1)?);
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn lines(&self) -> Result<Collection> {
        let mut lines = Vec::new();
        while let Some(line) = self.line()? {
            check_items(lines.len() + 1)?;
            lines.push(Val::from(line));
        }
        Ok(Collection::list(lines))
    }
}

/// Takes a line and its end, and tells whether it had one. It gives up on one that is too long.
fn read_line(source: &mut Source, line: &mut Vec<u8>) -> io::Result<bool> {
    while line.len() <= MAX_TEXT && !source.fill_buf()?.is_empty() {
        let bytes = source.fill_buf()?;
        let length = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let end = bytes.get(length).copied();
        line.extend_from_slice(&bytes[..length]);
        source.consume(length + usize::from(end.is_some()));
        if end == Some(b'\r') && source.fill_buf()?.starts_with(b"\n") {
            source.consume(1);
        }
        if end.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

plain_functions!(
    #[java("new FileInputStream")]
    fn open(name: &str, files: ReadFiles) -> Result<InputStream> {
        InputStream::open(name, files).map_err(not_opened(name))
    }

    #[java("new FileInputStream")]
    fn open_file(file: &File, files: ReadFiles) -> Result<InputStream> {
        open(&file.0, files)
    }

    #[java("new ByteArrayInputStream")]
    fn of_bytes(bytes: Bytes) -> InputStream {
        InputStream::new(Cursor::new(bytes.clone()))
    }

    #[java("new BufferedInputStream", "new DataInputStream")]
    fn buffered(stream: Mut<InputStream>, _size: &[Val]) -> InputStream {
        stream.0.clone()
    }

    /// new ByteArrayInputStream(new byte[] {-1}).read() => 255
    #[java("InputStream.read")]
    fn read_byte(stream: Mut<InputStream>) -> Result<i32> {
        Ok(stream.0.take(1)?.first().map_or(-1, |byte| i32::from(*byte)))
    }

    #[java("InputStream.read")]
    fn read_part(stream: Mut<InputStream>, buffer: MutBytes, from: i32, count: i32) -> Result<i32> {
        let mut buffer = buffer.0.write();
        let part = range(from, count, buffer.len())?;
        let bytes = stream.0.take(part.len())?;
        buffer[part][..bytes.len()].copy_from_slice(&bytes);
        Ok(if bytes.is_empty() && count > 0 { -1 } else { bytes.len() as i32 })
    }

    #[java("InputStream.read")]
    fn read_into(stream: Mut<InputStream>, buffer: MutBytes) -> Result<i32> {
        let count = buffer.0.read().len() as i32;
        read_part(stream, buffer, 0, count)
    }

    #[java("InputStream.readAllBytes", "static IOUtils.toByteArray")]
    fn read_rest(stream: Mut<InputStream>) -> Result<Vec<u8>> {
        stream.0.rest()
    }

    #[java("InputStream.close")]
    fn close(stream: Mut<InputStream>) {
        stream.0.0.write().take();
    }

    #[java("new InputStreamReader")]
    fn decode(stream: Mut<InputStream>, charset: &str) -> Result<Reader> {
        Ok(Reader::new(stream.0.clone(), encoding(charset)?))
    }

    #[java("new InputStreamReader")]
    fn decode_utf8(stream: Mut<InputStream>) -> Reader {
        Reader(stream.0.clone())
    }

    /// It reads UTF-8.
    #[java("new FileReader")]
    fn open_text(name: &str, files: ReadFiles) -> Result<Reader> {
        open(name, files).map(Reader)
    }

    #[java("new FileReader")]
    fn open_text_file(file: &File, files: ReadFiles) -> Result<Reader> {
        open_text(&file.0, files)
    }

    #[java("new StringReader")]
    fn of_text(text: &str) -> Reader {
        Reader(InputStream::new(Cursor::new(text.to_owned())))
    }

    #[java("new BufferedReader", "new LineNumberReader")]
    fn buffered_reader(reader: Mut<Reader>, _size: &[Val]) -> Reader {
        reader.0.clone()
    }

    /// new BufferedReader(new StringReader("a\r\nb")).readLine() => a
    #[java("Reader.readLine")]
    fn next_line(reader: Mut<Reader>) -> Result<Option<String>> {
        reader.0.line()
    }

    #[java("Reader.lines -> Stream<String>")]
    fn all_lines(reader: Mut<Reader>) -> Result<Collection> {
        reader.0.lines()
    }

    #[java("Reader.transferTo")]
    fn transfer(reader: Mut<Reader>, writer: Mut<Writer>, _files: WriteFiles) -> Result<i64> {
        let mut count = 0;
        loop {
            let piece = reader.0.piece()?;
            if piece.is_empty() {
                return Ok(count);
            }
            writer.0.put(&piece)?;
            count += piece.encode_utf16().count() as i64;
        }
    }

    #[java("Reader.ready")]
    fn is_ready(reader: &Reader) -> Result<bool> {
        reader.0.with(|source| Ok(!source.fill_buf()?.is_empty()))
    }

    #[java("Reader.close")]
    fn close_reader(reader: Mut<Reader>) {
        reader.0.0.0.write().take();
    }
);
