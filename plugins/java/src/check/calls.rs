//! Calls: finding the method, choosing among overloads, and computing constants.

use rowmill_sdk::{Error, Expression, Result};

use super::{
    Checker, Declared,
    convert::{distance, is_subtype},
    inline::sorting,
    names::members,
    routines::Routine,
    type_names, unboxed, unknown,
};
use crate::{
    jars::is_jvm,
    run::Env,
    syntax::{Expr, ExprKind, Parser, Span, TypeName},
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

    pub fn each(&self) -> impl Iterator<Item = Declared> {
        self.parameters.iter().copied().chain(self.rest.into_iter().cycle())
    }

    pub fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || (count > self.parameters.len() && self.rest.is_some())
    }

    fn distance(&self, arguments: &[Node]) -> Option<usize> {
        if !self.takes(arguments.len()) {
            return None;
        }
        let each =
            arguments.iter().zip(self.each()).map(|(argument, parameter)| distance(argument, parameter));
        Some(each.sum::<Option<usize>>()? + if self.rest.is_some() { 200 } else { 0 })
    }
}

/// The overload that fits best. `hidden` is 1 if the first argument is a receiver.
pub(super) fn choose<T>(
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

pub(super) fn any_unknown(arguments: &[Node]) -> bool {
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
        let Some(target) = target else { return self.call_bare(name, arguments, span) };
        if matches!(&target.kind, ExprKind::Name(own) if own.text() == "super") {
            return self.call_super(name, arguments, span);
        }
        if let Some(applied) = self.apply_function(target, name, arguments) {
            return applied;
        }
        if let ExprKind::Name(owner) = &target.kind
            && self.local(owner.text()).is_none()
        {
            // A catcher's rows have a column named `context`.
            if owner.text() == "context" && !overloads(Form::Static, "context", name.text()).is_empty() {
                return self.call_static(owner.text(), name, arguments, span);
            }
            if (owner.text(), name.text()) == ("Dynamic", "of") {
                return self.dynamic_of(arguments, span);
            }
            if let ("toString", []) = (name.text(), arguments)
                && let Some(text) = self.row_as_text(owner, span)
            {
                return Ok(text);
            }
        }
        if let Some(class) = self.jvm_prefix(target)? {
            let arguments = self.values(arguments);
            return self.call_jvm(class, None, name, arguments, span);
        }
        match self.class_named(target) {
            // It has the other methods of a map too.
            Ok(Some(class))
                if class == "globalMap" && overloads(Form::Static, &class, name.text()).is_empty() =>
            {
                let map = self.name(&target.span)?;
                self.call_method(map, name, arguments, span)
            }
            Ok(Some(class)) => self.call_static(&class, name, arguments, span),
            Ok(None) => {
                let receiver = self.value(target);
                self.through(receiver, safe, span, |checker, receiver| {
                    checker.call_method(receiver, name, arguments, span)
                })
            }
            Err(error) => Err(self.despite(arguments, error)),
        }
    }

    /// Notes the mistakes in the arguments of a call that has one itself.
    fn despite(&mut self, arguments: &[Expr], error: Error) -> Error {
        let is_value =
            |argument: &&Expr| !matches!(argument.kind, ExprKind::Lambda(..) | ExprKind::Reference(..));
        arguments.iter().filter(is_value).for_each(|argument| drop(self.value(argument)));
        error
    }

    fn call_bare(&mut self, name: &Span, arguments: &[Expr], span: &Span) -> Result<Node> {
        let (text, compiler) = (name.text(), self.compiler);
        let class = self.enclosing_classes().find(|class| class.has_method(text, compiler));
        let imports = |imported: &&Span| self.has_static(imported.text(), text, arguments.len());
        if let (None, Some(imported)) = (class, self.static_imports().find(imports)) {
            return self.call_static(imported.text(), name, arguments, span);
        }
        for imported in self.static_imports().filter(|_| class.is_none()) {
            if let Some(owner) = self.jvm_prefix(&Expr::name(imported))?
                && self.has_jvm_member(owner, text, true, name)?
            {
                let arguments = self.values(arguments);
                return self.call_jvm(owner, None, name, arguments, span);
            }
        }
        match (class, self.local("this").map(|this| this.read(name))) {
            (Some(class), _) if !class.is_library => {
                self.call_own(class, self.this_as(class, name), name, arguments, span)
            }
            (_, Some(this)) => self.call_method(this, name, arguments, span),
            (Some(class), None) => self.call_static(class.simple_name(), name, arguments, span),
            (None, None) => {
                let arguments = self.values(arguments);
                self.call_foreign(name, arguments, span)
            }
        }
    }

    /// Whether a class has a static method of this name that takes `count` arguments.
    pub(super) fn has_static(&self, class: &str, name: &str, count: usize) -> bool {
        let own = self.routine(class).or_else(|| self.compiler.library().class(None, class));
        overloads(Form::Static, class, name).iter().any(|(_, signature)| signature.takes(count))
            || own
                .is_some_and(|own| own.methods(name).any(|method| method.is_static() && method.takes(count)))
    }

    pub(super) fn call_static(
        &mut self,
        class: &str,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        let (own, text) = (self.routine(class), name.text());
        if let Some(own) = own.filter(|own| own.has_method(text, self.compiler)) {
            return self.call_own(own, None, name, arguments, span);
        }
        let listed = overloads(Form::Static, class, text);
        if !listed.iter().any(|(_, signature)| signature.takes(arguments.len())) {
            let library = self.compiler.library().class(None, class);
            let methods: Vec<_> =
                library.iter().flat_map(|own| own.methods(text)).filter(Routine::is_static).collect();
            if methods.iter().any(|method| listed.is_empty() || method.takes(arguments.len())) {
                return self.inline(methods, None, name, arguments, span);
            }
            if let Some(namesake) = self.jvm_namesake(class, name)? {
                let arguments = self.values(arguments);
                return self.call_jvm(namesake, None, name, arguments, span);
            }
            if listed.is_empty() {
                let known = own.iter().chain(&library).flat_map(|own| own.method_names());
                let error = no_such_method(
                    format!("`{class}`"),
                    name,
                    members(Form::Static, class).into_iter().chain(known),
                );
                return Err(self.despite(arguments, error));
            }
        }
        let arguments = self.values(arguments);
        if any_unknown(&arguments) {
            return Ok(unknown(span));
        }
        let entry = match choose(listed, &arguments, 0, name) {
            Err(_) if let Some(namesake) = self.jvm_namesake(class, name)? => {
                return self.call_jvm(namesake, None, name, arguments, span);
            }
            chosen => chosen?.0,
        };
        self.call_entry(entry, arguments, span).map(|call| self.unformatted(call))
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

    pub(super) fn call_method(
        &mut self,
        receiver: Node,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        match self.compiler.routines.of_type(receiver.ty) {
            Some(class) if class.has_method(name.text(), self.compiler) => {
                self.call_own(class, Some(receiver), name, arguments, span)
            }
            _ if is_jvm(receiver.ty) => self.call_jvm_method(receiver, name, arguments, span),
            _ => self.call_listed(receiver, name, arguments, span),
        }
    }

    /// Calls a method of the table's or the library's.
    pub(super) fn call_listed(
        &mut self,
        receiver: Node,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        let (ty, text) = (receiver.ty, name.text());
        let found: Vec<_> = ty.lineage().flat_map(|class| overloads(Form::Method, class, text)).collect();
        if ty == Ty::Unknown {
            self.despite(arguments, Error::new(""));
            return Ok(unknown(span));
        }
        if !found.iter().any(|(_, signature)| signature.takes(1 + arguments.len())) {
            let (library, own) = (self.compiler.library().lineage(ty), self.compiler.routines.lineage(ty));
            let methods: Vec<_> = library.clone().flat_map(|class| class.methods(text)).collect();
            if methods.iter().any(|method| found.is_empty() || method.takes(arguments.len())) {
                return self.inline(methods, Some(receiver), name, arguments, span);
            }
            if found.is_empty() {
                let known = ty.lineage().flat_map(|class| members(Form::Method, class));
                let error = no_such_method(
                    format!("the type {ty}"),
                    name,
                    known.chain(library.chain(own).flat_map(|class| class.method_names())),
                );
                let error = if ty == Ty::Object {
                    error.help("cast it first, as in `((String) x).trim()`")
                } else {
                    error
                };
                return Err(self.despite(arguments, error));
            }
        }
        let mut all = vec![receiver];
        all.extend(self.values(arguments));
        if any_unknown(&all) {
            return Ok(unknown(span));
        }
        let mut all = match self.on_fixed(text, all, span) {
            Ok(call) => return Ok(call),
            Err(all) => all,
        };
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
        let (ty, name) = (self.declared(class).ty, &class.name);
        if let Some(own) = self.compiler.routines.of_type(ty) {
            return self.construct_own(own, name, arguments, span).map(|object| self.converted(object, ty));
        }
        if is_jvm(ty) {
            let arguments = self.values(arguments);
            return self.call_jvm(ty, None, &name.spelled("new"), arguments, span);
        }
        let is_listed = ty.is_a("Throwable") || !overloads(Form::New, name.text(), "").is_empty();
        if !is_listed
            && let Some(own) = self.compiler.library().class(None, name.text())
            && (own.has_state() || own.methods("new").next().is_some())
        {
            let object = self.allocate(own, span).typed(ty);
            return self.inline(own.methods("new").collect(), Some(object), name, arguments, span);
        }
        self.construct_listed(ty, name, arguments, span)
    }

    pub(super) fn construct_listed(
        &mut self,
        ty: Ty,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        let found = overloads(Form::New, if ty.is_a("Throwable") { "Throwable" } else { name.text() }, "");
        if found.is_empty() && ty != Ty::Unknown {
            return Err(name.unsupported(&format!("`new {}`", name.text())));
        }
        let (found, arguments) = match (name.text(), arguments) {
            (class @ ("TreeMap" | "TreeSet"), [order]) if self.is_order(order) => {
                let Some(flags) = sorting(order) else {
                    return Err(order.span.unsupported(&format!("this comparator for a `{class}`")).help(
                        "put the keys in a list and call its `sort` with this comparator, or make each key sort in that order",
                    ));
                };
                let constant = |flag| Node::constant(Val::boolean(flag), span);
                (overloads(Form::Operator, class, ""), flags.map(constant).into())
            }
            _ => (found, self.values(arguments)),
        };
        if ty == Ty::Unknown || any_unknown(&arguments) {
            return Ok(unknown(span));
        }
        let function = choose(found, &arguments, 0, name)?.0.function;
        // The items of `new ArrayList<>(other)` are those of the other.
        let ty = match (ty, arguments.first().map(|first| first.ty)) {
            (Ty::Class(_, []), Some(Ty::Class(_, types))) => ty.with_arguments(types),
            (Ty::Class(..), _) => ty,
            _ => function.result,
        };
        let arguments = self.passed(function, arguments);
        Ok(self.apply(function, arguments, ty, span).primitive(false))
    }

    /// The operator of this name that takes these operands, which the caller has converted.
    pub(super) fn operator(&mut self, name: &str, operands: Vec<Node>, span: &Span) -> Node {
        let takes = |signature: &Signature| {
            let fits = |(operand, parameter): (&Node, Declared)| operand.ty.is_a(parameter.ty.class());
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
        let is_shared = arguments.iter().all(|argument| argument.ty == first) && first != Ty::Null;
        let arguments = self.passed(entry.function, arguments);
        let result = match entry.result {
            Some("T") => return Ok(self.apply(entry.function, arguments, first, span)),
            Some(result) => result,
            None => return Ok(self.apply(entry.function, arguments, entry.function.result, span)),
        };
        let source = Span::of_setting(&Expression { text: result.into(), ..Expression::default() });
        let parameter = |name: &str| match name {
            "E" | "K" => Some(first.argument(0)),
            "V" => Some(first.argument(1)),
            "A" => Some(if is_shared { first.general() } else { Ty::Object }),
            _ => None,
        };
        let declared = type_names::resolve(&Parser::new(&source)?.type_name()?, &parameter)?;
        // A function that gives objects of several classes is told which.
        let is_told = matches!(entry.function.result, Ty::Class(..));
        let call = self.apply(
            entry.function,
            arguments,
            if is_told { declared.ty } else { entry.function.result },
            span,
        );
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
            let call = |env: &Env| {
                (function.one)(Row { arguments: &constants, ty, env, buffer: Some(&mut String::new()) })
            };
            if let Ok(value) = Env::new(None, self.compiler.zone.clone()).enter(call) {
                return Node::constant(value, span).typed(ty).primitive(primitive);
            }
        }
        Node::new(Op::Call(function), arguments, ty, span).primitive(primitive)
    }
}
