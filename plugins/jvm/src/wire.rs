//! Messages to and from Java, whose `Wire.java` has the same layout. Numbers are little-endian.

use rowmill_sdk::{Date, DateTime, Decimal, Instant, prelude::*};

use crate::{failure::Failure, machine::Machine};

/// The bytes that a value starts with.
pub mod tag {
    pub use rowmill_sdk_java::jvm::tag::*;

    pub const DECIMAL: u8 = 8;
    /// A decimal as text, since its digits don't fit in a `long`.
    pub const WIDE_DECIMAL: u8 = 9;
    pub const DATE: u8 = 10;
    pub const DATETIME: u8 = 11;
    pub const INSTANT: u8 = 12;
}

/// Who answers a request, as `Bridge.java` numbers them.
#[derive(Clone, Copy)]
pub enum Service {
    Jars,
    Jdbc,
    Classes,
}

#[derive(Default)]
pub struct Request(Vec<u8>);

impl Request {
    pub fn to(service: Service) -> Self {
        // Most requests fit, and one may be made for each row.
        let mut bytes = Vec::with_capacity(256);
        bytes.push(service as u8);
        Self(bytes)
    }

    /// Sends the request, and gives the reply. The inner error is what Java has thrown.
    pub fn send(&self, machine: &Machine) -> Result<Result<Reply, Failure>> {
        let reply = Reply(machine.exchange(&self.0)?);
        Ok(match reply.0.first() {
            Some(0) => Ok(reply),
            _ => Err(Failure::read(reply.reader())?),
        })
    }

    pub fn byte(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    pub fn boolean(&mut self, value: bool) -> &mut Self {
        self.byte(value.into())
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    /// A request that could overflow a count is too long to be sent.
    pub fn count(&mut self, count: usize) -> &mut Self {
        self.int(count as i32)
    }

    pub fn bytes(&mut self, value: &[u8]) -> &mut Self {
        self.count(value.len()).0.extend_from_slice(value);
        self
    }

    pub fn text(&mut self, value: &str) -> &mut Self {
        self.bytes(value.as_bytes())
    }

    pub fn texts(&mut self, values: impl ExactSizeIterator<Item = impl AsRef<str>>) -> &mut Self {
        self.count(values.len());
        values.fold(self, |request, value| request.text(value.as_ref()))
    }

    pub fn part(&mut self, part: &Self) -> &mut Self {
        self.bytes(&part.0)
    }

    pub fn value(&mut self, value: &Value) -> Result<&mut Self> {
        Ok(match value {
            Value::Null => self.byte(tag::NULL),
            Value::Boolean(truth) => self.byte(tag::BOOLEAN).boolean(*truth),
            Value::Byte(number) => self.byte(tag::BYTE).int((*number).into()),
            Value::Short(number) => self.byte(tag::SHORT).int((*number).into()),
            Value::Int(number) => self.byte(tag::INT).int(*number),
            Value::Long(number) => self.byte(tag::LONG).long(*number),
            Value::Float(number) => self.byte(tag::FLOAT).int(number.to_bits().cast_signed()),
            Value::Double(number) => self.byte(tag::DOUBLE).long(number.to_bits().cast_signed()),
            Value::Decimal(number) => {
                match number.parts().map(|(digits, scale)| (i64::try_from(digits), scale)) {
                    Some((Ok(digits), scale)) => self.byte(tag::DECIMAL).long(digits).int(scale),
                    _ => self.byte(tag::WIDE_DECIMAL).text(&number.to_exact_text()),
                }
            }
            Value::Date(day) => self.byte(tag::DATE).int(day.0),
            Value::DateTime(time) => self.byte(tag::DATETIME).long(time.0),
            Value::Instant(moment) => self.byte(tag::INSTANT).long(moment.0),
            Value::String(text) => self.byte(tag::TEXT).text(text),
            Value::Char(letter) => self.byte(tag::TEXT).text(letter.encode_utf8(&mut [0; 4])),
            Value::Bytes(bytes) => self.byte(tag::BYTES).bytes(bytes),
            Value::Handle(_) => bail!("an object can't be sent to a database"),
        })
    }
}

pub struct Reply(Vec<u8>);

impl Reply {
    /// Reads what follows the byte that tells a reply from a failure.
    pub fn reader(&self) -> Reader<'_> {
        Reader(self.0.get(1..).unwrap_or_default())
    }
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn fixed<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.fixed().map(u8::from_le_bytes)
    }

    pub fn boolean(&mut self) -> Result<bool> {
        Ok(self.byte()? != 0)
    }

    pub fn int(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_le_bytes)
    }

    pub fn long(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.int()? as usize;
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        Ok(str::from_utf8(self.bytes()?)?)
    }

    pub fn part(&mut self) -> Result<Self> {
        self.bytes().map(Self)
    }

    /// The value that follows `tag`.
    #[inline]
    pub fn value_after(&mut self, tag: u8) -> Result<Value> {
        Ok(match tag {
            tag::NULL => Value::Null,
            tag::BOOLEAN => self.boolean()?.into(),
            tag::BYTE => self.int().map(|number| i8::try_from(number).map_or(number.into(), Value::from))?,
            tag::SHORT => {
                self.int().map(|number| i16::try_from(number).map_or(number.into(), Value::from))?
            }
            tag::INT => self.int()?.into(),
            tag::LONG => self.long()?.into(),
            tag::FLOAT => f32::from_bits(self.int()?.cast_unsigned()).into(),
            tag::DOUBLE => f64::from_bits(self.long()?.cast_unsigned()).into(),
            tag::DECIMAL => Decimal::new(self.long()?.into(), self.int()?).into(),
            tag::WIDE_DECIMAL => {
                self.text().map(|text| text.parse::<Decimal>().map_or(text.into(), Value::from))?
            }
            tag::DATE => Date(self.int()?).into(),
            tag::DATETIME => DateTime(self.long()?).into(),
            tag::INSTANT => Instant(self.long()?).into(),
            tag::TEXT => self.text()?.into(),
            tag::BYTES => self.bytes()?.to_vec().into(),
            _ => bail!("Java has sent a value of no known type"),
        })
    }
}

#[cold]
fn cut_short() -> Error {
    error!("Java's reply is cut short")
}
