//! Finding a UTF-16 index in a long text without counting from its start, which in a loop over the text
//! would take the square of its length.

use std::{any::Any, cell::RefCell};

use foldhash::HashMap;

use crate::functions::string;

/// Up to this many bytes, counting is as fast as looking up.
pub const SHORT: usize = 1024;
/// The bytes from one landmark to the next.
const GAP: usize = 128;

/// Places in one text, as far into it as has been asked for. Each is a byte, and the units ahead of it.
#[derive(Default)]
pub struct Landmarks(Vec<(usize, i32)>);

impl Landmarks {
    /// The last landmark that `is_ahead` holds for, or the text's start.
    fn last(&mut self, text: &str, is_ahead: impl Fn(&(usize, i32)) -> bool) -> (usize, i32) {
        let mut last = self.0.last().copied().unwrap_or_default();
        while is_ahead(&last) && last.0 + GAP < text.len() {
            let byte = text.floor_char_boundary(last.0 + GAP);
            last = (byte, last.1 + string::length(&text[last.0..byte]));
            self.0.push(last);
        }
        self.0[..self.0.partition_point(is_ahead)].last().copied().unwrap_or_default()
    }

    /// The rest of `text` from a little ahead of `index`, and how many units that leaves out.
    pub fn near<'t>(&mut self, text: &'t str, index: i32) -> (&'t str, i32) {
        let (byte, units) = self.last(text, |&(_, units)| units <= index);
        (&text[byte..], units)
    }

    /// The index at which a byte of `text` is.
    pub fn index(&mut self, text: &str, byte: usize) -> i32 {
        let (start, units) = self.last(text, |&(start, _)| start <= byte);
        units + string::length(&text[start..byte])
    }

    /// Forgets those past `byte`, where the text has changed.
    pub fn forget_after(&mut self, byte: usize) {
        self.0.truncate(self.0.partition_point(|&(start, _)| start <= byte));
    }
}

/// The landmarks of the long strings that this thread's code has indexed, by address and length.
#[derive(Default)]
struct Known {
    texts: HashMap<(usize, usize), KnownText>,
    /// How many more bytes of text may be added before those that have not been used again are let go.
    room: usize,
}

struct KnownText {
    landmarks: Landmarks,
    was_used_again: bool,
    /// While this is held, no other text can have the same address.
    _owner: Box<dyn Any>,
}

thread_local!(static KNOWN: RefCell<Known> = RefCell::default());

/// As [`Landmarks::near`], for a string that can't change. `owner` gives what keeps it alive.
pub fn near(text: &str, index: i32, owner: impl FnOnce() -> Box<dyn Any>) -> (&str, i32) {
    const LEAST_ROOM: usize = 16 << 20;
    KNOWN.with_borrow_mut(|Known { texts, room }| {
        let key = (text.as_ptr().addr(), text.len());
        if let Some(known) = texts.get_mut(&key) {
            known.was_used_again = true;
            return known.landmarks.near(text, index);
        }
        if *room < text.len() {
            texts.retain(|_, known| std::mem::take(&mut known.was_used_again));
            *room = (texts.keys().map(|(_, length)| length).sum::<usize>() + 4 * text.len()).max(LEAST_ROOM);
        }
        *room -= text.len();
        let known = KnownText { landmarks: Landmarks::default(), was_used_again: false, _owner: owner() };
        texts.entry(key).or_insert(known).landmarks.near(text, index)
    })
}

/// Lets go of all strings, once a batch is done.
pub fn forget_all() {
    KNOWN.take();
}
