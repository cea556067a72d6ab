//! Operations on 64 bytes and their 64 bits, in each vector width.

/// What scanning text needs of a processor.
pub trait Lanes: Copy {
    /// A bit for each place in `block` that holds any of `bytes`.
    #[inline(always)]
    fn find<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
        let mut found = [0; 64];
        for byte in bytes {
            for (found, &other) in found.iter_mut().zip(block) {
                *found |= u8::from(other == byte);
            }
        }
        // The product gathers the lowest bit of each byte.
        let in_word = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        found.as_chunks().0.iter().rfold(0, |bits, word| bits << 8 | in_word(word))
    }

    /// A bit for each place in `words` that holds `word`.
    #[inline(always)]
    fn find_word(self, words: &[u32; 8], word: u32) -> u32 {
        (0..8).fold(0, |bits, place| bits | u32::from(words[place] == word) << place)
    }

    /// `block`, with `new` in the place of each `old`.
    #[inline(always)]
    fn replace(self, block: &[u8; 64], old: u8, new: u8) -> [u8; 64] {
        let mut replaced = *block;
        for byte in &mut replaced {
            *byte ^= u8::from(*byte == old).wrapping_neg() & (old ^ new);
        }
        replaced
    }

    /// The bits that have an odd number of `bits` at or below them.
    #[inline(always)]
    fn odd_spans(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }

    /// Writes the place of each bit, counted from `base`, and anything after those.
    #[inline(always)]
    fn list(self, mut bits: u64, base: u16, places: &mut [u16; 64]) {
        // Writing too many costs less than a loop whose end can't be predicted.
        for group in places.as_chunks_mut::<8>().0 {
            for place in group {
                *place = base + bits.trailing_zeros() as u16;
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
}

/// Work that is compiled once for each width.
pub trait Vectorized {
    /// What it gives.
    type Output;

    /// Does it. Only what is inlined into this gets the wider instructions.
    fn run(self, lanes: impl Lanes) -> Self::Output;
}

struct Loops<F>(F);

impl<T, F: FnOnce() -> T> Vectorized for Loops<F> {
    type Output = T;

    #[inline(always)]
    fn run(self, _: impl Lanes) -> T {
        self.0()
    }
}

#[derive(Clone, Copy)]
struct Portable;

impl Lanes for Portable {}

/// A vector width that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Width(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Width {
    /// The widest that this processor has.
    pub fn widest() -> Self {
        Self::available().next().unwrap_or(Self(Kind::Portable))
    }

    /// All that this processor has, the widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let wide = [x86::has_avx512().then_some(Kind::Avx512), x86::has_avx2().then_some(Kind::Avx2)];
        #[cfg(target_arch = "aarch64")]
        let wide = [cfg!(all(target_feature = "neon", target_endian = "little")).then_some(Kind::Neon)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let wide = [None];
        wide.into_iter().flatten().chain([Kind::Portable]).map(Self)
    }

    /// Whether it has no instructions but those of every processor.
    pub fn is_portable(self) -> bool {
        matches!(self.0, Kind::Portable)
    }

    /// Does plain loops that the compiler can turn into vector code. Mark the closure `#[inline(always)]`.
    pub fn run_loops<T>(self, loops: impl FnOnce() -> T) -> T {
        self.run(Loops(loops))
    }

    /// Does `work` in this width.
    #[allow(unsafe_code, reason = "vector instructions are chosen at run time")]
    pub fn run<V: Vectorized>(self, work: V) -> V::Output {
        match self.0 {
            Kind::Portable => work.run(Portable),
            // SAFETY: `available` makes this width only on a processor that has it.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => unsafe { x86::with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe { x86::with_avx512(work) },
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => work.run(arm::Neon),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "vector instructions are chosen at run time")]
mod x86 {
    use std::arch::{is_x86_feature_detected as has, x86_64::*};

    use super::{Lanes, Vectorized};

    pub fn has_avx2() -> bool {
        has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") && has!("pclmulqdq")
    }

    pub fn has_avx512() -> bool {
        has_avx2() && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") && has!("avx512vbmi2")
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq")]
    pub fn with_avx2<V: Vectorized>(work: V) -> V::Output {
        work.run(Avx2)
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq,avx512bw,avx512dq,avx512vl,avx512vbmi2")]
    pub fn with_avx512<V: Vectorized>(work: V) -> V::Output {
        work.run(Avx512)
    }

    /// Exists only where the processor has been found to have these instructions.
    #[derive(Clone, Copy)]
    struct Avx2;

    impl Lanes for Avx2 {
        #[inline(always)]
        fn find<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
            // SAFETY: `self` shows that the instructions exist, and both loads are within `block`.
            unsafe {
                let mut bits = 0;
                for start in [0, 32] {
                    let (half, mut found) =
                        (_mm256_loadu_si256(block[start..].as_ptr().cast()), _mm256_setzero_si256());
                    for byte in bytes {
                        found = _mm256_or_si256(found, _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8)));
                    }
                    bits |= u64::from(_mm256_movemask_epi8(found) as u32) << start;
                }
                bits
            }
        }

        #[inline(always)]
        fn find_word(self, words: &[u32; 8], word: u32) -> u32 {
            // SAFETY: `self` shows that the instructions exist, and the load is of `words`.
            unsafe {
                let found = _mm256_cmpeq_epi32(
                    _mm256_loadu_si256(words.as_ptr().cast()),
                    _mm256_set1_epi32(word as i32),
                );
                _mm256_movemask_ps(_mm256_castsi256_ps(found)) as u32
            }
        }

        #[inline(always)]
        fn odd_spans(self, bits: u64) -> u64 {
            // SAFETY: `self` shows that the instructions exist.
            unsafe {
                _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1), 0))
                    as u64
            }
        }
    }

    /// Exists only where the processor has been found to have these instructions, and those of [`Avx2`].
    #[derive(Clone, Copy)]
    struct Avx512;

    impl Lanes for Avx512 {
        #[inline(always)]
        fn find<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
            // SAFETY: `self` shows that the instructions exist, and the load is of `block`.
            unsafe {
                let (block, mut bits) = (_mm512_loadu_si512(block.as_ptr().cast()), 0);
                for byte in bytes {
                    bits |= _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8));
                }
                bits
            }
        }

        #[inline(always)]
        fn find_word(self, words: &[u32; 8], word: u32) -> u32 {
            Avx2.find_word(words, word)
        }

        #[inline(always)]
        fn odd_spans(self, bits: u64) -> u64 {
            Avx2.odd_spans(bits)
        }

        #[inline(always)]
        fn list(self, bits: u64, base: u16, places: &mut [u16; 64]) {
            let all: [u8; 64] = std::array::from_fn(|place| place as u8);
            // SAFETY: `self` shows that the instructions exist, and each store is of half of `places`.
            unsafe {
                let chosen = _mm512_maskz_compress_epi8(bits, _mm512_loadu_si512(all.as_ptr().cast()));
                let base = _mm512_set1_epi16(base as i16);
                let low = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(chosen));
                _mm512_storeu_si512(places.as_mut_ptr().cast(), _mm512_add_epi16(low, base));
                if bits.count_ones() > 32 {
                    let high = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(chosen, 1));
                    _mm512_storeu_si512(places[32..].as_mut_ptr().cast(), _mm512_add_epi16(high, base));
                }
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code, reason = "the standard library has no safe vector loads")]
mod arm {
    use std::arch::aarch64::*;

    use super::Lanes;

    /// Used only in a build whose every function may have these instructions. The compiler turns the plain
    /// `replace` into them, and each step of the plain `odd_spans` is one instruction here.
    #[derive(Clone, Copy)]
    pub struct Neon;

    impl Lanes for Neon {
        #[inline(always)]
        fn find<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
            // SAFETY: `self` shows that the instructions exist, and the load is of `block`.
            unsafe {
                // Four neighbouring bytes land in the same lane of four registers.
                let uint8x16x4_t(first, second, third, fourth) = vld4q_u8(block.as_ptr());
                let mut found = [vdupq_n_u8(0); 4];
                for byte in bytes {
                    for (found, quarter) in found.iter_mut().zip([first, second, third, fourth]) {
                        *found = vorrq_u8(*found, vceqq_u8(quarter, vdupq_n_u8(byte)));
                    }
                }
                // No instruction gathers a bit from each lane. Shifting one register into another packs a
                // lane's four results into each half of its byte, and narrowing keeps a half of each byte.
                let (low, high) = (vsriq_n_u8::<1>(found[1], found[0]), vsriq_n_u8::<1>(found[3], found[2]));
                let packed = vsriq_n_u8::<2>(high, low);
                let halves = vreinterpretq_u16_u8(vsriq_n_u8::<4>(packed, packed));
                vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(halves)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares each operation on a random block with its definition.
    struct Compare<'r>(&'r mut fastrand::Rng);

    impl Vectorized for Compare<'_> {
        type Output = ();

        fn run(self, lanes: impl Lanes) {
            let letters: [u8; 6] = std::array::from_fn(|_| self.0.u8(..));
            let variety = self.0.usize(1..=letters.len());
            let block: [u8; 64] = std::array::from_fn(|_| letters[self.0.usize(..variety)]);
            let [one, other, ..] = letters;
            let bits_where = |is_set: &dyn Fn(usize) -> bool| -> u64 {
                (0..64).map(|place| u64::from(is_set(place)) << place).sum()
            };

            let bits = bits_where(&|place| block[place] == one);
            assert_eq!(lanes.find(&block, [one]), bits);
            let either = bits_where(&|place| [one, other].contains(&block[place]));
            assert_eq!(lanes.find(&block, [one, other]), either);
            let words = std::array::from_fn(|place| u32::from(block[place]) << 24 | 1);
            assert_eq!(lanes.find_word(&words, u32::from(one) << 24 | 1), bits as u32 & 0xff);
            let replaced = block.map(|byte| if byte == one { other } else { byte });
            assert_eq!(lanes.replace(&block, one, other), replaced);
            let odd = bits_where(&|place| (bits << (63 - place)).count_ones() % 2 == 1);
            assert_eq!(lanes.odd_spans(bits), odd);

            let mut places = [0; 64];
            lanes.list(bits, 640, &mut places);
            let expected: Vec<u16> =
                (0..64).filter(|place| bits >> place & 1 == 1).map(|place| 640 + place).collect();
            assert_eq!(places[..expected.len()], expected);
        }
    }

    #[test]
    fn every_width_gives_what_the_definitions_do() {
        for width in Width::available() {
            let mut random = fastrand::Rng::with_seed(1);
            (0..2000).for_each(|_| width.run(Compare(&mut random)));
        }
    }

    #[test]
    #[cfg(target_arch = "aarch64")]
    fn arm_has_a_vector_width() {
        assert!(!Width::widest().is_portable());
    }
}
