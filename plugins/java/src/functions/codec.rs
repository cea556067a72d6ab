//! `Base64`, hexadecimal, `URLEncoder`, `Normalizer` and `UUID`.

use std::fmt::Write;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use rowmill_sdk::Result;
use rowmill_sdk_text::quoted;
use unicode_normalization::UnicodeNormalization;

use crate::{
    exception::{exception, throw},
    objects::{
        bytes::{decoded, encoded, encoding},
        digest::Algorithm,
    },
    run::Zone,
    table::{Bytes, access::Random, enumeration, plain_functions},
    types::Ty,
    value::{Class, Val},
};

enumeration!(Form as "Normalizer.Form" in forms: NFD NFC NFKD NFKC);

/// An encoder or a decoder of Base64.
#[derive(Clone, Copy, Default)]
struct Dialect {
    for_urls: bool,
    /// Whether it writes lines of 76 characters, and passes over anything that it can't read.
    for_mail: bool,
    bare: bool,
}

struct Encoder(Dialect);
struct Decoder(Dialect);

impl Class for Encoder {
    const TYPE: Ty = Ty::Class("Encoder", &[]);
}

impl Class for Decoder {
    const TYPE: Ty = Ty::Class("Decoder", &[]);
}

impl Dialect {
    fn engine(self) -> GeneralPurpose {
        let config = GeneralPurposeConfig::new()
            .with_encode_padding(!self.bare)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true);
        GeneralPurpose::new(if self.for_urls { &alphabet::URL_SAFE } else { &alphabet::STANDARD }, config)
    }
}

struct Uuid(u128);

impl Uuid {
    fn of_version(bytes: [u8; 16], version: u128) -> Self {
        Self(u128::from_be_bytes(bytes) & !(0xf << 76 | 3 << 62) | version << 76 | 2 << 62)
    }
}

impl Class for Uuid {
    const TYPE: Ty = Ty::Class("UUID", &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        let start = out.len();
        write!(out, "{:032x}", self.0)?;
        [20, 16, 12, 8].into_iter().for_each(|place| out.insert(start + place, '-'));
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn hash_code(&self) -> i32 {
        Val::long((self.0 >> 64 ^ self.0) as i64).hash_code()
    }
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

plain_functions!(
    #[java("static Base64.getEncoder")]
    fn encoder() -> Encoder {
        Encoder(Dialect::default())
    }

    #[java("static Base64.getUrlEncoder")]
    fn url_encoder() -> Encoder {
        Encoder(Dialect { for_urls: true, ..Dialect::default() })
    }

    #[java("static Base64.getMimeEncoder")]
    fn mail_encoder() -> Encoder {
        Encoder(Dialect { for_mail: true, ..Dialect::default() })
    }

    #[java("static Base64.getDecoder")]
    fn decoder() -> Decoder {
        Decoder(encoder().0)
    }

    #[java("static Base64.getUrlDecoder")]
    fn url_decoder() -> Decoder {
        Decoder(url_encoder().0)
    }

    #[java("static Base64.getMimeDecoder")]
    fn mail_decoder() -> Decoder {
        Decoder(mail_encoder().0)
    }

    #[java("Encoder.withoutPadding")]
    fn without_padding(encoder: &Encoder) -> Encoder {
        Encoder(Dialect { bare: true, ..encoder.0 })
    }

    /// Base64.getEncoder().encodeToString("é?".getBytes()) => w6k/
    #[java("Encoder.encodeToString")]
    fn encode_to_text(encoder: &Encoder, bytes: Bytes) -> String {
        let (engine, line) = (encoder.0.engine(), if encoder.0.for_mail { 57 } else { usize::MAX });
        bytes.chunks(line).map(|line| engine.encode(line)).collect::<Vec<_>>().join("\r\n")
    }

    #[java("Encoder.encode")]
    fn encode(encoder: &Encoder, bytes: Bytes) -> Vec<u8> {
        encode_to_text(encoder, bytes).into()
    }

    /// new String(Base64.getDecoder().decode("w6k")) => é
    /// Base64.getDecoder().decode("w 6") => error is not Base64
    #[java("Decoder.decode")]
    fn decode_text(decoder: &Decoder, text: &str) -> Result<Vec<u8>> {
        let is_read =
            |byte: &u8| !decoder.0.for_mail || byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let invalid = |_| exception("IllegalArgumentException", format!("{} is not Base64", quoted(text)));
        decoder.0.engine().decode(text.bytes().filter(is_read).collect::<Vec<_>>()).map_err(invalid)
    }

    #[java("Decoder.decode")]
    fn decode(decoder: &Decoder, bytes: Bytes) -> Result<Vec<u8>> {
        decode_text(decoder, &String::from_utf8_lossy(&bytes))
    }

    #[java("static Base64.encodeBase64String", "static DatatypeConverter.printBase64Binary")]
    fn plainly_to_text(bytes: Bytes) -> String {
        encode_to_text(&encoder(), bytes)
    }

    #[java("static Base64.encodeBase64")]
    fn encode_plainly(bytes: Bytes) -> Vec<u8> {
        encode(&encoder(), bytes)
    }

    #[java("static Base64.decodeBase64", "static DatatypeConverter.parseBase64Binary")]
    fn decode_any_text(text: &str) -> Result<Vec<u8>> {
        decode_text(&mail_decoder(), &text.replace('-', "+").replace('_', "/"))
    }

    #[java("static Base64.decodeBase64")]
    fn decode_any(bytes: Bytes) -> Result<Vec<u8>> {
        decode_any_text(&String::from_utf8_lossy(&bytes))
    }

    #[java("static Hex.encodeHexString")]
    fn lower_hexadecimal(bytes: Bytes) -> String {
        hexadecimal(&bytes)
    }

    #[java("static DatatypeConverter.printHexBinary")]
    fn upper_hexadecimal(bytes: Bytes) -> String {
        hexadecimal(&bytes).to_uppercase()
    }

    /// URLEncoder.encode("a b&é", "UTF-8") => a+b%26%C3%A9
    #[java("static URLEncoder.encode")]
    fn for_url(text: &str, charset: &str) -> Result<String> {
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b' ').remove(b'*').remove(b'-').remove(b'.').remove(b'_');
        Ok(percent_encode(&encoded(text, encoding(charset)?)?, ESCAPED).to_string().replace(' ', "+"))
    }

    #[java("static URLEncoder.encode")]
    fn for_url_in_utf8(text: &str) -> Result<String> {
        for_url(text, "UTF-8")
    }

    /// URLDecoder.decode("a+b%26%C3%A9", "UTF-8") => a b&é
    #[java("static URLDecoder.decode")]
    fn from_url(text: &str, charset: &str) -> Result<String> {
        let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        if !text.split('%').skip(1).all(is_escape) {
            throw!(IllegalArgumentException, "{} has a `%` with no two digits after it", quoted(text));
        }
        Ok(decoded(&percent_decode_str(&text.replace('+', " ")).collect::<Vec<_>>(), encoding(charset)?))
    }

    #[java("static URLDecoder.decode")]
    fn from_url_in_utf8(text: &str) -> Result<String> {
        from_url(text, "UTF-8")
    }

    /// Normalizer.normalize("é", Normalizer.Form.NFD).length() => 2
    #[java("static Normalizer.normalize")]
    pub fn normalize<'a>(text: &'a str, form: &Form, out: &'a mut String) -> &'a str {
        match form {
            _ if text.is_ascii() => return text,
            Form::NFD => out.extend(text.nfd()),
            Form::NFC => out.extend(text.nfc()),
            Form::NFKD => out.extend(text.nfkd()),
            Form::NFKC => out.extend(text.nfkc()),
        }
        out
    }

    /// UUID.randomUUID().toString().matches("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab].{16}") => true
    #[java("static UUID.randomUUID")]
    fn random_uuid(random: Random) -> Result<Uuid> {
        let mut bytes = [0; 16];
        random.fill_securely(&mut bytes).map(|()| Uuid::of_version(bytes, 4))
    }

    /// UUID.nameUUIDFromBytes("a".getBytes()) => 0cc175b9-c0f1-36a8-b1c3-99e269772661
    #[java("static UUID.nameUUIDFromBytes")]
    fn uuid_of_name(name: Bytes) -> Result<Uuid> {
        Ok(Uuid::of_version(Algorithm::Md5.digest(&name)[..].try_into()?, 3))
    }

    #[java("static UUID.fromString")]
    fn parse_uuid(text: &str) -> Result<Uuid> {
        match u128::from_str_radix(&text.replace('-', ""), 16) {
            Ok(number) if text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) => Ok(Uuid(number)),
            _ => throw!(IllegalArgumentException, "{} is not a UUID", quoted(text)),
        }
    }

    #[java("UUID.getMostSignificantBits")]
    fn upper_bits(uuid: &Uuid) -> i64 {
        (uuid.0 >> 64) as i64
    }

    #[java("UUID.getLeastSignificantBits")]
    fn lower_bits(uuid: &Uuid) -> i64 {
        uuid.0 as i64
    }
);
