//! `byte[]`, and text to and from it.

use rowmill_sdk::Result;
use rowmill_sdk_files::Encoding;

use super::array::{padded_copy, position, range};
use crate::{
    exception::exception,
    run::Zone,
    table::{Bytes, MutBytes, plain_functions},
    value::Val,
};

pub fn encoding(name: &str) -> Result<Encoding> {
    name.parse()
        .map_err(|error: rowmill_sdk::Error| exception("UnsupportedEncodingException", error.to_string()))
}

/// As in Java, bytes that are no text become U+FFFD.
pub fn decoded(bytes: &[u8], encoding: Encoding) -> String {
    let mut text = Vec::new();
    encoding.decoder().decode(bytes, true, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

pub fn encoded(text: &str, encoding: Encoding) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encoding.encode(text, &mut bytes).map(|()| bytes).map_err(|letter| encoding.lacks(letter))
}

plain_functions!(
    #[java("operator []")]
    fn get(bytes: Bytes, index: i32) -> Result<i8> {
        Ok(bytes[position(index, bytes.len())?].cast_signed())
    }

    #[java("operator []=")]
    fn set(bytes: MutBytes, index: i32, value: i8) -> Result<i8> {
        let mut bytes = bytes.0.write();
        position(index, bytes.len()).map(|position| bytes[position] = value.cast_unsigned()).map(|()| value)
    }

    #[java("operator length")]
    fn length(bytes: Bytes) -> i32 {
        bytes.len() as i32
    }

    #[java("byte[].clone")]
    fn copy(bytes: Bytes) -> Vec<u8> {
        bytes.clone()
    }

    #[java("static Arrays.copyOfRange")]
    fn copy_range(bytes: Bytes, from: i32, to: i32) -> Result<Vec<u8>> {
        padded_copy(bytes.len(), |position| bytes.get(position).copied(), from, to, 0)
    }

    #[java("static Arrays.copyOf")]
    fn copy_start(bytes: Bytes, length: i32) -> Result<Vec<u8>> {
        copy_range(bytes, 0, length)
    }

    #[java("static System.arraycopy")]
    fn copy_into(source: Bytes, from: i32, target: MutBytes, to: i32, count: i32) -> Result<()> {
        let part = source[range(from, count, source.len())?].to_vec();
        // The two may be one array.
        drop(source);
        let mut bytes = target.0.write();
        range(to, count, bytes.len()).map(|range| bytes[range].copy_from_slice(&part))
    }

    #[java("static Arrays.fill")]
    fn fill_bytes(bytes: MutBytes, value: i8) {
        bytes.0.write().fill(value.cast_unsigned());
    }

    #[java("static Arrays.equals", "static MessageDigest.isEqual")]
    fn are_equal(bytes: Bytes, other: Bytes) -> bool {
        *bytes == *other
    }

    /// Arrays.toString(new byte[] {1, -2}) => [1, -2]
    #[java("static Arrays.toString")]
    fn spell<'a>(bytes: Bytes, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        let items: Vec<_> = bytes.iter().map(|byte| Val::byte(byte.cast_signed())).collect();
        super::write_items(&items, ["[", ", ", "]"], out, zone).map(|()| out.as_str())
    }

    #[java("new String")]
    fn from_utf8(bytes: Bytes) -> String {
        decoded(&bytes, Encoding::UTF_8)
    }

    /// new String("é".getBytes("UTF-8"), "ISO-8859-1") => Ã©
    #[java("new String")]
    fn decode(bytes: Bytes, charset: &str) -> Result<String> {
        Ok(decoded(&bytes, encoding(charset)?))
    }

    #[java("new String")]
    fn decode_part(bytes: Bytes, from: i32, count: i32, charset: &str) -> Result<String> {
        Ok(decoded(&bytes[range(from, count, bytes.len())?], encoding(charset)?))
    }

    #[java("new String")]
    fn part_from_utf8(bytes: Bytes, from: i32, count: i32) -> Result<String> {
        decode_part(bytes, from, count, utf8_name())
    }

    #[java("String.getBytes")]
    fn utf8(text: &str) -> Vec<u8> {
        text.into()
    }

    /// A character that the encoding lacks fails the row, where Java would write `?`.
    #[java("String.getBytes")]
    fn encode(text: &str, charset: &str) -> Result<Vec<u8>> {
        encoded(text, encoding(charset)?)
    }

    /// A `Charset` is its name.
    #[java("static Charset.forName")]
    fn charset(name: &str) -> Result<&'static str> {
        encoding(name).map(Encoding::name)
    }

    #[java("const StandardCharsets.UTF_8", "static Charset.defaultCharset")]
    fn utf8_name() -> &'static str {
        "UTF-8"
    }

    #[java("const StandardCharsets.ISO_8859_1")]
    fn latin_name() -> &'static str {
        "ISO-8859-1"
    }

    #[java("const StandardCharsets.US_ASCII")]
    fn ascii_name() -> &'static str {
        "US-ASCII"
    }

    #[java("const StandardCharsets.UTF_16LE")]
    fn little_utf16_name() -> &'static str {
        "UTF-16LE"
    }

    #[java("const StandardCharsets.UTF_16BE")]
    fn big_utf16_name() -> &'static str {
        "UTF-16BE"
    }
);
