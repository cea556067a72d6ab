//! `String.format` with a plain, constant format, which becomes a concatenation.

use super::{Checker, convert::operator};
use crate::{
    functions::format::{Format, Plain},
    tree::{Node, Op},
    types::Ty,
    value::Val,
};

impl Checker<'_> {
    /// Faster code for `call`, if it is such a call, or else `call` itself.
    pub(super) fn unformatted(&mut self, mut call: Node) -> Node {
        let format = match (&call.op, call.children.first().and_then(Node::value)) {
            (Op::Call(function), Some(format)) if function.names[0] == "static String.format" => {
                format.clone()
            }
            _ => return call,
        };
        let Some((parts, last)) = format.object().and_then(Format::plain_parts) else { return call };
        let fits = |((_, plain), value): (&(&str, Plain), &Node)| match plain {
            Plain::Text => value.ty.column().is_some(),
            Plain::Whole(_) => matches!(value.ty, Ty::Int | Ty::Long),
        };
        if parts.len() + 1 != call.children.len() || !parts.iter().zip(&call.children[1..]).all(fits) {
            return call;
        }
        let (span, mut pieces) = (&call.span, Vec::new());
        let literal = |text: &str| (!text.is_empty()).then(|| Node::constant(text.into(), span));
        for ((before, plain), value) in parts.iter().zip(call.children.drain(1..)) {
            pieces.extend(literal(before));
            pieces.push(match plain {
                Plain::Text => value,
                Plain::Whole(width) => {
                    let operands =
                        vec![self.converted(value, Ty::Long), Node::constant(Val::int(*width as i32), span)];
                    self.apply(operator("%0d"), operands, Ty::String, span)
                }
            });
        }
        pieces.extend(literal(last));
        match parts[..] {
            [(_, Plain::Whole(_))] if pieces.len() == 1 => pieces.remove(0),
            _ => Node::new(Op::Concat, pieces, Ty::String, span),
        }
    }
}
