//! The type that two numbers are computed in. Decimals stay fixed-point for up to 38 digits.

use rowmill_sdk::Type;

use super::{Checker, convert::operator};
use crate::{syntax::Span, tree::Node, types::Ty, value::Val};

/// The precision and the scale that a number needs as a decimal. A constant needs only its own.
pub(super) fn digits(number: &Node) -> Option<(u8, u8)> {
    match (number.ty, number.value().and_then(Val::as_decimal)) {
        (Ty::Fixed(precision, scale), _) => Some((precision, scale)),
        (Ty::BigDecimal, _) => None,
        (_, Some(constant)) => {
            let scale = constant.scale().max(0);
            let precision = (constant.precision() as i32 - constant.scale() + scale).max(scale);
            (precision <= Type::MAX_PRECISION.into()).then_some((precision as u8, scale as u8))
        }
        (Ty::Byte | Ty::Short | Ty::Char | Ty::Int, _) => Some((10, 0)),
        (Ty::Long, _) => Some((19, 0)),
        _ => None,
    }
}

fn fixed(precision: u8, scale: u8) -> Ty {
    if precision <= Type::MAX_PRECISION { Ty::Fixed(precision, scale) } else { Ty::BigDecimal }
}

fn is_wide(ty: Ty) -> bool {
    matches!(ty, Ty::Fixed(precision, _) if precision > Type::NARROW_PRECISION)
}

/// The smallest type, from `int` up, that holds all of these numbers. Beside a decimal, a literal
/// such as `1.2` is one too.
pub(super) fn common(numbers: &[&Node]) -> Ty {
    if !numbers.iter().any(|number| number.ty.is_decimal()) {
        return numbers
            .iter()
            .map(|number| number.ty)
            .chain([Ty::Int])
            .max_by_key(|ty| ty.rank())
            .unwrap_or(Ty::Int);
    }
    let is_inexact = |number: &&Node| {
        matches!(number.ty, Ty::Float | Ty::Double) && number.value().and_then(Val::as_decimal).is_none()
    };
    if numbers.iter().any(is_inexact) {
        return Ty::Double;
    }
    let widest = numbers.iter().try_fold((0, 0), |(whole, fraction), number| {
        digits(number).map(|(precision, scale)| (whole.max(precision - scale), fraction.max(scale)))
    });
    widest.map_or(Ty::BigDecimal, |(whole, fraction)| fixed(whole + fraction, fraction))
}

impl Checker<'_> {
    /// An operator of arithmetic or of comparison, on two numbers.
    pub(super) fn arithmetic(&mut self, symbol: &str, left: Node, right: Node, span: &Span) -> Node {
        let common = common(&[&left, &right]);
        let both = digits(&left).zip(digits(&right)).filter(|_| common.is_decimal());
        let result = match (symbol, common, both) {
            ("*", _, Some((left, right))) => fixed(left.0 + right.0, left.1 + right.1),
            ("+" | "-", Ty::Fixed(precision, scale), _) => fixed(precision + 1, scale),
            ("/" | "%", Ty::Fixed(..), _) => Ty::BigDecimal,
            _ => common,
        };
        let Ty::Fixed(precision, scale) = result else {
            let operands = [left, right].map(|operand| self.converted(operand, result));
            let wraps = self.wraps && result.is_integer() && matches!(symbol, "+" | "-" | "*");
            return self.operator(
                &format!("{}{symbol}", if wraps { "wrapping" } else { "" }),
                operands.into(),
                span,
            );
        };
        let is_product = symbol == "*";
        let is_narrow =
            |operand: &Node| digits(operand).is_some_and(|(own, _)| own <= Type::NARROW_PRECISION);
        let widening = is_product && is_wide(result) && is_narrow(&left) && is_narrow(&right);
        let operands = [left, right].map(|operand| {
            let scale = if is_product { digits(&operand).map_or(0, |(_, scale)| scale) } else { scale };
            let ty = Ty::Fixed(if widening { Type::NARROW_PRECISION } else { precision }, scale);
            let has_layout =
                matches!(operand.ty, Ty::Fixed(_, own) if own == scale && is_wide(operand.ty) == is_wide(ty));
            if has_layout { operand } else { self.converted(operand, ty) }
        });
        let layout = if widening { "widening" } else { layout(result) };
        let function = operator(&format!("{layout}{symbol}"));
        let ty = if function.result.is_decimal() { result } else { function.result };
        self.apply(function, operands.into(), ty, span)
    }

    /// An integer or a fixed decimal in the type `to`, which is known to hold it.
    pub(super) fn rescaled(&mut self, number: Node, to: Ty) -> Node {
        let (span, Ty::Fixed(precision, scale)) = (number.span.clone(), to) else { return number };
        let number = match number.ty {
            Ty::Fixed(..) => number,
            ty => {
                let (name, integer, own) =
                    if ty == Ty::Long { ("wide", ty, 19) } else { ("narrow", Ty::Int, 10) };
                let number = self.converted(number, integer);
                let has_layout = scale == 0 && is_wide(to) == (ty == Ty::Long);
                self.apply(
                    operator(name),
                    vec![number],
                    Ty::Fixed(if has_layout { precision } else { own }, 0),
                    &span,
                )
            }
        };
        if number.ty == to {
            return number;
        }
        let places = scale - digits(&number).map_or(0, |(_, scale)| scale);
        let function = operator(&format!("{}-to-{}", layout(number.ty), layout(to)));
        self.apply(function, vec![number, Node::constant(Val::int(places.into()), &span)], to, &span)
    }
}

pub(super) fn layout(fixed: Ty) -> &'static str {
    if is_wide(fixed) { "wide" } else { "narrow" }
}
