//! `Cipher`, for AES with PKCS #5 padding in the modes ECB and CBC.

use aes::{
    Aes128, Aes192, Aes256, Block,
    cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit, consts::U16},
};
use rowmill_sdk::Result;

use super::Contents;
use crate::{
    exception::throw,
    table::{Bytes, Mut, constants, plain_functions},
    types::Ty,
    value::Class,
};

constants!("Cipher": ENCRYPT_MODE 1, DECRYPT_MODE 2,);

const BLOCK: usize = 16;

struct Key(Vec<u8>);
struct Start(Vec<u8>);

impl Class for Key {
    const TYPE: Ty = Ty::Class("SecretKeySpec", &[]);
}

impl Class for Start {
    const TYPE: Ty = Ty::Class("IvParameterSpec", &[]);
}

struct Cipher {
    is_chained: bool,
    setup: Contents<Option<Setup>>,
}

struct Setup {
    encrypts: bool,
    transform: Transform,
    /// What the first block is mixed with.
    start: Block,
}

impl Class for Cipher {
    const TYPE: Ty = Ty::Class("Cipher", &[]);
    const MUTABLE: bool = true;
}

type Transform = Box<dyn Fn(&mut Block) + Send + Sync>;

fn transform<Aes>(key: &[u8], encrypts: bool) -> Option<Transform>
where
    Aes: KeyInit + BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + Send + Sync + 'static,
{
    let aes = Aes::new_from_slice(key).ok()?;
    Some(Box::new(move |block| if encrypts { aes.encrypt_block(block) } else { aes.decrypt_block(block) }))
}

fn mix(block: &mut Block, other: &Block) {
    block.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
}

plain_functions!(
    #[java("new SecretKeySpec")]
    fn key(bytes: Bytes, _algorithm: &str) -> Key {
        Key(bytes.clone())
    }

    #[java("new IvParameterSpec")]
    fn start(bytes: Bytes) -> Start {
        Start(bytes.clone())
    }

    /// `AES`, `AES/ECB/PKCS5Padding` or `AES/CBC/PKCS5Padding`.
    #[java("static Cipher.getInstance")]
    fn find(name: &str) -> Result<Cipher> {
        let is_chained = match name.to_ascii_uppercase().as_str() {
            "AES" | "AES/ECB/PKCS5PADDING" => false,
            "AES/CBC/PKCS5PADDING" => true,
            _ => throw!(NoSuchAlgorithmException, "the cipher {name:?} is not supported"),
        };
        Ok(Cipher { is_chained, setup: Contents::default() })
    }

    #[java("Cipher.init")]
    fn set_up_with(cipher: Mut<Cipher>, mode: i32, key: &Key, start: Option<&Start>) -> Result<()> {
        let encrypts = mode == ENCRYPT_MODE;
        let sizes = [transform::<Aes128>, transform::<Aes192>, transform::<Aes256>];
        let Some(transform) = sizes.into_iter().find_map(|make| make(&key.0, encrypts)) else {
            throw!(InvalidKeyException, "an AES key has 16, 24 or 32 bytes, not {}", key.0.len())
        };
        let start = match start.map(|start| Block::try_from(&start.0[..])) {
            None if !cipher.0.is_chained => Block::default(),
            Some(Ok(start)) if cipher.0.is_chained => start,
            _ => {
                throw!(InvalidAlgorithmParameterException, "CBC needs an IV of 16 bytes, and ECB takes none")
            }
        };
        *cipher.0.setup.write() = Some(Setup { encrypts, transform, start });
        Ok(())
    }

    #[java("Cipher.init")]
    fn set_up(cipher: Mut<Cipher>, mode: i32, key: &Key) -> Result<()> {
        set_up_with(cipher, mode, key, None)
    }

    #[java("Cipher.doFinal")]
    fn run(cipher: &Cipher, bytes: Bytes) -> Result<Vec<u8>> {
        let Some(Setup { encrypts, transform, start }) = &*cipher.setup.read() else {
            throw!(IllegalStateException, "the cipher needs `init` first")
        };
        let (mut bytes, mut last) = (bytes.clone(), *start);
        if *encrypts {
            let padding = BLOCK - bytes.len() % BLOCK;
            bytes.resize(bytes.len() + padding, padding as u8);
        }
        let (blocks, []) = Block::slice_as_chunks_mut(&mut bytes) else {
            throw!(IllegalBlockSizeException, "what AES has encrypted has a multiple of 16 bytes")
        };
        for block in blocks {
            let before = *block;
            if *encrypts {
                mix(block, &last);
                transform(block);
            } else {
                transform(block);
                mix(block, &last);
            }
            if cipher.is_chained {
                last = if *encrypts { *block } else { before };
            }
        }
        if let Some(&padding) = bytes.last().filter(|_| !encrypts) {
            if !(1..=BLOCK).contains(&padding.into()) || !bytes.ends_with(&vec![padding; padding.into()]) {
                throw!(BadPaddingException, "the key is wrong, or the bytes are damaged");
            }
            bytes.truncate(bytes.len() - usize::from(padding));
        }
        Ok(bytes)
    }
);
