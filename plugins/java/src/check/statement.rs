//! Statements, which become blocks, choices, loops and jumps.

use rowmill_sdk::Result;

use super::{Checker, Declared, Variable, convert::operator, unboxed};
use crate::{
    limits::with_stack,
    native::Tier,
    syntax::{Case, Catch, Declaration, Expr, ExprKind, Span, Statement, StatementKind},
    tree::{Handler, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// Where the code at hand may jump to.
#[derive(Default)]
pub(super) struct Flow {
    labels: u32,
    enclosing: Vec<Enclosing>,
    /// The name that was written before the statement at hand.
    name: Option<Span>,
    /// The label that `return` jumps to, and where it puts its value.
    pub exit: Option<(u32, Option<Variable>)>,
    /// Whether `return` may have a value or not, as in a lambda.
    pub may_return_nothing: bool,
    /// The type of each value that has been returned.
    pub returned: Vec<Ty>,
    /// What [`StatementKind::SendRow`] sends.
    pub row: Vec<Variable>,
    /// Whether a local that is declared now lasts for the whole run of the subjob.
    pub keeps: bool,
}

impl Flow {
    /// Starts afresh for code that no jump leaves, and gives what [`Flow::leave`] needs.
    pub fn enter(&mut self) -> Self {
        std::mem::replace(self, Self { labels: self.labels, ..Self::default() })
    }

    pub fn leave(&mut self, outer: Self) {
        *self = Self { labels: self.labels, ..outer };
    }
}

/// A statement that `break` can leave.
struct Enclosing {
    name: Option<Span>,
    /// Whether a `break` with no name leaves it.
    is_breakable: bool,
    end: u32,
    /// Where `continue` goes, in a loop.
    next: Option<u32>,
}

impl Checker<'_> {
    /// Code that `return` ends. With `is_row`, so do `continue` and `break`.
    pub(super) fn body(
        &mut self,
        result: Option<Variable>,
        is_row: bool,
        span: &Span,
        code: impl FnOnce(&mut Self) -> Vec<Node>,
    ) -> Node {
        let end = self.label();
        self.flow.exit = Some((end, result));
        self.flow.enclosing = Vec::from_iter(is_row.then_some(Enclosing {
            name: None,
            is_breakable: false,
            end,
            next: Some(end),
        }));
        labeled(end, Node::block(code(self), span))
    }

    pub(super) fn statements(&mut self, statements: &[Statement]) -> Vec<Node> {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &Statement) -> Node {
        let checked = with_stack(4, || match &statement.kind {
            StatementKind::Declare(declarations) => {
                let each = declarations.iter().map(|declaration| self.declaration(declaration));
                Ok(Node::block(each.collect(), &statement.span))
            }
            _ => self.scoped(|checker| checker.any_statement(statement)),
        });
        self.or_mistake(checked, &statement.span)
    }

    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let checked = check(self);
        self.locals.truncate(outer);
        checked
    }

    fn any_statement(&mut self, statement: &Statement) -> Result<Node> {
        let (span, name) = (&statement.span, self.flow.name.take());
        let always = || Node::constant(Val::boolean(true), span);
        Ok(match &statement.kind {
            StatementKind::Expression(expression) => self.action(expression)?,
            StatementKind::Declare(_) => self.statement(statement),
            StatementKind::Block(statements) => Node::block(self.statements(statements), span),
            StatementKind::If(arms, otherwise) => {
                let mut children: Vec<Node> = arms
                    .iter()
                    .flat_map(|(condition, then)| {
                        [self.test(condition), self.scoped(|own| own.statement(then))]
                    })
                    .collect();
                children.push(Node::block(otherwise.iter().map(|last| self.statement(last)).collect(), span));
                Node::statement(Op::Choice, children, span)
            }
            StatementKind::For { start, condition, steps, body } => {
                let mut all = self.statements(start);
                let condition = condition.as_ref().map_or_else(always, |condition| self.test(condition));
                let steps = self.statements(steps);
                all.push(self.repeat(name, condition, Vec::new(), body, |_, _| steps));
                Node::block(all, span)
            }
            StatementKind::DoWhile(body, condition) => {
                self.repeat(name, always(), Vec::new(), body, |checker, end| {
                    let children =
                        vec![checker.test(condition), Node::block(Vec::new(), span), jump(end, span)];
                    vec![Node::statement(Op::Choice, children, span)]
                })
            }
            StatementKind::ForEach(item, items, body) => self.for_each(name, item, items, body)?,
            StatementKind::Switch(value, cases) => self.switch(value, cases, span)?,
            StatementKind::Try { body, catches, finally } => {
                self.attempt(body, catches, finally.as_deref(), span)
            }
            StatementKind::Synchronized(body) => {
                let body = self.statement(body);
                self.synchronized(body)
            }
            StatementKind::Throw(thrown) => Node::statement(
                Op::Throw,
                vec![self.value_as(thrown, Declared::boxed(Ty::Class("Throwable", &[])))],
                span,
            ),
            StatementKind::Return(value) => self.leave(value.as_ref(), span)?,
            StatementKind::Break(name) => self.jump_to(name.as_ref(), span, |own| {
                (own.is_breakable || name.is_some()).then_some(own.end)
            })?,
            StatementKind::Continue(name) => self.jump_to(name.as_ref(), span, |own| own.next)?,
            StatementKind::Labeled(name, inner) => {
                self.flow.name = Some(name.clone());
                let end = self.label();
                let enclosing = Enclosing { name: Some(name.clone()), is_breakable: false, end, next: None };
                labeled(end, self.within(enclosing, |checker| checker.statement(inner)))
            }
            StatementKind::SendRow => Node::statement(
                Op::SendRow,
                self.flow.row.iter().map(|column| column.read(span)).collect(),
                span,
            ),
        })
    }

    /// An expression that stands as a statement.
    fn action(&mut self, expression: &Expr) -> Result<Node> {
        let span = &expression.span;
        match &expression.kind {
            ExprKind::Assign { target, operator, value, .. } => {
                self.assign(target, *operator, value, false, span)
            }
            ExprKind::Call { .. } | ExprKind::New(..) => Ok(self.expression(expression)),
            _ => Err(span
                .error(format!("`{}` is no statement", span.excerpt()))
                .help("assign it to something")),
        }
    }

    fn declaration(&mut self, Declaration { kind, name, value }: &Declaration) -> Node {
        let (declared, value) = match value {
            Some(value) if kind.name.text() == "var" => {
                let value = self.value(value);
                let ty = if value.ty.is_decimal() { Ty::BigDecimal } else { value.ty };
                (Declared { ty, primitive: value.primitive }, self.converted(value, ty))
            }
            _ => {
                let declared = self.declared(kind);
                (
                    declared,
                    value
                        .as_ref()
                        .map_or_else(|| declared.initial(name), |value| self.value_as(value, declared)),
                )
            }
        };
        Node::set(self.declare(name, declared).place, value)
    }

    pub(super) fn declare(&mut self, name: &Span, declared: Declared) -> Variable {
        if self.local(name.text()).is_some() {
            self.mistakes.push(name.error(format!("`{}` is declared already", name.text())));
        }
        let place = if self.flow.keeps {
            Place::Kept(self.locals.len())
        } else {
            Place::Slot(self.new_slot(declared.ty))
        };
        let variable = Variable { place, declared };
        self.locals.push((name.clone(), variable.clone()));
        variable
    }

    fn label(&mut self) -> u32 {
        self.flow.labels += 1;
        self.flow.labels
    }

    fn within<T>(&mut self, enclosing: Enclosing, check: impl FnOnce(&mut Self) -> T) -> T {
        self.flow.enclosing.push(enclosing);
        let checked = check(self);
        self.flow.enclosing.pop();
        checked
    }

    /// A loop that runs `first`, `body` and `last` in each round. `last` gets the label of its end.
    fn repeat(
        &mut self,
        name: Option<Span>,
        condition: Node,
        mut first: Vec<Node>,
        body: &Statement,
        last: impl FnOnce(&mut Self, u32) -> Vec<Node>,
    ) -> Node {
        let (end, next) = (self.label(), self.label());
        let enclosing = Enclosing { name, is_breakable: true, end, next: Some(next) };
        first.push(labeled(next, self.within(enclosing, |checker| checker.statement(body))));
        first.extend(last(self, end));
        let children = vec![condition, Node::block(first, &body.span)];
        labeled(end, Node::statement(Op::Loop(Tier::default()), children, &body.span))
    }

    fn for_each(
        &mut self,
        name: Option<Span>,
        item: &Declaration,
        items: &Expr,
        body: &Statement,
    ) -> Result<Node> {
        let (span, items, mut steps) = (&items.span, self.value(items), Vec::new());
        if items.ty.is_a("java.lang.Iterable") {
            let iterator =
                self.call_jvm(items.ty, Some(items), &span.spelled("iterator"), Vec::new(), span)?;
            let iterator = self.store(iterator, &mut steps);
            let mut ask = |method| {
                self.call_jvm(
                    iterator.declared.ty,
                    Some(iterator.read(span)),
                    &span.spelled(method),
                    Vec::new(),
                    span,
                )
            };
            let (condition, value) = (ask("hasNext")?, ask("next")?);
            let first = vec![self.next_item(item, value)];
            steps.push(self.repeat(name, condition, first, body, |_, _| Vec::new()));
            return Ok(Node::block(steps, span));
        }
        let items = match items.ty {
            Ty::Array(_) | Ty::Bytes | Ty::Unknown => items,
            ty if ty.is_a("Collection") => {
                let copy = self.operator("items", vec![items], span);
                copy.typed(Ty::array_of(ty.argument(0)))
            }
            ty => {
                return Err(span.error(format!("`{}` has the type {ty}, which has no items", span.excerpt())));
            }
        };
        let number = |number| Node::constant(Val::int(number), span);
        let (items, index) = (self.store(items, &mut steps), self.store(number(0), &mut steps));
        let length = self.operator("length", vec![items.read(span)], span);
        let condition = self.operator("<", vec![index.read(span), length], span);
        let value = self.element(items.read(span), index.read(span), span);
        let first = vec![self.next_item(item, value)];
        let advance =
            Node::set(index.place.clone(), self.operator("+", vec![index.read(span), number(1)], span));
        steps.push(self.repeat(name, condition, first, body, |_, _| vec![advance]));
        Ok(Node::block(steps, span))
    }

    /// Declares the variable of a for-each loop, and gives the step that fills it.
    fn next_item(&mut self, item: &Declaration, value: Node) -> Node {
        let declared = if item.kind.name.text() == "var" {
            Declared::boxed(value.ty)
        } else {
            self.declared(&item.kind)
        };
        let value = self.assigned(value, declared);
        Node::set(self.declare(&item.name, declared).place, value)
    }

    /// It finds the number of the case to enter at. Each case from there on runs, until one breaks.
    fn switch(&mut self, value: &Expr, cases: &[Case], span: &Span) -> Result<Node> {
        let (mut steps, number) = (Vec::new(), |case: usize| Node::constant(Val::int(case as i32), span));
        let subject = unboxed(self.value(value), &value.span);
        let subject = self.store(subject, &mut steps);
        let (mut conditions, mut entries) = (Vec::new(), Vec::new());
        for (case, label) in
            cases.iter().enumerate().flat_map(|(at, case)| case.labels.iter().map(move |label| (at, label)))
        {
            let wanted = match &label.kind {
                ExprKind::Name(name)
                    if let Some(constant) = self.enum_constant(subject.declared.ty, name) =>
                {
                    constant
                }
                _ => self.value(label),
            };
            conditions.push(self.binary("==", subject.read(&value.span), wanted, &label.span)?);
            entries.push(number(case));
        }
        entries.push(number(cases.iter().position(|case| case.labels.is_empty()).unwrap_or(cases.len())));
        let entry = self.choice(conditions, entries, span);
        let (entry, end) = (self.store(entry, &mut steps), self.label());
        self.within(Enclosing { name: None, is_breakable: true, end, next: None }, |checker| {
            for (at, case) in cases.iter().enumerate().filter(|(_, case)| !case.body.is_empty()) {
                let is_reached = checker.operator("<=", vec![entry.read(span), number(at)], span);
                steps.push(Node::when(is_reached, Node::block(checker.statements(&case.body), span)));
            }
        });
        Ok(labeled(end, Node::block(steps, span)))
    }

    fn attempt(
        &mut self,
        body: &Statement,
        catches: &[Catch],
        finally: Option<&Statement>,
        span: &Span,
    ) -> Node {
        let (mut children, mut handlers) = (vec![self.statement(body)], Vec::new());
        for catch in catches {
            let mut classes = Vec::new();
            for class in &catch.classes {
                match self.declared(class).ty {
                    ty if ty.is_a("Throwable") || ty == Ty::Unknown => classes.push(ty),
                    ty => self.mistakes.push(class.name.error(format!("the type {ty} is no exception"))),
                }
            }
            self.scoped(|checker| {
                let class = if let [only] = classes[..] { only } else { Ty::Class("Throwable", &[]) };
                checker.declare(&catch.name, Declared::boxed(class));
                let classes = classes.into_iter().map(Ty::class).collect();
                handlers.push(Handler { classes, slot: checker.slots.len() - 1 });
                children.push(checker.statement(&catch.body));
            });
        }
        children.push(Node::block(finally.map(|last| self.statement(last)).into_iter().collect(), span));
        Node::statement(Op::Try(handlers), children, span)
    }

    /// `code`, which waits until no other thread is in such code.
    pub(super) fn synchronized(&mut self, code: Node) -> Node {
        let span = code.span.clone();
        let [enter, leave] = ["enterMonitor", "leaveMonitor"]
            .map(|name| self.apply(operator(name), Vec::new(), Ty::Void, &span));
        let children = vec![Node::block(vec![enter, code], &span), Node::block(vec![leave], &span)];
        Node::statement(Op::Try(Vec::new()), children, &span)
    }

    fn give(&mut self, value: &Expr, result: &Variable) -> Node {
        let value = self.value(value);
        self.flow.returned.push(value.ty);
        Node::set(result.place.clone(), self.assigned(value, result.declared))
    }

    /// The statements of a method or a lambda, whose `return` puts its value in `result`.
    pub(super) fn method_body(
        &mut self,
        statements: &[Statement],
        result: Option<&Variable>,
        span: &Span,
    ) -> Node {
        self.scoped(|checker| {
            checker.body(result.cloned(), false, span, |checker| match (result, statements.split_last()) {
                // The usual last statement needs no jump.
                (
                    Some(result),
                    Some((Statement { kind: StatementKind::Return(Some(value)), .. }, others)),
                ) => {
                    let mut steps = checker.statements(others);
                    steps.push(checker.give(value, result));
                    steps
                }
                _ => checker.statements(statements),
            })
        })
    }

    fn leave(&mut self, value: Option<&Expr>, span: &Span) -> Result<Node> {
        match (self.flow.exit.clone(), value) {
            (Some((end, result)), None) if result.is_none() || self.flow.may_return_nothing => {
                Ok(jump(end, span))
            }
            (Some((end, Some(result))), Some(value)) => {
                Ok(Node::block(vec![self.give(value, &result), jump(end, span)], span))
            }
            (_, None) => Err(span.error("this `return` needs a value")),
            (_, Some(_)) => Err(span.error("this `return` can't give a value")),
        }
    }

    fn jump_to(
        &self,
        name: Option<&Span>,
        span: &Span,
        label: impl Fn(&Enclosing) -> Option<u32>,
    ) -> Result<Node> {
        let is_named =
            |own: &&Enclosing| name.is_none_or(|name| own.name.as_ref().map(Span::text) == Some(name.text()));
        let found = self.flow.enclosing.iter().rev().filter(is_named).find_map(label);
        found
            .map(|label| jump(label, span))
            .ok_or_else(|| span.error(format!("`{}` is in no such loop", span.excerpt())))
    }
}

fn jump(label: u32, span: &Span) -> Node {
    Node::statement(Op::Jump(label), Vec::new(), span)
}

/// `code`, inside a label if anything jumps to it.
fn labeled(label: u32, code: Node) -> Node {
    if !code.descendants().any(|node| matches!(node.op, Op::Jump(own) if own == label)) {
        return code;
    }
    let span = code.span.clone();
    Node::statement(Op::Labeled(label), vec![code], &span)
}
