//! Which dates come from an `instant`, so that a column with no declared type is one too.

use foldhash::HashSet;

use crate::{
    run::Key,
    tree::{Node, Op, Place},
    types::Ty,
};

/// The places that hold an `instant`.
#[derive(Default)]
pub(super) struct Instants {
    pub slots: HashSet<usize>,
    pub kept: HashSet<usize>,
    pub variables: HashSet<Key>,
}

impl Instants {
    /// Whether `node` gives a date that is copied, chosen or computed from one of them.
    pub fn flow_into(&self, node: &Node) -> bool {
        let mut waiting = vec![node];
        while let Some(node) = waiting.pop() {
            let holds_one = match &node.op {
                Op::Get(Place::Slot(slot) | Place::Stored { slot, .. }) => self.slots.contains(slot),
                Op::Get(Place::Kept(position)) => self.kept.contains(position),
                Op::Get(Place::Variable(key)) => self.variables.contains(key),
                _ => false,
            };
            if holds_one {
                return true;
            }
            // A conversion or a library's method may pass a date on as an object, or in a statement.
            if node.ty.is_a("Date") || node.ty.is_a("Temporal") || matches!(node.ty, Ty::Object | Ty::Void) {
                waiting.extend(&node.children);
            }
        }
        false
    }
}
