//! The states that are a few numbers each, side by side for each group.
//!
//! With many groups, reaching a group's state costs far more than changing it. Side by side, that is
//! paid once for all the functions.

use std::ops::Range;

use rowmill_sdk::arrow_buffer::NullBuffer;

use crate::store::memory::{self, AHEAD, prefetch};

#[derive(Default)]
pub struct Words {
    /// The words of a group that has had no row.
    empty: Vec<i64>,
    groups: usize,
    all: Vec<i64>,
}

/// Where one fold's `N` words are among a group's.
#[derive(Clone, Copy)]
pub struct Lane<const N: usize>(usize);

impl Words {
    /// Adds words to every group, before there is any.
    pub fn lane<const N: usize>(&mut self, empty: [i64; N]) -> Lane<N> {
        self.empty.extend(empty);
        Lane(self.empty.len() - N)
    }

    /// How many groups there are.
    pub fn groups(&self) -> usize {
        self.groups
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.all[..])
    }

    pub fn grow_to(&mut self, groups: usize) {
        let (start, end) = (self.all.len(), groups * self.empty.len());
        memory::reserve(&mut self.all, end);
        if start < end {
            self.all.extend_from_slice(&self.empty);
        }
        // Doubling what has been added takes a few long copies, and not a call for each group.
        while self.all.len() < end {
            self.all.extend_from_within(start..self.all.len().min(start + end - self.all.len()));
        }
        self.groups = groups;
    }

    /// Calls `change` for each row that is `valid`, with the words of its group.
    #[inline]
    pub fn change<const N: usize>(
        &mut self,
        Lane(offset): Lane<N>,
        groups: &[u32],
        valid: Option<&NullBuffer>,
        mut change: impl FnMut(&mut [i64; N], usize),
    ) {
        let (width, all) = (self.empty.len(), &mut self.all[..]);
        for (row, &group) in groups.iter().enumerate() {
            if let Some(&later) = groups.get(row + 2 * AHEAD).filter(|_| offset == 0) {
                prefetch(all, later as usize * width);
                prefetch(all, later as usize * width + width - 1);
            }
            if valid.is_none_or(|valid| valid.is_valid(row))
                && let Some(words) = all[group as usize * width + offset..].first_chunk_mut()
            {
                change(words, row);
            }
        }
    }

    /// One word of a lane, for each of some groups.
    pub fn read<const N: usize>(&self, Lane(offset): Lane<N>, word: usize, groups: Range<usize>) -> Vec<i64> {
        groups.map(|group| self.all[group * self.empty.len() + offset + word]).collect()
    }
}
