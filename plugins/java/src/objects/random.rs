//! `Random`. With a seed it gives the very numbers that Java does.

use rowmill_sdk::{
    Decimal, Result,
    bigdecimal::num_bigint::{BigInt, Sign},
};

use super::{BigInteger, Contents, big_integer::limited};
use crate::{
    exception::throw,
    table::{Mut, MutBytes, access, plain_functions},
    types::Ty,
    value::Class,
};

/// The state of Java's linear congruential generator. A `SecureRandom` has none.
struct Random(Contents<Option<u64>>);

impl Class for Random {
    const TYPE: Ty = Ty::Class("Random", &[]);
    const MUTABLE: bool = true;
}

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const MASK: u64 = (1 << 48) - 1;

impl Random {
    fn bits(&self, count: u32, source: access::Random) -> Result<i32> {
        let Some(state) = &mut *self.0.write() else {
            let mut bytes = [0; 4];
            return source
                .fill_securely(&mut bytes)
                .map(|()| (u32::from_le_bytes(bytes) >> (32 - count)) as i32);
        };
        *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) & MASK;
        Ok((*state >> (48 - count)) as i32)
    }

    fn fill(&self, bytes: &mut [u8], source: access::Random) -> Result<()> {
        for part in bytes.chunks_mut(4) {
            part.copy_from_slice(&self.bits(32, source)?.to_le_bytes()[..part.len()]);
        }
        Ok(())
    }
}

plain_functions!(
    /// new Random(42).nextInt(100) => 30
    #[java("new Random")]
    fn seeded(seed: i64) -> Random {
        Random(Contents::new(Some((seed.cast_unsigned() ^ MULTIPLIER) & MASK)))
    }

    #[java("new Random", "static ThreadLocalRandom.current")]
    fn any(source: access::Random) -> Random {
        seeded(source.rng().i64(..))
    }

    #[java("new SecureRandom")]
    fn secure() -> Random {
        Random(Contents::default())
    }

    #[java("Random.setSeed")]
    fn set_seed(random: Mut<Random>, seed: i64) {
        if let Some(state) = &mut *random.0.0.write() {
            *state = (seed.cast_unsigned() ^ MULTIPLIER) & MASK;
        }
    }

    #[java("Random.nextInt")]
    fn int(random: Mut<Random>, source: access::Random) -> Result<i32> {
        random.0.bits(32, source)
    }

    #[java("Random.nextInt")]
    fn int_below(random: Mut<Random>, bound: i32, source: access::Random) -> Result<i32> {
        if bound <= 0 {
            throw!(IllegalArgumentException, "there is no number from 0 that is less than {bound}");
        }
        loop {
            let bits = random.0.bits(31, source)?;
            if bound.count_ones() == 1 {
                return Ok(((i64::from(bound) * i64::from(bits)) >> 31) as i32);
            }
            // The last, incomplete run of remainders would favour the small ones.
            if (bits - bits % bound).checked_add(bound - 1).is_some() {
                return Ok(bits % bound);
            }
        }
    }

    #[java("Random.nextInt")]
    fn int_between(random: Mut<Random>, least: i32, bound: i32, source: access::Random) -> Result<i32> {
        let count = bound.wrapping_sub(least);
        if least >= bound {
            throw!(IllegalArgumentException, "there is no number from {least} that is less than {bound}");
        }
        loop {
            let bits = int(random, source)?;
            let half = (bits.cast_unsigned() >> 1) as i32;
            match count {
                _ if count.count_ones() == 1 => return Ok((bits & count.wrapping_sub(1)) + least),
                1.. if (half - half % count).checked_add(count - 1).is_some() => {
                    return Ok(half % count + least);
                }
                ..=0 if (least..bound).contains(&bits) => return Ok(bits),
                _ => {}
            }
        }
    }

    #[java("Random.nextLong")]
    fn long(random: Mut<Random>, source: access::Random) -> Result<i64> {
        Ok((i64::from(int(random, source)?) << 32).wrapping_add(int(random, source)?.into()))
    }

    #[java("Random.nextBoolean")]
    fn boolean(random: Mut<Random>, source: access::Random) -> Result<bool> {
        Ok(random.0.bits(1, source)? != 0)
    }

    #[java("Random.nextFloat")]
    fn float(random: Mut<Random>, source: access::Random) -> Result<f32> {
        Ok(random.0.bits(24, source)? as f32 / (1 << 24) as f32)
    }

    /// new Random(1).nextDouble() => 0.7308781907032909
    #[java("Random.nextDouble")]
    fn double(random: Mut<Random>, source: access::Random) -> Result<f64> {
        let bits = (i64::from(random.0.bits(26, source)?) << 27) + i64::from(random.0.bits(27, source)?);
        Ok(bits as f64 / (1_i64 << 53) as f64)
    }

    #[java("Random.nextBytes")]
    fn bytes(random: Mut<Random>, bytes: MutBytes, source: access::Random) -> Result<()> {
        random.0.fill(&mut bytes.0.write(), source)
    }

    /// A number from 0 that has at most so many bits.
    #[java("new BigInteger")]
    fn big_integer(bits: i32, random: Mut<Random>, source: access::Random) -> Result<BigInteger> {
        if !u64::try_from(bits).is_ok_and(|bits| bits <= 4 * Decimal::MAX_DIGITS) {
            throw!(IllegalArgumentException, "a BigInteger can't have {bits} bits");
        }
        let mut bytes = vec![0; (bits as usize).div_ceil(8)];
        random.0.fill(&mut bytes, source)?;
        if let Some(first) = bytes.first_mut() {
            *first &= u8::MAX >> (-bits).rem_euclid(8);
        }
        limited(BigInt::from_bytes_be(Sign::Plus, &bytes))
    }
);
