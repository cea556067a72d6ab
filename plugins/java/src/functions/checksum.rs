//! The JDK's `CRC32`, and the 1-Wire checksums that Talend's tAddCRCRow offers.

use crate::{
    heap::Contents,
    table::{Bytes, Mut, plain_functions},
    types::Ty,
    value::Class,
};

/// The checksum of the bytes so far.
pub struct Crc32(Contents<u32>);

impl Class for Crc32 {
    const TYPE: Ty = Ty::Class("CRC32", &[]);
    const MUTABLE: bool = true;
}

/// A CRC that starts at zero and takes each byte's lowest bit first.
fn reflected(bytes: &[u8], polynomial: i32) -> i32 {
    let shift = |crc: i32, _| if crc & 1 == 1 { crc >> 1 ^ polynomial } else { crc >> 1 };
    bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ i32::from(byte), shift))
}

plain_functions!(
    /// new CRC32().getValue() => 0
    #[java("new CRC32")]
    fn start() -> Crc32 {
        Crc32(Contents::default())
    }

    #[java("CRC32.update")]
    fn update(checksum: Mut<Crc32>, bytes: Bytes) {
        let mut crc = checksum.0.0.write();
        let mut hasher = crc32fast::Hasher::new_with_initial(*crc);
        hasher.update(&bytes);
        *crc = hasher.finalize();
    }

    #[java("CRC32.getValue")]
    fn value(checksum: &Crc32) -> i64 {
        i64::from(*checksum.0.read())
    }

    #[java("CRC32.reset")]
    fn reset(checksum: Mut<Crc32>) {
        *checksum.0.0.write() = 0;
    }

    /// CRC8.compute("123456789".getBytes()) => 161
    #[java("static CRC8.compute")]
    fn crc8(bytes: Bytes) -> i32 {
        reflected(&bytes, 0x8C)
    }

    /// CRC16.compute("123456789".getBytes()) => 47933
    #[java("static CRC16.compute")]
    fn crc16(bytes: Bytes) -> i32 {
        reflected(&bytes, 0xA001)
    }
);
