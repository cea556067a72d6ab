//! The ways from one node to others.

use std::iter::successors;

use super::{Document, Id, Kind, ROOT};

/// An XPath axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Itself,
    Child,
    Attribute,
    Descendant,
    DescendantOrSelf,
    Parent,
    Ancestor,
    AncestorOrSelf,
    FollowingSibling,
    PrecedingSibling,
    Following,
    Preceding,
}

impl Document<'_> {
    /// Shows `visit` the nodes on an axis, nearest first, until it returns true. Says whether it did.
    #[inline]
    pub fn search(&self, axis: Axis, from: Id, mut visit: impl FnMut(Id) -> bool) -> bool {
        let end = self.node(from).end;
        if axis == Axis::Attribute {
            return self.in_tag(from).any(|id| self.kind(id) == Kind::Attribute && visit(id));
        }
        let mut visit = |id| (id == from || !self.kind(id).is_in_tag()) && visit(id);
        match axis {
            Axis::Child => self.siblings(from + 1, end).any(visit),
            Axis::Itself | Axis::Attribute => visit(from),
            Axis::Descendant => (from + 1..end).any(visit),
            Axis::DescendantOrSelf => (from..end).any(visit),
            Axis::Parent => self.parent(from).is_some_and(visit),
            Axis::Ancestor => self.lineage(from).skip(1).any(visit),
            Axis::AncestorOrSelf => self.lineage(from).any(visit),
            Axis::FollowingSibling | Axis::PrecedingSibling if self.kind(from).is_in_tag() => false,
            Axis::FollowingSibling => self.siblings(end, self.node(self.node(from).parent).end).any(visit),
            Axis::PrecedingSibling => {
                successors(Some(from), |&id| self.previous_sibling(id)).skip(1).any(visit)
            }
            Axis::Following => (end..self.node(ROOT).end).any(visit),
            Axis::Preceding => (0..from).rev().filter(|&id| self.node(id).end <= from).any(visit),
        }
    }

    /// All the nodes on an axis, nearest first.
    pub fn along(&self, axis: Axis, from: Id) -> Vec<Id> {
        let mut nodes = Vec::new();
        self.search(axis, from, |id| {
            nodes.push(id);
            false
        });
        nodes
    }

    /// A node, then its ancestors.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        successors(Some(id), |&id| self.parent(id))
    }

    /// An element's attributes and namespace declarations.
    #[inline]
    pub fn in_tag(&self, id: Id) -> impl Iterator<Item = Id> {
        (id + 1..self.node(id).end).take_while(|&id| self.kind(id).is_in_tag())
    }

    /// The elements right inside a node.
    pub fn elements(&self, id: Id) -> impl Iterator<Item = Id> {
        self.siblings(id + 1, self.node(id).end).filter(|&id| self.kind(id) == Kind::Element)
    }

    /// `first` and the nodes that follow it in its parent, which ends at `end`.
    #[inline]
    pub(super) fn siblings(&self, first: Id, end: Id) -> impl Iterator<Item = Id> {
        let inside = move |id| (id < end).then_some(id);
        successors(inside(first), move |&id| inside(self.node(id).end))
    }

    fn previous_sibling(&self, id: Id) -> Option<Id> {
        let parent = self.parent(id)?;
        self.lineage(id - 1).take_while(|&before| before != parent).last()
    }
}
