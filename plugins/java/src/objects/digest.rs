//! `MessageDigest`, and Apache's `DigestUtils`.

use md5::Md5;
use rowmill_sdk::Result;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512, digest::DynDigest};

use super::{Contents, array::range};
use crate::{
    exception::throw,
    functions::codec::hexadecimal,
    table::{Bytes, Mut, plain_functions},
    types::Ty,
    value::{Class, Val, Variant},
};

#[derive(Clone, Copy)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

type State = Box<dyn DynDigest + Send + Sync>;

impl Algorithm {
    fn start(self) -> State {
        match self {
            Self::Md5 => Box::new(Md5::new()),
            Self::Sha1 => Box::new(Sha1::new()),
            Self::Sha224 => Box::new(Sha224::new()),
            Self::Sha256 => Box::new(Sha256::new()),
            Self::Sha384 => Box::new(Sha384::new()),
            Self::Sha512 => Box::new(Sha512::new()),
        }
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        let mut state = self.start();
        state.update(bytes);
        finish(state)
    }

    /// The digest of a text or of bytes.
    fn in_hexadecimal(self, value: &Val) -> Result<String> {
        Ok(hexadecimal(&match value.variant() {
            Variant::String(text) => self.digest(text.as_bytes()),
            Variant::Bytes(bytes) => self.digest(&bytes.read()),
            Variant::Null => throw!(NullPointerException, "null has no digest"),
            _ => throw!(ClassCastException, "{} is neither a String nor a byte[]", value.shown()),
        }))
    }
}

fn finish(mut state: State) -> Vec<u8> {
    let mut digest = vec![0; state.output_size()];
    state.finalize_into_reset(&mut digest).expect("it has the digest's size");
    digest
}

struct MessageDigest(Algorithm, Contents<Option<State>>);

impl Class for MessageDigest {
    const TYPE: Ty = Ty::Class("MessageDigest", &[]);
    const MUTABLE: bool = true;
}

impl MessageDigest {
    fn add(&self, bytes: &[u8]) {
        self.1.write().get_or_insert_with(|| self.0.start()).update(bytes);
    }
}

plain_functions!(
    /// MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.
    #[java("static MessageDigest.getInstance")]
    fn find(name: &str) -> Result<MessageDigest> {
        let algorithm = match name.replace('-', "").to_ascii_uppercase().as_str() {
            "MD5" => Algorithm::Md5,
            "SHA" | "SHA1" => Algorithm::Sha1,
            "SHA224" => Algorithm::Sha224,
            "SHA256" => Algorithm::Sha256,
            "SHA384" => Algorithm::Sha384,
            "SHA512" => Algorithm::Sha512,
            _ => throw!(NoSuchAlgorithmException, "there is no digest named {name:?}"),
        };
        Ok(MessageDigest(algorithm, Contents::default()))
    }

    #[java("MessageDigest.update")]
    fn update(digest: Mut<MessageDigest>, bytes: Bytes) {
        digest.0.add(&bytes);
    }

    #[java("MessageDigest.update")]
    fn update_with_byte(digest: Mut<MessageDigest>, byte: i8) {
        digest.0.add(&[byte.cast_unsigned()]);
    }

    #[java("MessageDigest.update")]
    fn update_with_part(digest: Mut<MessageDigest>, bytes: Bytes, from: i32, count: i32) -> Result<()> {
        range(from, count, bytes.len()).map(|part| digest.0.add(&bytes[part]))
    }

    #[java("MessageDigest.reset")]
    fn reset(digest: Mut<MessageDigest>) {
        digest.0.1.write().take();
    }

    #[java("MessageDigest.digest")]
    fn result(digest: Mut<MessageDigest>) -> Vec<u8> {
        finish(digest.0.1.write().take().unwrap_or_else(|| digest.0.0.start()))
    }

    /// MessageDigest.getInstance("SHA-256").digest("a".getBytes())[0] => -54
    #[java("MessageDigest.digest")]
    fn result_with(digest: Mut<MessageDigest>, bytes: Bytes) -> Vec<u8> {
        update(digest, bytes);
        result(digest)
    }

    /// DigestUtils.md5Hex("a") => 0cc175b9c0f1b6a831c399e269772661
    #[java("static DigestUtils.md5Hex")]
    fn md5_text(value: &Val) -> Result<String> {
        Algorithm::Md5.in_hexadecimal(value)
    }

    #[java("static DigestUtils.sha1Hex", "static DigestUtils.shaHex")]
    fn sha1_text(value: &Val) -> Result<String> {
        Algorithm::Sha1.in_hexadecimal(value)
    }

    #[java("static DigestUtils.sha256Hex")]
    fn sha256_text(value: &Val) -> Result<String> {
        Algorithm::Sha256.in_hexadecimal(value)
    }

    #[java("static DigestUtils.sha512Hex")]
    fn sha512_text(value: &Val) -> Result<String> {
        Algorithm::Sha512.in_hexadecimal(value)
    }
);
