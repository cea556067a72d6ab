//! Unary, binary and conditional operators.

use rowmill_sdk::Result;

use super::{
    Checker, Declared,
    convert::{distance, is_subtype},
    is_null, numbers, unboxed, unknown,
};
use crate::{
    operators::exactly,
    syntax::Span,
    tree::{Node, Op, Place},
    types::Ty,
    value::Val,
};

impl Checker<'_> {
    pub(super) fn unary(&mut self, symbol: &str, operand: Node, span: &Span) -> Result<Node> {
        let constant = |number| Node::constant(Val::int(number), span);
        Ok(match (symbol, operand.ty) {
            (_, Ty::Unknown) => operand,
            ("!", _) => {
                let operand = self.condition(operand);
                self.operator("!", vec![operand], span)
            }
            ("~", ty) if ty.is_integer() => self.arithmetic("^", operand, constant(-1), span),
            ("-", ty) if self.wraps && ty.is_integer() => self.arithmetic("-", constant(0), operand, span),
            ("-", Ty::Fixed(..)) => self.arithmetic("-", constant(0), operand, span),
            ("-" | "+", ty) if ty.is_number() => {
                let ty = numbers::common(&[&operand]);
                let operand = self.converted(operand, ty);
                if symbol == "-" {
                    self.operator("negate", vec![operand], span)
                } else {
                    unboxed(operand, span)
                }
            }
            (_, ty) => return Err(span.error(format!("`{symbol}` doesn't apply to the type {ty}"))),
        })
    }

    pub(super) fn binary(&mut self, symbol: &str, left: Node, right: Node, span: &Span) -> Result<Node> {
        let (left, right) = (self.with_value(left), self.with_value(right));
        match symbol {
            "&&" | "||" => return Ok(self.logic(symbol == "||", left, right, span)),
            "??" => return self.or_else(left, right, span),
            "+" if left.ty == Ty::String || right.ty == Ty::String => return self.concat(left, right, span),
            _ if left.ty == Ty::Unknown || right.ty == Ty::Unknown => return Ok(unknown(span)),
            "==" => return self.equality(left, right, span),
            "!=" => {
                return self.equality(left, right, span).map(|equal| self.operator("!", vec![equal], span));
            }
            _ => {}
        }
        let orders = matches!(symbol, "<" | "<=" | ">" | ">=");
        let [left, right] =
            [left, right].map(|operand| if orders { operand } else { self.starting_at_zero(operand) });
        let (left_ty, right_ty) = (left.ty, right.ty);
        let (left, right) = (self.like(left, right_ty), self.like(right, left_ty));
        let both = |test: fn(Ty) -> bool| test(left.ty) && test(right.ty);
        Ok(match symbol {
            "&" | "|" | "^" if both(|ty| ty == Ty::Boolean) => self.operator(symbol, vec![left, right], span),
            "&" | "|" | "^" if both(Ty::is_integer) => self.arithmetic(symbol, left, right, span),
            "<<" | ">>" | ">>>" if both(Ty::is_integer) => {
                let ty = numbers::common(&[&left]);
                let operands = vec![self.converted(left, ty), self.converted(right, Ty::Long)];
                self.operator(symbol, operands, span)
            }
            "+" | "-" | "*" | "/" | "%" if both(Ty::is_number) => self.arithmetic(symbol, left, right, span),
            _ if orders && both(Ty::is_number) => self.arithmetic(symbol, left, right, span),
            _ if orders && both(Ty::is_date) => self.on_times(symbol, left, right, span),
            _ => return Err(mismatch(symbol, left_ty, right_ty, span)),
        })
    }

    /// An `Object` is taken to be what the other operand is.
    fn like(&mut self, operand: Node, other: Ty) -> Node {
        match (operand.ty, other) {
            (Ty::Object, Ty::Fixed(..)) => self.converted(operand, Ty::BigDecimal),
            (Ty::Object, Ty::Day) => self.converted(operand, Ty::Date),
            (Ty::Object, _) if other != Ty::Null => self.converted(operand, other),
            _ => operand,
        }
    }

    fn starting_at_zero(&mut self, operand: Node) -> Node {
        let is_own = matches!(operand.op, Op::Get(Place::Kept(kept)) if Some(kept) == self.accumulator);
        let span = operand.span.clone();
        if !is_own || !(operand.ty.is_number() || operand.ty == Ty::Null) {
            return operand;
        }
        let sum = self.or_else(operand, Node::constant(Val::int(0), &span), &span);
        self.or_mistake(sum, &span)
    }

    fn on_times(&mut self, symbol: &str, left: Node, right: Node, span: &Span) -> Node {
        let operands = [left, right].map(|operand| self.converted(operand, Ty::Date));
        self.operator(symbol, operands.into(), span)
    }

    pub(super) fn logic(&mut self, decisive: bool, left: Node, right: Node, span: &Span) -> Node {
        let (left, right) = (self.condition(left), self.condition(right));
        match left.op {
            Op::Logic(own) if own == decisive => left.with_child(right, span),
            _ => Node::new(Op::Logic(decisive), vec![left, right], Ty::Boolean, span),
        }
    }

    fn concat(&mut self, left: Node, right: Node, span: &Span) -> Result<Node> {
        // An object is spelled at once, since a later operand may change it.
        let [left, right] = [left, right].map(|part| match part.ty {
            Ty::Object | Ty::Array(_) | Ty::Class(..) | Ty::Own(..) => {
                self.operator("text", vec![part], span)
            }
            _ => part,
        });
        if let Some((left, right)) = left.value().zip(right.value()) {
            let mut text = String::new();
            let env = crate::run::Env::new(None, self.compiler.zone.clone());
            env.enter(|env| {
                [left, right].into_iter().try_for_each(|part| part.write(&mut text, env.zone()))
            })?;
            // A long constant is left to the evaluator, so that a long chain isn't copied again and again.
            if text.len() < 4096 {
                return Ok(Node::constant(text.into(), span));
            }
        }
        Ok(match left.op {
            Op::Concat => left.with_child(right, span),
            _ => Node::new(Op::Concat, vec![left, right], Ty::String, span),
        })
    }

    /// As in Java, a null that is compared with a primitive fails.
    pub(super) fn equality(&mut self, left: Node, right: Node, span: &Span) -> Result<Node> {
        let is_literal_null = |node: &Node| node.ty == Ty::Null && node.value().is_some();
        if is_literal_null(&left) || is_literal_null(&right) {
            return Ok(Node {
                span: span.clone(),
                ..is_null(if is_literal_null(&left) { right } else { left })
            });
        }
        let unboxes =
            (left.primitive || right.primitive) && left.ty.has_primitive() && right.ty.has_primitive();
        let [left, right] =
            [left, right].map(|operand| if unboxes { unboxed(operand, span) } else { operand });
        let converts = |from: &Node, to: &Node| distance(from, Declared::boxed(to.ty)).is_some();
        Ok(match (left.ty, right.ty) {
            (one, other) if one.is_number() && other.is_number() => self.arithmetic("==", left, right, span),
            (one, other) if one.is_date() && other.is_date() => self.on_times("==", left, right, span),
            (Ty::String, Ty::String) | (Ty::Boolean, Ty::Boolean) => {
                self.operator("==", vec![left, right], span)
            }
            // Only the objects of a routine's classes are compared as Java does it.
            (Ty::Own(..), _) | (_, Ty::Own(..)) => self.operator("identical", vec![left, right], span),
            _ if converts(&left, &right) || converts(&right, &left) => {
                self.operator("same", vec![left, right], span)
            }
            (one, other) => return Err(mismatch("==", one, other, span)),
        })
    }

    fn or_else(&mut self, left: Node, right: Node, span: &Span) -> Result<Node> {
        let (mut steps, primitive, left_span) = (Vec::new(), right.primitive, left.span.clone());
        let left = self.store(left, &mut steps);
        let choice =
            self.choice(vec![is_null(left.read(&left_span))], vec![right, left.read(&left_span)], span);
        let primitive = primitive && choice.ty.has_primitive();
        Ok(choice.primitive(primitive).after(steps))
    }

    /// `?:`. As in Java, where one value is a primitive and none is `null`, the others are unboxed.
    pub(super) fn conditional(&mut self, conditions: Vec<Node>, values: Vec<Node>, span: &Span) -> Node {
        let unboxes =
            values.iter().any(|value| value.primitive) && values.iter().all(|value| value.ty.has_primitive());
        let values = values.into_iter().map(|value| if unboxes { unboxed(value, span) } else { value });
        let mut values: Vec<Node> = values.collect();
        // An `int` constant takes the narrower type of the other value, if it fits.
        for last in (1..values.len()).rev() {
            let is_narrow = |value: &Node| matches!(value.ty, Ty::Byte | Ty::Short | Ty::Char);
            let (constant, other) =
                if is_narrow(&values[last]) { (last - 1, last) } else { (last, last - 1) };
            let narrowed = values[constant]
                .value()
                .filter(|_| values[constant].ty == Ty::Int && is_narrow(&values[other]));
            match narrowed.and_then(|value| exactly(value, values[other].ty).ok()) {
                Some(narrowed) => values[constant] = Node::constant(narrowed, &values[constant].span),
                None if values[last].ty == values[last - 1].ty => {}
                None => break,
            }
        }
        let choice = self.choice(conditions, values, span);
        let primitive = unboxes && choice.ty.has_primitive();
        choice.primitive(primitive)
    }

    /// There is one more of `values` than of `conditions`.
    pub(super) fn choice(&mut self, conditions: Vec<Node>, values: Vec<Node>, span: &Span) -> Node {
        let known: Vec<&Node> =
            values.iter().filter(|value| !matches!(value.ty, Ty::Null | Ty::Unknown)).collect();
        let all = |test: &dyn Fn(Ty) -> bool| known.iter().all(|value| test(value.ty));
        let ty = match known.first().map(|first| first.ty) {
            None if values.iter().all(|value| value.ty == Ty::Null) => Ty::Null,
            None => Ty::Unknown,
            Some(first) if all(&|ty| ty == first) => first,
            _ if all(&|ty| matches!(ty, Ty::Byte | Ty::Short)) => Ty::Short,
            _ if all(&Ty::is_number) => numbers::common(&known),
            _ if all(&Ty::is_date) => Ty::Date,
            Some(first) if all(&|ty| matches!(ty, Ty::Class(..)) && ty.class() == first.class()) => first,
            _ if let Some(widest) = known.iter().find(|one| all(&|ty| is_subtype(ty, one.ty))) => widest.ty,
            _ => Ty::Object,
        };
        let (mut conditions, mut children) = (conditions.into_iter(), Vec::new());
        for value in values {
            children.extend(conditions.next());
            children.push(if ty == Ty::Void { value } else { self.converted(value, ty) });
        }
        Node::new(Op::Choice, children, ty, span)
    }
}

fn mismatch(symbol: &str, left: Ty, right: Ty, span: &Span) -> rowmill_sdk::Error {
    let error = span.error(format!("`{symbol}` doesn't apply to the types {left} and {right}"));
    match (left, right) {
        (Ty::String, Ty::String) => error.help("to order texts, write `a.compareTo(b) < 0`"),
        (Ty::String, Ty::Char) | (Ty::Char, Ty::String) => {
            error.help("write text in \"double\" quotes, and a char in 'single' ones")
        }
        (Ty::String, other) | (other, Ty::String) if other.is_number() => {
            error.help("give the column a number type, or read the text with `Integer.parseInt(…)`")
        }
        (Ty::String, other) | (other, Ty::String) if other.is_date() => {
            error.help("read the text with `TalendDate.parseDate(pattern, …)`")
        }
        (Ty::Object, Ty::Object) => error.help("cast one of them, as in `(Integer) x`"),
        _ => error,
    }
}
