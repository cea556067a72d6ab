//! A job's own classes. A method is checked once some program turns out to need it.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use rowmill_sdk::{Context, Error, Result};

use super::{Checker, Declared, Variable, calls::Signature, names::Found, type_names::resolve};
use crate::{
    compiler::Compiler,
    run::{Key, Space, visit_all},
    syntax::{self, Member, Parser, Span, StatementKind},
    tree::{Body, Method, Node, Op, Place},
    types::Ty,
    value::Val,
};

#[derive(Default)]
pub struct Routines {
    classes: Vec<Class>,
}

pub(super) struct Class {
    syntax: syntax::Class,
    /// One for each member: the method, or the value of a field that is a constant.
    members: Vec<(Routine, OnceLock<Val>)>,
    initialiser: Arc<Method>,
}

pub(super) struct Routine {
    pub method: Arc<Method>,
    result: Option<Declared>,
}

impl Routine {
    pub fn result(&self) -> Declared {
        self.result.unwrap_or(Declared::boxed(Ty::Unknown))
    }
}

fn declared(name: &syntax::TypeName) -> Result<Declared> {
    resolve(name, &|_| None)
}

impl Routines {
    pub fn read(files: Vec<PathBuf>) -> Result<Self> {
        let (mut classes, mut mistakes, mut count) = (Vec::<Class>::new(), Vec::new(), 0);
        let mut new_method = || {
            count += 1;
            Arc::new(Method { number: count, body: OnceLock::new() })
        };
        for file in files {
            let text = std::fs::read_to_string(&file)
                .context(|| format!("can't read the routine {}", file.display()));
            let parsed = text.and_then(|text| Parser::new(&Span::of_file(file, text))?.classes());
            for syntax in parsed.map_err(|error| mistakes.push(error)).unwrap_or_default() {
                if classes.iter().any(|class| class.name() == syntax.name.text()) {
                    mistakes
                        .push(syntax.name.error(format!("two routines are named `{}`", syntax.name.text())));
                }
                let routine = |member: &Member| {
                    let result =
                        if let Member::Method { result, .. } = member { declared(result).ok() } else { None };
                    (Routine { method: new_method(), result }, OnceLock::new())
                };
                let members = syntax.members.iter().map(routine).collect();
                classes.push(Class { syntax, members, initialiser: new_method() });
            }
        }
        Error::all(mistakes).map(|()| Self { classes })
    }

    /// Computes each final field whose value is a constant, so that it can serve as one.
    pub fn find_constants(&self, compiler: &Compiler) {
        for class in &self.classes {
            for (member, (_, known)) in class.syntax.members.iter().zip(&class.members) {
                if let Member::Field { kind, value: Some(value), constant: true, .. } = member
                    && let Ok((value, declared)) =
                        value.clone().initial_value(kind).and_then(|value| Ok((value, declared(kind)?)))
                {
                    let mut checker = class.checker(compiler);
                    let value = checker.value_as(&value, declared);
                    if let Some(value) = value.value().filter(|_| checker.mistakes.is_empty()) {
                        known.get_or_init(|| value.clone());
                    }
                }
            }
        }
    }

    pub(super) fn class(&self, name: &str) -> Option<&Class> {
        self.classes.iter().find(|class| class.name() == name)
    }

    pub(super) fn class_names(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(Class::name)
    }

    /// Checks a method's body, unless that has been done.
    pub(super) fn check(&self, method: &Arc<Method>, compiler: &Compiler) -> Result<()> {
        let check = || {
            let check_in = |class: &Class| match class
                .members
                .iter()
                .position(|(own, _)| Arc::ptr_eq(&own.method, method))
            {
                Some(member) => Some(class.check_method(&class.syntax.members[member], compiler)),
                None => Arc::ptr_eq(&class.initialiser, method).then(|| class.check_initialiser(compiler)),
            };
            self.classes.iter().find_map(check_in).expect("each method is some class's")
        };
        method.body.get_or_init(check).as_ref().map(drop).map_err(Clone::clone)
    }

    /// The classes whose fields `code` may use, each after those that its own fields need.
    pub(super) fn needed_by(&self, code: &Node, compiler: &Compiler) -> Vec<&Class> {
        let mut needed = Vec::new();
        self.add_needed(code, compiler, &mut Vec::new(), &mut needed);
        needed
    }

    fn add_needed<'r>(
        &'r self,
        code: &Node,
        compiler: &Compiler,
        seen: &mut Vec<&'r str>,
        needed: &mut Vec<&'r Class>,
    ) {
        let mut used = Vec::new();
        let note = |node: &Node, _| {
            if let Op::Get(Place::Variable(Key(Space::Static, name)))
            | Op::Set(Place::Variable(Key(Space::Static, name))) = &node.op
            {
                used.extend(name.split_once('.').and_then(|(class, _)| self.class(class)));
            }
        };
        visit_all(code, |method| drop(self.check(method, compiler)), note);
        for class in used {
            if !seen.contains(&class.name()) {
                seen.push(class.name());
                self.add_needed(&class.initialiser(&code.span), compiler, seen, needed);
                needed.push(class);
            }
        }
    }
}

impl Class {
    pub fn name(&self) -> &str {
        self.syntax.name.text()
    }

    /// A call of the code that gives its fields their first values.
    pub fn initialiser(&self, span: &Span) -> Node {
        Node::statement(Op::Invoke(self.initialiser.clone()), Vec::new(), span)
    }

    pub fn to_initialise(&self) -> (String, Arc<Method>) {
        (self.name().into(), self.initialiser.clone())
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.syntax.members.iter().filter_map(|member| match member {
            Member::Field { name, .. } => Some(name.text()),
            _ => None,
        })
    }

    pub fn method_names(&self) -> impl Iterator<Item = &str> {
        self.syntax.members.iter().filter_map(|member| match member {
            Member::Method { name, .. } => Some(name.text()),
            _ => None,
        })
    }

    pub fn field(&self, wanted: &str, span: &Span) -> Option<Result<Found>> {
        self.syntax.members.iter().zip(&self.members).find_map(|(member, (_, constant))| match member {
            Member::Field { kind, name, .. } if name.text() == wanted => {
                Some(declared(kind).map(|declared| match constant.get() {
                    Some(value) => Found::Value(
                        Node::constant(value.clone(), span).typed(declared.ty).primitive(declared.primitive),
                    ),
                    None => Found::Variable(Variable { place: self.place(name), declared }),
                }))
            }
            _ => None,
        })
    }

    fn place(&self, field: &Span) -> Place {
        Place::Variable(Key(Space::Static, format!("{}.{}", self.name(), field.text()).into()))
    }

    /// One with a class that Rowmill lacks is passed over, unless there is no other.
    pub fn overloads(&self, wanted: &str) -> Result<Vec<(&Routine, Signature)>> {
        let (mut found, mut mistake) = (Vec::new(), None);
        for (member, (routine, _)) in self.syntax.members.iter().zip(&self.members) {
            let Member::Method { name, result, parameters, variadic, .. } = member else { continue };
            if name.text() != wanted {
                continue;
            }
            let types = declared(result)
                .and_then(|_| parameters.iter().map(|own| declared(&own.kind)).collect::<Result<Vec<_>>>());
            let Some(parameters) = types.map_err(|error| mistake = Some(error)).ok() else { continue };
            if let [others @ .., last] = &parameters[..]
                && *variadic
            {
                found.push((
                    routine,
                    Signature {
                        parameters: others.to_vec(),
                        rest: Some(Declared::boxed(last.ty.argument(0))),
                    },
                ));
            }
            found.push((routine, Signature { parameters, rest: None }));
        }
        mistake.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    fn checker<'c>(&'c self, compiler: &'c Compiler) -> Checker<'c> {
        Checker { class: Some(self), ..Checker::new(compiler, None) }
    }

    fn check_method(&self, member: &Member, compiler: &Compiler) -> Result<Body> {
        let Member::Method { result, parameters, body, .. } = member else {
            unreachable!("only methods are called")
        };
        let mut checker = self.checker(compiler);
        for parameter in parameters {
            let declared = checker.declared(&parameter.kind);
            checker.declare(&parameter.name, declared);
        }
        let declared = checker.declared(result);
        let result = Variable { place: Place::Slot(checker.new_slot(declared.ty)), declared };
        let node = checker.block(body, (declared.ty != Ty::Void).then_some(result))?;
        checker.into_body(node)
    }

    fn check_initialiser(&self, compiler: &Compiler) -> Result<Body> {
        let (mut checker, mut steps) = (self.checker(compiler), Vec::new());
        for (member, (_, constant)) in self.syntax.members.iter().zip(&self.members) {
            match member {
                Member::Initializer(code) => steps.push(checker.block(code, None)?),
                // A field of a class that Rowmill lacks is a mistake only where it is used.
                Member::Field { kind, name, value, .. }
                    if let (Ok(declared), None) = (declared(kind), constant.get()) =>
                {
                    let value = match value {
                        Some(value) => checker.value_as(&value.clone().initial_value(kind)?, declared),
                        None => declared.initial(name),
                    };
                    steps.push(Node::set(self.place(name), value));
                }
                _ => {}
            }
        }
        checker.into_body(Node::block(steps, &self.syntax.name))
    }
}

impl Checker<'_> {
    fn block(&mut self, code: &Parser, result: Option<Variable>) -> Result<Node> {
        let (block, outer) = (code.clone().block()?, self.locals.len());
        let StatementKind::Block(statements) = &block.kind else { unreachable!("it was parsed as a block") };
        let node = self.body(result.clone(), false, &block.span, |checker| {
            match (&result, statements.split_last()) {
                // The usual last statement needs no jump.
                (
                    Some(result),
                    Some((syntax::Statement { kind: StatementKind::Return(Some(value)), .. }, others)),
                ) => {
                    let mut steps = checker.statements(others);
                    steps.push(Node::set(result.place.clone(), checker.value_as(value, result.declared)));
                    steps
                }
                _ => checker.statements(statements),
            }
        });
        self.locals.truncate(outer);
        Ok(node)
    }

    fn into_body(self, node: Node) -> Result<Body> {
        Error::all(self.mistakes).map(|()| Body { node, slots: self.slots })
    }
}
