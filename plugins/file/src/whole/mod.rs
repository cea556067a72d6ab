//! The readers that take each file in one piece.

mod properties;
mod raw;

use std::io::Read;

pub use properties::FileInputProperties;
pub use raw::FileInputRaw;
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Encoding, InputFile, TextReader};

/// All the bytes of the file `name`, unless they are more than `mebibytes`. Then the error has `help`.
fn all_bytes(name: &str, file: impl Read, mebibytes: u64, help: &str) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), mebibytes << 20);
    file.take(most + 1).read_to_end(&mut bytes).map_err(|error| TextReader::cause(&error))?;
    if bytes.len() as u64 > most {
        return Err(error!("{name}: the file is larger than the limit of {mebibytes} MiB").help(help));
    }
    Ok(bytes)
}

fn all_text(file: InputFile, encoding: Option<Encoding>, mebibytes: u64, help: &str) -> Result<String> {
    let name = file.name().clone();
    Ok(String::from_utf8(all_bytes(&name, file.text(encoding)?.into_reader(), mebibytes, help)?)?)
}
