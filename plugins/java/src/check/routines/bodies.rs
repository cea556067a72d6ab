//! Checking the code in a class: its methods, its constructors and the first values of its fields.

use std::sync::Arc;

use rowmill_sdk::{Error, Result};

use super::{Class, Routine};
use crate::{
    check::{Checker, Declared, Variable, names::Found},
    compiler::Compiler,
    syntax::{Expr, ExprKind, MemberKind, Parser, Span, Statement, StatementKind},
    tree::{Body, Method, Node, Place},
    types::Ty,
    value::Val,
};

/// The statements of the block that `code` starts with.
fn statements(code: Option<&Parser>) -> Result<Vec<Statement>> {
    let block = code.map(|code| code.clone().block()).transpose()?;
    Ok(if let Some(Statement { kind: StatementKind::Block(statements), .. }) = block {
        statements
    } else {
        Vec::new()
    })
}

impl Class {
    fn checker<'c>(&'c self, compiler: &'c Compiler) -> Checker<'c> {
        let checker = Checker::new(compiler, None);
        Checker { class: Some(self), wraps: checker.wraps || self.syntax.mixes_bits, ..checker }
    }

    pub(super) fn find_constants(&self, compiler: &Compiler) {
        for (member, (_, known)) in self.syntax.members.iter().zip(&self.members) {
            if let MemberKind::Field { kind, value: Some(value), is_final: true } = &member.kind
                && member.is_static
                && let Ok(value) = value.clone().initial_value(kind)
            {
                let mut checker = self.checker(compiler);
                let declared = checker.declared(kind);
                let value = checker.value_as(&value, declared);
                if let Some(value) = value.value().filter(|_| checker.mistakes.is_empty()) {
                    known.get_or_init(|| value.clone());
                }
            }
        }
    }

    /// The body of `method`, if that is one of its own.
    pub(super) fn check(&self, method: &Arc<Method>, compiler: &Compiler) -> Option<Result<Body>> {
        let mut checker = self.checker(compiler);
        let (code, outputs) = match self.routines().find(|own| Arc::ptr_eq(own.method, method)) {
            Some(routine) => {
                let result = usize::from(!routine.is_static()) + routine.syntax.parameters.len();
                (checker.whole_routine(routine), vec![result])
            }
            None if Arc::ptr_eq(&self.initialiser, method) => (checker.initialise(self, None), Vec::new()),
            None => return None,
        };
        Some(code.and_then(|node| {
            Error::all(checker.mistakes).map(|()| Body { node, slots: checker.slots, outputs })
        }))
    }
}

impl<'c> Checker<'c> {
    fn whole_routine(&mut self, routine: Routine<'c>) -> Result<Node> {
        self.wraps |= routine.member.name.text() == "hashCode";
        if !routine.is_static() {
            self.declare(
                &routine.member.name.spelled("this"),
                Declared { ty: routine.class.ty, primitive: true },
            );
        }
        for parameter in &routine.syntax.parameters {
            let declared = self.declared(&parameter.kind);
            self.declare(&parameter.name, declared);
        }
        Ok(self.routine_body(routine)?.0)
    }

    /// The code of a method whose parameters have been declared, and where it leaves its result.
    pub(in crate::check) fn routine_body(&mut self, routine: Routine<'c>) -> Result<(Node, Variable)> {
        let (name, statements) = (&routine.member.name, statements(routine.syntax.body.as_ref())?);
        let declared =
            routine.syntax.result.as_ref().map_or(Declared::boxed(Ty::Void), |result| self.declared(result));
        let result = Variable { place: Place::Slot(self.new_slot(declared.ty)), declared };
        let code = match (&routine.syntax.result, &routine.syntax.body) {
            (None, _) => self.constructor(routine.class, &statements, name)?,
            (_, None) => return Err(name.error(format!("`{}` has no body in any routine", name.text()))),
            _ => self.method_body(&statements, Some(&result).filter(|_| declared.ty != Ty::Void), name),
        };
        Ok((if routine.member.is_synchronized { self.synchronized(code) } else { code }, result))
    }

    /// It calls another of its class's constructors, or its parent's and then sets its fields.
    fn constructor(&mut self, class: &'c Class, statements: &[Statement], span: &Span) -> Result<Node> {
        let (first, arguments, rest) = match statements {
            [Statement { kind: StatementKind::Expression(first), .. }, rest @ ..]
                if let ExprKind::Call { target: None, name, arguments, .. } = &first.kind
                    && matches!(name.text(), "this" | "super") =>
            {
                (name, &arguments[..], rest)
            }
            _ => (span, &[][..], statements),
        };
        let Some(this) = self.local("this").cloned() else {
            return Err(span.error("a constructor can't be static"));
        };
        let mut steps = match first.text() {
            "this" => vec![self.call_constructor(class, this.read(first), first, arguments, first)?],
            _ => {
                let parent = self.construct_parent(class, this.read(first), first, arguments)?;
                // The first values of fields can't see the parameters.
                let parameters = self.locals.split_off(1);
                let fields = self.initialise(class, Some(&this));
                self.locals.extend(parameters);
                vec![parent, fields?]
            }
        };
        steps.push(self.method_body(rest, None, span));
        Ok(Node::block(steps, span))
    }

    fn construct_parent(
        &mut self,
        class: &'c Class,
        this: Node,
        span: &Span,
        arguments: &[Expr],
    ) -> Result<Node> {
        let Some(name) = class.syntax.superclass.as_ref().filter(|name| name.text() != "Object") else {
            return Ok(Node::block(Vec::new(), span));
        };
        match (self.routine(name.text()), crate::exception::find_class(name.text())) {
            (Some(parent), _) if !parent.ty.is_a(class.name()) => {
                self.call_constructor(parent, this, span, arguments, span)
            }
            (None, Some(exception)) => {
                let parent = self.construct_listed(Ty::Class(exception, &[]), name, arguments, span)?;
                Ok(self.apply(crate::check::convert::operator("adopt"), vec![this, parent], Ty::Void, span))
            }
            _ => Err(name.unsupported(&format!("extending `{}`", name.text()))),
        }
    }

    /// Gives the fields of `this` their first values, or with none the static ones.
    fn initialise(&mut self, class: &'c Class, this: Option<&Variable>) -> Result<Node> {
        let (mut steps, mut ordinals) = (Vec::new(), 0..);
        let members = class.syntax.members.iter().zip(&class.members);
        for (member, (_, constant)) in members.filter(|(member, _)| member.is_static == this.is_none()) {
            let name = &member.name;
            let value = match &member.kind {
                MemberKind::Initializer(code) => {
                    steps.push(self.method_body(&statements(Some(code))?, None, name));
                    continue;
                }
                MemberKind::Constant(code) => {
                    let own = [name.text().into(), Val::int(ordinals.next().unwrap_or_default())];
                    self.construct_constant(class, own, name, &code.clone().constant_arguments()?)?
                }
                // A field of a class that Rowmill lacks is a mistake only where it is used.
                MemberKind::Field { kind, value, .. }
                    if let (Ok(declared), None) = (self.type_in(Some(class), kind), constant.get()) =>
                {
                    match value {
                        Some(value) => self.value_as(&value.clone().initial_value(kind)?, declared),
                        None if member.is_static => declared.initial(name),
                        None => continue,
                    }
                }
                _ => continue,
            };
            steps.push(match self.own_field(class, this.map(|this| this.read(name)), name, name)? {
                Found::Field(object, field) => field.write(object, value, name),
                _ => Node::set(class.place(name), value),
            });
        }
        Ok(Node::block(steps, &class.syntax.name))
    }
}
