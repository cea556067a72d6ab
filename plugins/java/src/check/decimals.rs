//! The methods of `BigDecimal`, on operands whose digits are known. Those are computed as integers.
//!
//! The result still has the type `BigDecimal`, so that nothing pads its scale, and [`as_fixed`] sees through that.

use rowmill_sdk::{Rounding, Type};

use super::{Checker, convert::operator, numbers::layout, unboxed};
use crate::{
    syntax::Span,
    table::Function,
    tree::{Node, Op},
    types::Ty,
    value::Val,
};

fn is_widened_int(long: &Node) -> bool {
    matches!((&long.op, &long.children[..]), (Op::Call(function), [int]) if function.names == ["operator widen"] && int.ty == Ty::Int)
}

/// The fixed type that holds a decimal at its own scale, if that is known.
fn fixed_type(number: &Node) -> Option<Ty> {
    match (number.ty, &number.op, &number.children[..]) {
        (Ty::Fixed(..), ..) => Some(number.ty),
        (Ty::BigDecimal, Op::Block, [inner]) if matches!(inner.ty, Ty::Fixed(..)) => Some(inner.ty),
        (Ty::BigDecimal, Op::Call(function), [whole])
            if function.names == ["new BigDecimal", "static BigDecimal.valueOf"] =>
        {
            Some(Ty::Fixed(if is_widened_int(whole) { 10 } else { 19 }, 0))
        }
        (Ty::BigDecimal, Op::Constant(value), _) if let Some(value) = value.as_big_decimal() => {
            let scale = u8::try_from(value.scale()).ok()?;
            let precision = u8::try_from(value.precision()).ok()?.max(scale);
            (precision <= Type::MAX_PRECISION).then_some(Ty::Fixed(precision, scale))
        }
        _ => None,
    }
}

/// The same number, in its fixed type if it has one.
pub(super) fn as_fixed(mut number: Node) -> Node {
    match (fixed_type(&number), &number.op) {
        (Some(_), Op::Block) if number.ty == Ty::BigDecimal => number.children.remove(0),
        (Some(ty), Op::Call(_)) if number.ty == Ty::BigDecimal => {
            let mut whole = number.children.remove(0);
            let whole = if is_widened_int(&whole) { whole.children.remove(0) } else { whole };
            Node::new(Op::Call(operator(layout(ty))), vec![unboxed(whole, &number.span)], ty, &number.span)
        }
        (Some(ty), _) => number.typed(ty),
        (None, _) => number,
    }
}

/// The types that a dividend and a divisor need, for the quotient of their integers to have `scale`.
fn layouts_to_divide(dividend: Ty, divisor: Ty, scale: &Node) -> Option<[Ty; 3]> {
    let (Ty::Fixed(top, top_scale), Ty::Fixed(bottom, bottom_scale)) = (dividend, divisor) else {
        return None;
    };
    let scale = u8::try_from(scale.value()?.as_long()?).ok().filter(|scale| *scale <= Type::MAX_PRECISION)?;
    let shared = bottom_scale.max(top_scale.saturating_sub(scale));
    // Rounding may add a digit.
    let precision = (top - top_scale + scale + shared + 1).max(bottom - bottom_scale + shared);
    (precision <= Type::MAX_PRECISION)
        .then(|| [scale + shared, shared, scale].map(|scale| Ty::Fixed(precision, scale)))
}

impl Checker<'_> {
    /// A call of a decimal's method, or its arguments back if their digits aren't known.
    pub(super) fn on_fixed(
        &mut self,
        method: &str,
        mut arguments: Vec<Node>,
        span: &Span,
    ) -> Result<Node, Vec<Node>> {
        let types: Vec<Option<Ty>> = arguments.iter().map(fixed_type).collect();
        let is_rounding =
            arguments.last().and_then(Node::value).is_some_and(|last| last.object::<Rounding>().is_some());
        let symbols = [("add", "+"), ("subtract", "-"), ("multiply", "*"), ("compareTo", "<=>")];
        let result = match (method, &types[..]) {
            _ if arguments.iter().all(|argument| argument.value().is_some()) => return Err(arguments),
            (_, [Some(_), Some(_)])
                if let Some((_, symbol)) = symbols.iter().find(|(name, _)| *name == method) =>
            {
                let (left, right) = (as_fixed(arguments.remove(0)), as_fixed(arguments.remove(0)));
                self.arithmetic(symbol, left, right, span)
            }
            ("divide", &[Some(top), Some(bottom), _, _])
                if is_rounding && let Some(layouts) = layouts_to_divide(top, bottom, &arguments[2]) =>
            {
                self.quotient(arguments, layouts, span)
            }
            ("setScale", &[Some(top), _, _])
                if is_rounding
                    && let Some(layouts) = layouts_to_divide(top, Ty::Fixed(1, 0), &arguments[1]) =>
            {
                arguments.insert(1, Node::constant(Val::int(1), span));
                self.quotient(arguments, layouts, span)
            }
            ("doubleValue", [Some(_)]) => {
                let number = self.converted(as_fixed(arguments.remove(0)), Ty::Double);
                unboxed(number, span)
            }
            _ => return Err(arguments),
        };
        Ok(if result.ty.is_decimal() { self.converted(result, Ty::BigDecimal) } else { result })
    }

    /// `arguments` are the dividend, the divisor, the scale and the rounding.
    fn quotient(&mut self, mut arguments: Vec<Node>, [top, bottom, result]: [Ty; 3], span: &Span) -> Node {
        arguments.remove(2);
        let types = [Some(top), Some(bottom), None];
        let each = arguments.into_iter().zip(types);
        let operands =
            each.map(|(own, ty)| if let Some(ty) = ty { self.converted(own, ty) } else { own }).collect();
        self.apply(operator(&format!("{}/", layout(result))), operands, result, span)
    }
}

/// The operator that converts a fixed decimal faster than the general one, and any second operand for it.
pub(super) fn fast_conversion(from: Ty, to: Ty) -> Option<(&'static Function, Option<Val>)> {
    let Ty::Fixed(_, scale) = from else { return None };
    match to {
        Ty::Double => Some((operator(&format!("{}-to-double", layout(from))), Some(Val::int(scale.into())))),
        Ty::Fixed(_, wanted) if wanted == scale => {
            Some((operator(&format!("{}-into-{}", layout(from), layout(to))), None))
        }
        _ => None,
    }
}
