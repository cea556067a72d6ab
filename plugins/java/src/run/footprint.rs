//! What code reads and writes besides its row.

use std::sync::Arc;

use foldhash::HashSet;
use rowmill_sdk::Effects;

use super::{Key, Space, sharing};
use crate::{
    table::Effect,
    tree::{Method, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// The name of the file system among effects.
pub const FILES: &str = "files";
/// The functions that deal with the kernel's `globalMap` directly, so that no history sees what they do.
const PAST_THE_CACHE: [&str; 2] = ["static globalMap.remove", "operator globalMap"];

/// Calls `visit` for each node of `code` and of the methods that it leads to, with the node's parent.
/// `enter` comes before a method's body is looked at.
pub fn visit_all<'n>(code: &'n Node, enter: impl FnMut(&Arc<Method>), visit: impl FnMut(&'n Node, &'n Node)) {
    visit_except(code, |_| false, enter, visit);
}

/// As [`visit_all`], but for the nodes that it `skips`, and all that is in them.
fn visit_except<'n>(
    code: &'n Node,
    skips: fn(&Node) -> bool,
    mut enter: impl FnMut(&Arc<Method>),
    mut visit: impl FnMut(&'n Node, &'n Node),
) {
    let (mut waiting, mut seen) = (vec![(code, code)], HashSet::default());
    while let Some((node, parent)) = waiting.pop() {
        if skips(node) {
            continue;
        }
        visit(node, parent);
        waiting.extend(node.children.iter().rev().map(|child| (child, node)));
        if let Op::Invoke(method) = &node.op
            && seen.insert(method.number)
        {
            enter(method);
            waiting.extend(method.checked().map(|body| (&body.node, node)));
        }
    }
}

fn is_synchronized(node: &Node) -> bool {
    let enters =
        |first: &Node| matches!(first.op, Op::Call(function) if function.names == ["operator enterMonitor"]);
    matches!(node.op, Op::Block) && node.children.first().is_some_and(enters)
}

/// The objects that a program changes.
pub struct Mutated {
    any: bool,
    /// The classes of those that may be known outside the row at hand.
    shared: Vec<&'static str>,
}

impl Mutated {
    pub fn by(code: &Node) -> Self {
        let mut any = false;
        let note = |node: &Node, _| {
            if let Op::Call(function) = node.op {
                any |= function.effects().any(|effect| matches!(effect, Effect::Mutates(_)));
            }
        };
        visit_all(code, |_| {}, note);
        Self { any, shared: if any { sharing::changed_classes(code) } else { Vec::new() } }
    }

    pub fn any(&self) -> bool {
        self.any
    }

    /// Whether a value of the type `ty` may be, or hold, an object that is changed.
    fn reaches(&self, ty: Ty) -> bool {
        let changed = |class: &&'static str| ty.is_a(class) || Ty::Class(class, &[]).is_a(ty.class());
        let holds = |position| self.reaches(ty.argument(position));
        match ty {
            Ty::Object | Ty::Own(..) => !self.shared.is_empty(),
            Ty::Bytes => self.shared.contains(&"byte[]"),
            _ if !matches!(ty, Ty::Array(_) | Ty::Class(..)) => false,
            _ if self.shared.iter().any(changed) => true,
            // Any of the library's classes may be one with fields.
            _ if self.shared.contains(&"Instance") => true,
            _ if ty.is_a("Map") => holds(0) || holds(1),
            _ => (matches!(ty, Ty::Array(_)) || ty.is_a("Collection")) && holds(0),
        }
    }

    /// The effects of `code`, which is part of the program.
    pub fn effects(&self, code: &Node) -> Effects {
        let mut effects = Effects::default();
        visit_all(code, |_| {}, |node, parent| self.add_effects(node, parent, &mut effects));
        // A local that lasts from row to row may hold an object that is changed.
        effects.opaque |= effects.ordered && self.any();
        for names in [&mut effects.reads, &mut effects.writes] {
            names.sort();
            names.dedup();
        }
        effects
    }

    /// Whether `code` reads and changes a static field, a context variable or a shared object outside `synchronized`.
    /// Two parallel items would then lose each other's changes.
    pub fn may_race(&self, code: &Node) -> bool {
        let mut effects = Effects::default();
        visit_except(
            code,
            is_synchronized,
            |_| {},
            |node, parent| self.add_effects(node, parent, &mut effects),
        );
        let is_shared = |name: &&String| name.starts_with("static.") || name.starts_with("context.");
        (effects.opaque && !self.shared.is_empty())
            || effects.writes.iter().filter(is_shared).any(|name| effects.may_read(name))
    }

    /// To read a variable is to write it, if it may hold an object that the program changes.
    fn add_effects(&self, node: &Node, parent: &Node, effects: &mut Effects) {
        let name = || node.children.first().and_then(Node::value).and_then(Val::as_str).unwrap_or("*");
        let variable = |space| Key(space, name().into()).effect();
        let is_cast = || matches!(parent.op, Op::Call(function) if function.names == ["operator exactly"]);
        let shared = || self.reaches(if is_cast() { parent.ty } else { node.ty });
        effects.opaque |= match &node.op {
            Op::Get(Place::Variable(_)) => shared(),
            Op::Call(function) => {
                function.names.iter().any(|name| PAST_THE_CACHE.contains(name))
                    || function.effects().any(|effect| effect == Effect::ReadsGlobal && shared())
                    || function
                        .effects()
                        .any(|effect| matches!(effect, Effect::WritesContext | Effect::WritesProperty))
            }
            _ => false,
        };
        effects.foreign |= matches!(node.op, Op::Call(function) if function.names == ["operator acting jar"]);
        match &node.op {
            Op::Get(Place::Variable(key)) if !shared() => effects.reads.push(key.effect()),
            Op::Get(Place::Variable(key)) | Op::Set(Place::Variable(key)) => {
                effects.writes.push(key.effect())
            }
            Op::Get(Place::Slot(_)) | Op::Set(Place::Slot(_)) => {}
            Op::Get(_) | Op::Set(_) | Op::SendRow => effects.ordered = true,
            Op::Call(function) => function.effects().for_each(|effect| match effect {
                Effect::Clock | Effect::Random => effects.reads.push("clock".into()),
                Effect::Machine => {
                    effects.reads.push("clock".into());
                    effects.local = true;
                }
                Effect::Sequence => effects.writes.push(format!("sequence.{}", name())),
                Effect::ReadsGlobal if !shared() => effects.reads.push(variable(Space::Global)),
                Effect::ReadsGlobal | Effect::WritesGlobal => effects.writes.push(variable(Space::Global)),
                Effect::ReadsContext => effects.reads.push(variable(Space::Context)),
                Effect::WritesContext => effects.writes.push(variable(Space::Context)),
                Effect::ReadsProperty => effects.reads.push(format!("static.System.{}", name())),
                Effect::WritesProperty => effects.writes.push(format!("static.System.{}", name())),
                Effect::Prints => effects.writes.push(Effects::STANDARD_OUTPUT.into()),
                Effect::ReadsFiles => effects.reads.push(FILES.into()),
                Effect::WritesFiles => {
                    effects.writes.push(FILES.into());
                    effects.irreversible = true;
                }
                Effect::Acts => effects.irreversible = true,
                Effect::Mutates(_) => {}
            }),
            _ => {}
        }
    }
}
