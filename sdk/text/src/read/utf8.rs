//! Checking that bytes are UTF-8.
//!
//! The library's check branches on whether each block is ASCII. In text with an accent here and there, that is
//! often guessed wrong. So text whose characters take one or two bytes is checked here, with no such branch.

use crate::lanes::Width;

/// The bytes that are checked between two branches. Tests want many steps from few bytes.
const STEP: usize = if cfg!(test) { 70 } else { 4096 };

pub(super) fn is_valid(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(&bytes[narrow_start(bytes, Width::widest())..]).is_ok()
}

/// The length of a start of `bytes` that is whole characters of one or two bytes.
fn narrow_start(bytes: &[u8], width: Width) -> usize {
    let continues = |byte: u8| byte & 0xc0 == 0x80;
    let Some((_, following)) = bytes.split_first().filter(|&(&first, _)| !continues(first)) else { return 0 };
    let checked = width.run_loops(
        #[inline(always)]
        || {
            let mut checked = 0;
            for (step, following) in bytes.as_chunks::<STEP>().0.iter().zip(following.as_chunks::<STEP>().0) {
                let mut faults = 0;
                for (&byte, &next) in step.iter().zip(following) {
                    // 0xC0 and 0xC1 would start an overlong form of ASCII.
                    faults |= u8::from((byte >= 0xc0) != continues(next))
                        | u8::from(byte >= 0xe0)
                        | u8::from(byte & 0xfe == 0xc0);
                }
                if faults != 0 {
                    break;
                }
                checked += STEP;
            }
            checked
        },
    );
    checked + usize::from(continues(bytes[checked]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut skipped, mut invalid) = (0, 0);
        for _ in 0..5000 {
            let letters = &['a', '\u{7f}', '\u{80}', 'é', '\u{7ff}', '\u{800}', '📦'][..random.usize(1..8)];
            let text =
                String::from_iter((0..random.usize(..200)).map(|_| letters[random.usize(..letters.len())]));
            let mut bytes = text.into_bytes();
            for _ in 0..random.usize(..3) {
                let near_step = STEP * random.usize(..3) + random.usize(..3);
                let at = if random.bool() { near_step.saturating_sub(1) } else { random.usize(..300) };
                let stray = random.choice([b'a', 0x80, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xff]).unwrap();
                bytes.get_mut(at).into_iter().for_each(|byte| *byte = stray);
            }
            let expected = str::from_utf8(&bytes).is_ok();
            assert_eq!(is_valid(&bytes), expected, "{bytes:?}");
            invalid += usize::from(!expected);
            for width in Width::available() {
                let (start, rest) = bytes.split_at(narrow_start(&bytes, width));
                assert!(str::from_utf8(start).is_ok(), "{bytes:?}");
                assert_eq!(str::from_utf8(rest).is_ok(), expected, "{bytes:?}");
                skipped += start.len();
            }
        }
        assert!(
            skipped > 100_000 && invalid > 1000,
            "{skipped} bytes were skipped, and {invalid} texts were bad"
        );
    }
}
