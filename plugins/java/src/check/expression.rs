//! Expressions, each kind of which is handed to its part of the checker.

use rowmill_sdk::{Expression, Result};

use super::{Checker, Declared, convert::operator, is_null, unknown};
use crate::{
    limits::with_stack,
    syntax::{Expr, ExprKind, Parser, Span, Statement, TypeName},
    tree::{Node, Op},
    types::Ty,
    value::Val,
};

/// A chain of operators is cut into steps once its tree is this deep.
const CHAIN_DEPTH: usize = 24;

impl Checker<'_> {
    /// Parses and checks a setting that holds an expression.
    pub fn setting(&mut self, expression: &Expression) -> Node {
        let span = Span::of_setting(expression);
        let parsed = Parser::new(&span).and_then(|mut parser| parser.whole_expression());
        let checked = parsed.map(|parsed| self.expression(&parsed));
        self.or_mistake(checked, &span)
    }

    pub(super) fn expression(&mut self, expression: &Expr) -> Node {
        let checked = with_stack(4, || self.any_expression(expression));
        self.or_mistake(checked, &expression.span)
    }

    pub(super) fn values(&mut self, expressions: &[Expr]) -> Vec<Node> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    pub(super) fn value(&mut self, expression: &Expr) -> Node {
        let node = self.expression(expression);
        self.with_value(node)
    }

    pub(super) fn value_as(&mut self, expression: &Expr, declared: Declared) -> Node {
        let value = self.value(expression);
        self.assigned(value, declared)
    }

    pub(super) fn test(&mut self, condition: &Expr) -> Node {
        self.value_as(condition, Declared::boxed(Ty::Boolean))
    }

    fn any_expression(&mut self, expression: &Expr) -> Result<Node> {
        let span = &expression.span;
        match &expression.kind {
            ExprKind::Literal(value) => Ok(Node::constant(value.clone(), span)),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Field { target, name, safe } => self.field(target, name, *safe, span),
            ExprKind::Call { target, name, arguments, safe } => {
                self.call(target.as_deref(), name, arguments, *safe, span)
            }
            ExprKind::New(class, arguments) => self.construct(class, arguments, span),
            ExprKind::NewArray(kind, sizes) => Ok(self.new_array(kind, sizes, span)),
            ExprKind::ArrayOf(kind, items) => Ok(self.array_of(kind, items, span)),
            ExprKind::Index(array, index) => {
                let (array, index) = self.array_and_index(array, index)?;
                Ok(self.element(array, index, span))
            }
            ExprKind::Cast(kind, value) => {
                let (declared, value) = (self.declared(kind), self.value(value));
                self.cast(value, declared, span)
            }
            ExprKind::InstanceOf(value, kind) => {
                let class = Node::constant(self.declared(kind).ty.class().into(), span);
                let value = self.value(value);
                Ok(self.operator("instanceof", vec![value, class], span))
            }
            ExprKind::Unary(symbol, operand) => {
                let operand = self.value(operand);
                self.unary(symbol, operand, span)
            }
            ExprKind::Chain(first, rest) => Ok(self.chain(first, rest)),
            ExprKind::Conditional(arms, otherwise) => {
                let (conditions, mut values): (_, Vec<_>) =
                    arms.iter().map(|(condition, value)| (self.test(condition), self.value(value))).unzip();
                values.push(self.value(otherwise));
                Ok(self.conditional(conditions, values, span))
            }
            ExprKind::Filled(object, code) => Ok(self.filled(object, code)),
            ExprKind::Lambda(..) | ExprKind::Reference(..) => Err(span
                .unsupported("a lambda in this place")
                .help("pass it straight to a method such as `forEach`, `sort` or `map`")),
            ExprKind::Assign { target, operator, value, gives_old } => {
                self.assign(target, *operator, value, *gives_old, span)
            }
        }
    }

    /// A new object, once `code` has run with it as `this`.
    fn filled(&mut self, object: &Expr, code: &Statement) -> Node {
        let (span, made, mut steps) = (&object.span, self.value(object), Vec::new());
        let (this, flow) = (self.store(made, &mut steps), self.flow.enter());
        self.locals.push((span.spelled("this"), this.clone()));
        steps.push(self.method_body(std::slice::from_ref(code), None, span));
        self.locals.pop();
        self.flow.leave(flow);
        this.read(span).after(steps)
    }

    fn chain(&mut self, first: &Expr, rest: &[(&str, Expr)]) -> Node {
        let (mut value, mut steps) = (self.expression(first), Vec::new());
        for (number, (symbol, operand)) in rest.iter().enumerate() {
            let is_flat = matches!(value.op, Op::Concat | Op::Logic(_));
            if number > 0 && value.depth > CHAIN_DEPTH && !is_flat {
                let span = value.span.clone();
                value = self.store(value, &mut steps).read(&span);
            }
            let (span, operand) = (first.span.to(&operand.span), self.expression(operand));
            let applied = self.binary(symbol, value, operand, &span);
            value = self.or_mistake(applied, &span);
        }
        value.after(steps)
    }

    /// `use_it` of `target`, or with `safe`, null if `target` is.
    pub(super) fn through(
        &mut self,
        target: Node,
        safe: bool,
        span: &Span,
        use_it: impl FnOnce(&mut Self, Node) -> Result<Node>,
    ) -> Result<Node> {
        if !safe {
            return use_it(self, target);
        }
        let (mut steps, target_span) = (Vec::new(), target.span.clone());
        let target = self.store(target, &mut steps);
        let values = vec![Node::constant(Val::NULL, span), use_it(self, target.read(&target_span))?];
        Ok(self.choice(vec![is_null(target.read(&target_span))], values, span).after(steps))
    }

    pub(super) fn array_and_index(&mut self, array: &Expr, index: &Expr) -> Result<(Node, Node)> {
        let (array, index) = (self.value(array), self.value_as(index, Declared::boxed(Ty::Int)));
        match array.ty {
            Ty::Array(_) | Ty::Bytes | Ty::Unknown => Ok((array, index)),
            ty => Err(array
                .span
                .error(format!("`{}` has the type {ty}, which is no array", array.span.excerpt()))),
        }
    }

    pub(super) fn element(&mut self, array: Node, index: Node, span: &Span) -> Node {
        let element = array.ty.argument(0);
        if let (Op::Call(function), [_, _]) = (&array.op, &array.children[..])
            && function.names == ["String.split"]
        {
            let operands = array.children.into_iter().chain([index]).collect();
            return self.apply(operator("split[]"), operands, element, span);
        }
        let value = self.operator("[]", vec![array, index], span);
        self.converted(value, element)
    }

    fn element_of(&mut self, kind: &TypeName, levels: usize) -> Declared {
        self.declared(&TypeName { dimensions: kind.dimensions - levels, ..kind.clone() })
    }

    fn new_array(&mut self, kind: &TypeName, sizes: &[Expr], span: &Span) -> Node {
        let (ty, mut arguments) =
            (self.declared(kind).ty, vec![self.element_of(kind, sizes.len()).initial(span)]);
        arguments
            .extend(sizes.iter().map(|size| self.value_as(size, Declared { ty: Ty::Int, primitive: true })));
        self.make_array("new[]", arguments, ty, span)
    }

    fn array_of(&mut self, kind: &TypeName, items: &[Expr], span: &Span) -> Node {
        let (ty, element) = (self.declared(kind).ty, self.element_of(kind, 1));
        let items = items.iter().map(|item| self.value_as(item, element)).collect();
        self.make_array(if element.primitive { "primitive{}" } else { "{}" }, items, ty, span)
    }

    pub(super) fn make_array(&mut self, maker: &str, arguments: Vec<Node>, ty: Ty, span: &Span) -> Node {
        match ty {
            Ty::Array(_) | Ty::Bytes => self.apply(operator(maker), arguments, ty, span),
            _ => unknown(span),
        }
    }
}
