//! Calls: finding the method, choosing among overloads, and computing constants.

use rowmill_sdk::{Error, Expression, Result};

use super::{
    Checker, Declared,
    convert::{distance, is_subtype},
    names::members,
    routines::Routine,
    type_names, unboxed, unknown,
};
use crate::{
    run::Env,
    syntax::{Expr, Parser, Span, TypeName},
    table::{Entry, Form, Function, Parameter, Row, entries},
    tree::{Node, Op, Patterns},
    types::{self, Ty},
    value::{Prepare, Val},
};

/// What one overload takes.
#[derive(Clone)]
pub(super) struct Signature {
    pub parameters: Vec<Declared>,
    /// The type of each further argument, if it takes any.
    pub rest: Option<Declared>,
}

impl Signature {
    fn of(function: &Function) -> Self {
        let declared = |parameter: &Parameter| {
            let ty = parameter.ty.unwrap_or(Ty::Object);
            Declared { ty, primitive: ty.has_primitive() && !parameter.nullable }
        };
        let parameters = function.passed().filter(|parameter| !parameter.rest).map(declared).collect();
        Self { parameters, rest: function.passed().find(|parameter| parameter.rest).map(declared) }
    }

    fn each(&self) -> impl Iterator<Item = Declared> {
        self.parameters.iter().copied().chain(self.rest.into_iter().cycle())
    }

    fn distance(&self, arguments: &[Node]) -> Option<usize> {
        let count = self.parameters.len();
        if arguments.len() < count || (arguments.len() > count && self.rest.is_none()) {
            return None;
        }
        let each =
            arguments.iter().zip(self.each()).map(|(argument, parameter)| distance(argument, parameter));
        Some(each.sum::<Option<usize>>()? + if self.rest.is_some() { 200 } else { 0 })
    }
}

/// The overload that fits best. `hidden` is 1 if the first argument is a receiver.
fn choose<T>(
    overloads: Vec<(T, Signature)>,
    arguments: &[Node],
    hidden: usize,
    name: &Span,
) -> Result<(T, Signature)> {
    let fitting =
        overloads.iter().enumerate().filter_map(|(at, (_, own))| Some((own.distance(arguments)?, at)));
    if let Some((_, best)) = fitting.min() {
        return Ok({ overloads }.swap_remove(best));
    }
    let shown = |(_, signature): &(T, Signature)| {
        let fixed = signature.parameters[hidden..].iter().map(|parameter| parameter.ty.to_string());
        let all: Vec<_> = fixed.chain(signature.rest.map(|rest| format!("{}...", rest.ty))).collect();
        format!("({})", all.join(", "))
    };
    let given: Vec<Ty> = arguments[hidden..].iter().map(|argument| argument.ty).collect();
    let error = name.error(format!("`{}` doesn't take ({})", name.text(), types::list(&given)));
    Err(error.help(format!("it takes {}", overloads.iter().map(shown).collect::<Vec<_>>().join(" or "))))
}

fn overloads(form: Form, class: &str, member: &str) -> Vec<(&'static Entry, Signature)> {
    let own =
        entries().iter().filter(|entry| entry.form == form && entry.class == class && entry.member == member);
    own.map(|entry| (entry, Signature::of(entry.function))).collect()
}

fn no_such_method<'k>(owner: String, name: &Span, known: impl IntoIterator<Item = &'k str>) -> Error {
    name.error(format!("{owner} has no method named `{}` in Rowmill's Java", name.text()))
        .suggest(name.text(), known)
}

fn any_unknown(arguments: &[Node]) -> bool {
    arguments.iter().any(|argument| argument.ty == Ty::Unknown)
}

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        target: Option<&Expr>,
        name: &Span,
        arguments: &[Expr],
        safe: bool,
        span: &Span,
    ) -> Result<Node> {
        let class = match target {
            None => Ok(Some(self.class.map_or("", |class| class.name()).into())),
            Some(target) => self.class_named(target),
        };
        match (class, target) {
            (Ok(None), Some(target)) => {
                let receiver = self.value(target);
                self.through(receiver, safe, span, |checker, receiver| {
                    checker.call_method(receiver, name, arguments, span)
                })
            }
            (class, _) => {
                let arguments = self.values(arguments);
                self.call_static(&class?.unwrap_or_default(), name, arguments, span)
            }
        }
    }

    fn call_static(&mut self, class: &str, name: &Span, arguments: Vec<Node>, span: &Span) -> Result<Node> {
        let routine = self.compiler.routines.class(class);
        let own = routine.map_or(Ok(Vec::new()), |routine| routine.overloads(name.text()))?;
        let listed = overloads(Form::Static, class, name.text());
        if own.is_empty() && listed.is_empty() {
            if class.is_empty() {
                return self.call_foreign(name, arguments, span);
            }
            let known = members(Form::Static, class)
                .into_iter()
                .chain(routine.iter().flat_map(|own| own.method_names()));
            return Err(no_such_method(format!("`{class}`"), name, known));
        }
        if any_unknown(&arguments) {
            return Ok(unknown(span));
        }
        if own.is_empty() {
            let (entry, _) = choose(listed, &arguments, 0, name)?;
            return self.call_entry(entry, arguments, span);
        }
        let (routine, signature) = choose(own, &arguments, 0, name)?;
        Ok(self.invoke(routine, &signature, arguments, span))
    }

    /// A bare call, of a function that another pack may offer.
    fn call_foreign(&mut self, name: &Span, arguments: Vec<Node>, span: &Span) -> Result<Node> {
        let here = |error: Error| error.at_place(name.place());
        let found = self.names.map(|names| names.function(name.text().into())).transpose().map_err(here)?;
        let Some(function) = found.flatten() else {
            let offered = self.names.and_then(|names| names.functions().ok()).unwrap_or_default();
            let error = name.error(format!("there is no function named `{}`", name.text()));
            return Err(
                match entries().iter().find(|entry| entry.member.eq_ignore_ascii_case(name.text())) {
                    Some(entry) if entry.form == Form::Static => {
                        error.help(format!("did you mean `{}.{}`?", entry.class, entry.member))
                    }
                    Some(entry) => {
                        error.help(format!("did you mean the method, as in `x.{}(…)`?", entry.member))
                    }
                    None => error.suggest(name.text(), offered),
                },
            );
        };
        if arguments.len() != function.parameters.len() {
            let message = format!(
                "`{}` takes {} arguments, not {}",
                name.text(),
                function.parameters.len(),
                arguments.len()
            );
            return Err(name.error(message).help(format!("it is `{}`", function.signature())));
        }
        let each = arguments.into_iter().zip(function.parameters.iter());
        let arguments = each
            .map(|(argument, field)| self.assigned(argument, Declared::boxed(field.kind.into())))
            .collect();
        let ty = function.result.into();
        Ok(Node::new(Op::Foreign(function.into()), arguments, ty, span))
    }

    fn call_method(&mut self, receiver: Node, name: &Span, arguments: &[Expr], span: &Span) -> Result<Node> {
        let ty = receiver.ty;
        let mut all = vec![receiver];
        all.extend(self.values(arguments));
        let found: Vec<_> =
            ty.lineage().flat_map(|class| overloads(Form::Method, class, name.text())).collect();
        if found.is_empty() && ty != Ty::Unknown {
            let error = no_such_method(
                format!("the type {ty}"),
                name,
                ty.lineage().flat_map(|class| members(Form::Method, class)),
            );
            return Err(if ty == Ty::Object {
                error.help("cast it first, as in `((String) x).trim()`")
            } else {
                error
            });
        }
        if any_unknown(&all) {
            return Ok(unknown(span));
        }
        // The receiver has chosen the class already, so it has no say among the overloads.
        let found = found.into_iter().map(|(entry, mut signature)| {
            signature.parameters[0] = Declared::boxed(ty);
            (entry, signature)
        });
        let (entry, _) = choose(found.collect(), &all, 1, name)?;
        if entry.function.passed().next().is_some_and(|parameter| parameter.nullable) {
            let receiver = unboxed(all.remove(0), span);
            all.insert(0, receiver);
        }
        self.call_entry(entry, all, span)
    }

    pub(super) fn construct(&mut self, class: &TypeName, arguments: &[Expr], span: &Span) -> Result<Node> {
        let (ty, arguments) = (self.declared(class).ty, self.values(arguments));
        if ty == Ty::Unknown || any_unknown(&arguments) {
            return Ok(unknown(span));
        }
        let found =
            overloads(Form::New, if ty.is_a("Throwable") { "Throwable" } else { class.name.text() }, "");
        if found.is_empty() {
            return Err(class.name.unsupported(&format!("`new {}`", class.name.text())));
        }
        let function = choose(found, &arguments, 0, &class.name)?.0.function;
        let arguments = self.passed(function, arguments);
        Ok(self
            .apply(function, arguments, if matches!(ty, Ty::Class(..)) { ty } else { function.result }, span)
            .primitive(false))
    }

    /// The operator of this name that takes these operands, which the caller has converted.
    pub(super) fn operator(&mut self, name: &str, operands: Vec<Node>, span: &Span) -> Node {
        let takes = |signature: &Signature| {
            let fits = |(operand, parameter): (&Node, Declared)| {
                parameter.ty == Ty::Object || operand.ty.class() == parameter.ty.class()
            };
            operands.iter().zip(signature.each()).all(fits)
        };
        match overloads(Form::Operator, name, "").into_iter().find(|(_, signature)| takes(signature)) {
            _ if any_unknown(&operands) => unknown(span),
            Some((entry, _)) => self.apply(entry.function, operands, entry.function.result, span),
            None => self.mistake(span.unsupported(&format!("`{name}` on these types")), span),
        }
    }

    fn call_entry(&mut self, entry: &Entry, arguments: Vec<Node>, span: &Span) -> Result<Node> {
        let first = arguments.first().map_or(Ty::Object, |first| first.ty);
        let arguments = self.passed(entry.function, arguments);
        if entry.result == Some("T") {
            return Ok(self.apply(entry.function, arguments, first, span));
        }
        let call = self.apply(entry.function, arguments, entry.function.result, span);
        let Some(result) = entry.result else { return Ok(call) };
        let source = Span::of_setting(&Expression { text: result.into(), ..Expression::default() });
        let parameter = |name: &str| match name {
            "E" | "K" => Some(first.argument(0)),
            "V" => Some(first.argument(1)),

            _ => None,
        };
        let declared = type_names::resolve(&Parser::new(&source)?.type_name()?, &parameter)?;
        Ok(self.converted(call, declared.ty).primitive(declared.primitive))
    }

    fn passed(&mut self, function: &Function, arguments: Vec<Node>) -> Vec<Node> {
        let mut parameters = function.passed();
        let pass = |argument: Node| match parameters.next() {
            Some(&Parameter { ty: Some(ty), prepare, .. }) if ty != Ty::Object => {
                let is_ready = is_subtype(argument.ty, ty);
                let argument = if is_ready { argument } else { self.converted(argument, ty) };
                match prepare {
                    Some(prepare) => self.prepared(argument, prepare),
                    None => argument,
                }
            }
            _ => argument,
        };
        arguments.into_iter().map(pass).collect()
    }

    fn prepared(&mut self, text: Node, prepare: Prepare) -> Node {
        let span = text.span.clone();
        let Some(constant) = text.value().and_then(Val::as_str) else {
            return Node::new(Op::Prepare(Patterns::new(prepare)), vec![text], Ty::Object, &span);
        };
        let pattern = prepare(constant, &self.compiler.zone).map_err(|error| error.at_place(span.place()));
        self.or_mistake(pattern.map(|pattern| Node::constant(pattern, &span)), &span)
    }

    /// A call, or its value if that is known already. One that fails is left to fail when it is reached.
    pub(super) fn apply(
        &mut self,
        function: &'static Function,
        arguments: Vec<Node>,
        ty: Ty,
        span: &Span,
    ) -> Node {
        let primitive = ty.has_primitive() && !function.nullable;
        let constants: Option<Vec<Val>> =
            arguments.iter().map(|argument| argument.value().cloned()).collect();
        if let Some(constants) = constants.filter(|_| !function.fresh && function.effects().next().is_none())
        {
            let env = Env::new(None, self.compiler.zone.clone());
            if let Ok(value) =
                (function.one)(Row { arguments: &constants, ty, env: &env, buffer: Some(&mut String::new()) })
            {
                return Node::constant(value, span).typed(ty).primitive(primitive);
            }
        }
        Node::new(Op::Call(function), arguments, ty, span).primitive(primitive)
    }

    fn invoke(
        &mut self,
        routine: &Routine,
        signature: &Signature,
        arguments: Vec<Node>,
        span: &Span,
    ) -> Node {
        let each = arguments.into_iter().zip(signature.each());
        let mut arguments: Vec<Node> =
            each.map(|(argument, parameter)| self.assigned(argument, parameter)).collect();
        if let Some(rest) = signature.rest {
            let items = arguments.split_off(signature.parameters.len());
            arguments.push(self.make_array("{}", items, Ty::array_of(rest.ty), span));
        }
        let result = routine.result();
        Node::new(Op::Invoke(routine.method.clone()), arguments, result.ty, span).primitive(result.primitive)
    }
}
