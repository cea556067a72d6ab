//! Output streams and writers. One class stands for all of each. None has a buffer, so nothing is
//! lost where code forgets to close one.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    sync::Arc,
};

use rowmill_sdk::Result;
use rowmill_sdk_files::Encoding;

use super::{failed, not_opened, path::File, place_to_change};
use crate::{
    exception::throw,
    functions::format::{Format, format},
    heap::Contents,
    limits::check_text,
    objects::{
        array::range,
        bytes::{decoded, encoded, encoding},
        job::line_separator,
    },
    run::Zone,
    table::{Bytes, Mut, access::WriteFiles, plain_functions},
    types::Ty,
    value::{Class, Val},
};

#[derive(Default)]
enum Target {
    File(fs::File),
    Memory(Vec<u8>),
    /// A file that a test or a preview would have written.
    Nowhere,
    #[default]
    Closed,
}

/// A clone writes to the same place.
#[derive(Clone)]
pub struct OutputStream(Arc<Contents<Target>>);

impl Class for OutputStream {
    const TYPE: Ty = Ty::Class("OutputStream", &[]);
    const MUTABLE: bool = true;

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(&decoded(&written(self), Encoding::UTF_8));
        Ok(())
    }
}

impl OutputStream {
    pub fn open(name: &str, how: &mut OpenOptions, appends: bool, files: WriteFiles) -> io::Result<Self> {
        let target = match place_to_change(name, &files)? {
            None => Target::Nowhere,
            Some(path) => Target::File(how.write(true).append(appends).open(path)?),
        };
        if appends && let Ok(run) = files.run() {
            let noted = run.note_lasting(format!("Java code has added to {name}"));
            noted.map_err(|error| io::Error::other(error.to_string()))?;
        }
        Ok(Self(Contents::new(target).into()))
    }

    pub fn put(&self, bytes: &[u8]) -> Result<()> {
        match &mut *self.0.write() {
            Target::File(file) => file.write_all(bytes).map_err(failed("the file can't be written")),
            Target::Memory(own) => check_text(own.len() + bytes.len()).map(|()| own.extend_from_slice(bytes)),
            Target::Nowhere => Ok(()),
            Target::Closed => throw!(IOException, "the stream is closed"),
        }
    }

    fn close(&self) {
        let mut target = self.0.write();
        if !matches!(*target, Target::Memory(_)) {
            *target = Target::Closed;
        }
    }
}

#[derive(Clone)]
pub struct Writer(OutputStream, Encoding);

impl Class for Writer {
    const TYPE: Ty = Ty::Class("Writer", &[]);
    const MUTABLE: bool = true;

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        self.0.write(out, zone)
    }
}

impl Writer {
    pub fn new(stream: OutputStream, encoding: Encoding) -> Self {
        Self(stream, encoding)
    }

    pub fn put(&self, text: &str) -> Result<()> {
        self.0.put(&encoded(text, self.1)?)
    }
}

plain_functions!(
    #[java("new FileOutputStream")]
    fn open_as_told(name: &str, appends: bool, files: WriteFiles) -> Result<OutputStream> {
        let mut how = OpenOptions::new();
        OutputStream::open(name, how.create(true).truncate(!appends), appends, files)
            .map_err(not_opened(name))
    }

    #[java("new FileOutputStream")]
    fn open(name: &str, files: WriteFiles) -> Result<OutputStream> {
        open_as_told(name, false, files)
    }

    #[java("new FileOutputStream")]
    fn open_file_as_told(file: &File, appends: bool, files: WriteFiles) -> Result<OutputStream> {
        open_as_told(&file.0, appends, files)
    }

    #[java("new FileOutputStream")]
    fn open_file(file: &File, files: WriteFiles) -> Result<OutputStream> {
        open(&file.0, files)
    }

    #[java("new ByteArrayOutputStream")]
    fn in_memory(_size: &[Val]) -> OutputStream {
        OutputStream(Contents::new(Target::Memory(Vec::new())).into())
    }

    #[java("new BufferedOutputStream")]
    fn buffered(stream: Mut<OutputStream>, _size: &[Val]) -> OutputStream {
        stream.0.clone()
    }

    #[java("OutputStream.write")]
    fn write_byte(stream: Mut<OutputStream>, byte: i32, _files: WriteFiles) -> Result<()> {
        stream.0.put(&[byte as u8])
    }

    #[java("OutputStream.write")]
    fn write_bytes(stream: Mut<OutputStream>, bytes: Bytes, _files: WriteFiles) -> Result<()> {
        stream.0.put(&bytes)
    }

    #[java("OutputStream.write")]
    fn write_part(
        stream: Mut<OutputStream>,
        bytes: Bytes,
        from: i32,
        count: i32,
        _files: WriteFiles,
    ) -> Result<()> {
        stream.0.put(&bytes[range(from, count, bytes.len())?])
    }

    #[java("OutputStream.toByteArray")]
    fn written(stream: &OutputStream) -> Vec<u8> {
        if let Target::Memory(bytes) = &*stream.0.read() { bytes.clone() } else { Vec::new() }
    }

    #[java("OutputStream.toString")]
    fn written_text(stream: &OutputStream, charset: &str) -> Result<String> {
        Ok(decoded(&written(stream), encoding(charset)?))
    }

    #[java("OutputStream.flush", "Writer.flush")]
    fn flush(_stream: &Val) {}

    #[java("OutputStream.close")]
    fn close(stream: Mut<OutputStream>) {
        stream.0.close();
    }

    #[java("new OutputStreamWriter")]
    fn encode(stream: Mut<OutputStream>, charset: &str) -> Result<Writer> {
        Ok(Writer(stream.0.clone(), encoding(charset)?))
    }

    #[java("new OutputStreamWriter", "new PrintWriter", "new PrintStream")]
    fn encode_utf8(stream: Mut<OutputStream>) -> Writer {
        Writer(stream.0.clone(), Encoding::UTF_8)
    }

    #[java("new PrintWriter", "new PrintStream")]
    fn encode_flushing(stream: Mut<OutputStream>, _flushes: bool) -> Writer {
        encode_utf8(stream)
    }

    /// It writes UTF-8.
    #[java("new FileWriter")]
    fn open_text_as_told(name: &str, appends: bool, files: WriteFiles) -> Result<Writer> {
        Ok(Writer(open_as_told(name, appends, files)?, Encoding::UTF_8))
    }

    #[java("new FileWriter", "new PrintWriter", "new PrintStream")]
    fn open_text(name: &str, files: WriteFiles) -> Result<Writer> {
        open_text_as_told(name, false, files)
    }

    #[java("new FileWriter")]
    fn open_text_file_as_told(file: &File, appends: bool, files: WriteFiles) -> Result<Writer> {
        open_text_as_told(&file.0, appends, files)
    }

    #[java("new FileWriter", "new PrintWriter", "new PrintStream")]
    fn open_text_file(file: &File, files: WriteFiles) -> Result<Writer> {
        open_text(&file.0, files)
    }

    #[java("new PrintWriter", "new PrintStream")]
    fn open_text_in(name: &str, charset: &str, files: WriteFiles) -> Result<Writer> {
        let encoding = encoding(charset)?;
        Ok(Writer(open(name, files)?, encoding))
    }

    #[java("new StringWriter")]
    fn text_in_memory() -> Writer {
        Writer(in_memory(&[]), Encoding::UTF_8)
    }

    #[java("new BufferedWriter", "new PrintWriter")]
    fn buffered_writer(writer: Mut<Writer>, _size_or_flushes: &[Val]) -> Writer {
        writer.0.clone()
    }

    #[java("Writer.write")]
    fn write_text(writer: Mut<Writer>, text: &str, _files: WriteFiles) -> Result<()> {
        writer.0.put(text)
    }

    #[java("Writer.write")]
    fn write_char(writer: Mut<Writer>, unit: i32, _files: WriteFiles) -> Result<()> {
        writer.0.put(char::from_u32(unit as u16 as u32).unwrap_or('?').encode_utf8(&mut [0; 4]))
    }

    /// new StringWriter().append("a").append('b') => ab
    #[java("Writer.print -> T", "Writer.append -> T")]
    fn print(writer: Mut<Writer>, value: &Val, files: WriteFiles, text: &mut String) -> Result<Val> {
        value.write(text, files.zone())?;
        writer.0.put(text).map(|()| writer.1.clone())
    }

    #[java("Writer.println")]
    fn print_line(writer: Mut<Writer>, value: &Val, files: WriteFiles, text: &mut String) -> Result<()> {
        value.write(text, files.zone())?;
        text.push_str(line_separator());
        writer.0.put(text)
    }

    #[java("Writer.println", "Writer.newLine")]
    fn end_line(writer: Mut<Writer>, _files: WriteFiles) -> Result<()> {
        writer.0.put(line_separator())
    }

    #[java("Writer.printf", "Writer.format")]
    fn print_formatted(
        writer: Mut<Writer>,
        pattern: &Format,
        files: WriteFiles,
        text: &mut String,
        values: &[Val],
    ) -> Result<()> {
        writer.0.put(format(pattern, files.zone(), text, values)?)
    }

    #[java("Writer.close")]
    fn close_writer(writer: Mut<Writer>) {
        writer.0.0.close();
    }
);
