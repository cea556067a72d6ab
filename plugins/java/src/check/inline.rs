//! Calls of the library, whose Java is checked afresh in the place of each call, and the lambdas passed to it.
//!
//! So the library's type parameters stand for real types, and a lambda needs no object:
//!
//! | In the library | Is |
//! |---|---|
//! | `E` or `K`, and `V` | the type arguments of the receiver, or else of the first argument |
//! | `T` | the type of the receiver, or else of the first argument |
//! | `R` | in a result, the type that the last lambda gave |
//! | `Function` | a parameter that takes a lambda, a method reference or a comparator, and has `apply` |

use std::{cell::Cell, rc::Rc};

use rowmill_sdk::Result;

use super::{
    Checker, Declared, Variable,
    calls::{any_unknown, choose},
    routines::{Class, Routine},
    unboxed, unknown,
};
use crate::{
    syntax::{Declaration, Expr, ExprKind, Span, Statement, StatementKind, TypeName},
    tree::{Node, Place},
    types::Ty,
    value::Val,
};

/// A comparator is inlined twice, so nested ones could otherwise take for ever.
const MAX_INLINED: usize = 50_000;

/// What the names in some code mean.
#[derive(Clone, Default)]
struct Scope<'c> {
    class: Option<&'c Class>,
    locals: Vec<(Span, Variable)>,
    inlining: Option<Rc<Inlining<'c>>>,
}

/// One call of the library.
pub(super) struct Inlining<'c> {
    caller: Scope<'c>,
    /// The type of the receiver or the first argument.
    first: Ty,
    /// Each parameter that is a function, and what was passed for it.
    functions: Vec<(Span, Expr)>,
    last_result: Cell<Ty>,
}

impl Inlining<'_> {
    /// What a type parameter stands for.
    pub fn bound(&self, name: &str) -> Option<Ty> {
        Some(match name {
            "E" | "K" => self.first.argument(0),
            "V" => self.first.argument(1),
            "T" => self.first.general(),
            "R" => self.last_result.get(),
            "Function" => Ty::Object,
            _ => return None,
        })
    }

    fn function(&self, target: &Expr) -> Option<&Expr> {
        let ExprKind::Name(name) = &target.kind else { return None };
        self.functions.iter().find(|(own, _)| own.text() == name.text()).map(|(_, function)| function)
    }
}

fn is_function(parameter: &Declaration) -> bool {
    parameter.kind.name.text() == "Function"
}

/// The name and the arguments of a call such as `Collectors.toList()`.
fn called(expression: &Expr) -> Option<(&Span, &[Expr])> {
    if let ExprKind::Call { name, arguments, .. } = &expression.kind { Some((name, arguments)) } else { None }
}

/// Whether a comparator reverses, and whether it ignores case, if it does no more than that. Any other would have to
/// be an object for a sorted collection to keep it.
pub(super) fn sorting(comparator: &Expr) -> Option<[bool; 2]> {
    let reversed = |inner| sorting(inner).map(|[is_reversed, ignores_case]| [!is_reversed, ignores_case]);
    match &comparator.kind {
        ExprKind::Field { name, .. } if name.text() == "CASE_INSENSITIVE_ORDER" => Some([false, true]),
        ExprKind::Reference(class, name) if class.span.text() == "String" => match name.text() {
            "compareTo" => Some([false, false]),
            "compareToIgnoreCase" => Some([false, true]),
            _ => None,
        },
        ExprKind::Call { target, name, arguments, .. } => match (name.text(), &arguments[..]) {
            ("naturalOrder", []) => Some([false, false]),
            ("reverseOrder", []) => Some([true, false]),
            ("reverseOrder", [inner]) => reversed(inner),
            ("reversed", []) => reversed(target.as_deref()?),
            _ => None,
        },
        _ => None,
    }
}

impl<'c> Checker<'c> {
    fn scope(&self) -> Scope<'c> {
        Scope { class: self.class, locals: self.locals.clone(), inlining: self.inlining.clone() }
    }

    fn in_scope(
        &mut self,
        scope: Scope<'c>,
        span: &Span,
        check: impl FnOnce(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        self.inlined += 1;
        if self.inlined > MAX_INLINED {
            return Err(span.error("this code has too many lambdas inside each other"));
        }
        let (outer, flow) = (self.scope(), self.flow.enter());
        Scope { class: self.class, locals: self.locals, inlining: self.inlining } = scope;
        let checked = check(self);
        Scope { class: self.class, locals: self.locals, inlining: self.inlining } = outer;
        self.flow.leave(flow);
        checked
    }

    /// Checks some of the library's code, and has all that goes wrong in it point at `span`.
    fn in_library(
        &mut self,
        class: &'c Class,
        inlining: Option<Inlining<'c>>,
        span: &Span,
        check: impl FnOnce(&mut Self) -> Result<Node>,
    ) -> Node {
        let (library, first) = (&class.syntax.name, self.mistakes.len());
        let scope = Scope { class: Some(class), locals: Vec::new(), inlining: inlining.map(Rc::new) };
        let checked = self.in_scope(scope, span, check);
        let mut code = self.or_mistake(checked, span);
        for mistake in &mut self.mistakes[first..] {
            if mistake.place.as_ref().is_some_and(|place| place.file == library.place().file) {
                mistake.place = Some(span.place());
            }
        }
        let mut waiting = vec![&mut code];
        while let Some(node) = waiting.pop() {
            if node.span.is_beside(library) {
                node.span = span.clone();
            }
            waiting.extend(&mut node.children);
        }
        code
    }

    pub(super) fn inline_constant(&mut self, class: &'c Class, value: &Expr, span: &Span) -> Node {
        self.in_library(class, None, span, |checker| Ok(checker.value(value)))
    }

    /// A call of one of `routines`, which are overloads. A constructor gives its receiver.
    pub(super) fn inline(
        &mut self,
        mut routines: Vec<Routine<'c>>,
        receiver: Option<Node>,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        if let ("collect", [collector]) = (name.text(), arguments) {
            return self.collect(receiver, collector, span);
        }
        if routines.iter().any(|own| own.takes(arguments.len())) {
            routines.retain(|own| own.takes(arguments.len()));
        }
        let parameters = &routines[0].syntax.parameters;
        let (mut functions, mut values) = (Vec::new(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let function = parameters.get(position).filter(|own| is_function(own));
            functions.extend(function.map(|own| (own.name.clone(), argument.clone())));
            values.push(if function.is_some() {
                Node::constant(Val::NULL, span)
            } else {
                self.value(argument)
            });
        }
        if any_unknown(&values) {
            return Ok(unknown(span));
        }
        let first = receiver.as_ref().or(values.first()).map_or(Ty::Object, |first| first.ty);
        let inlining =
            Inlining { caller: self.scope(), first, functions, last_result: Cell::new(Ty::Object) };
        Ok(self.in_library(routines[0].class, Some(inlining), span, |checker| {
            let (routine, signature) = choose(checker.signatures(routines)?, &values, 0, name)?;
            checker.class = Some(routine.class);
            let values = checker.fitted(values, &signature, span);
            checker.expand(routine, receiver.map(|receiver| unboxed(receiver, span)), values, span)
        }))
    }

    fn expand(
        &mut self,
        routine: Routine<'c>,
        receiver: Option<Node>,
        values: Vec<Node>,
        span: &Span,
    ) -> Result<Node> {
        let mut steps = Vec::new();
        let this = receiver.map(|receiver| self.store(receiver, &mut steps));
        self.locals.extend(this.clone().map(|this| (span.spelled("this"), this)));
        for (parameter, value) in routine.syntax.parameters.iter().zip(values) {
            let declared = self.declared(&parameter.kind);
            steps.push(Node::set(self.declare(&parameter.name, declared).place, value));
        }
        let (code, result) = self.routine_body(routine)?;
        steps.push(code);
        let declared = self.result_of(routine)?;
        Ok(match this {
            Some(this) if routine.syntax.result.is_none() => this.read(span).after(steps),
            _ if declared.ty == Ty::Void => Node::block(steps, span),
            _ => self.converted(result.read(span), declared.ty).after(steps),
        })
    }

    /// `stream.collect(Collectors.name(…))` is the library's `Collectors.name(stream, …)`.
    fn collect(&mut self, stream: Option<Node>, collector: &Expr, span: &Span) -> Result<Node> {
        let (Some(stream), Some((name, arguments))) = (stream, called(collector)) else {
            return Err(collector.span.unsupported("a collector that is not one of `Collectors`"));
        };
        self.with_values(vec![stream], span, |checker, stream| {
            checker.call_static("Collectors", name, &[stream, arguments].concat(), span)
        })
    }

    /// Gives `use_them` a name for each of `values`.
    fn with_values(
        &mut self,
        values: Vec<Node>,
        span: &Span,
        use_them: impl FnOnce(&mut Self, &[Expr]) -> Result<Node>,
    ) -> Result<Node> {
        let (outer, mut steps, mut names) = (self.locals.len(), Vec::new(), Vec::new());
        for value in values {
            let (name, variable) =
                (span.spelled(&format!("item {}", self.locals.len())), self.store(value, &mut steps));
            names.push(Expr::name(&name));
            self.locals.push((name, variable));
        }
        let used = use_them(self, &names);
        self.locals.truncate(outer);
        Ok(used?.after(steps))
    }

    /// `function.apply(…)` or `collector.collect(…)`, if `target` is a parameter that takes a function.
    pub(super) fn apply_function(
        &mut self,
        target: &Expr,
        name: &Span,
        arguments: &[Expr],
    ) -> Option<Result<Node>> {
        let inlining = self.inlining.clone()?;
        let (function, mut values) = (inlining.function(target)?, self.values(arguments));
        let applied = self.in_scope(inlining.caller.clone(), &function.span, |checker| match name.text() {
            "collect" => checker.collect(values.pop(), function, &function.span),
            _ => checker
                .with_values(values, &function.span, |checker, names| checker.call_function(function, names)),
        });
        Some(applied.inspect(|result| inlining.last_result.set(result.ty.general())))
    }

    fn call_function(&mut self, function: &Expr, arguments: &[Expr]) -> Result<Node> {
        let span = &function.span;
        if let Some(passed_on) = self.apply_function(function, &span.spelled("apply"), arguments) {
            return passed_on;
        }
        match (&function.kind, arguments) {
            (ExprKind::Lambda(parameters, body), _) if parameters.len() == arguments.len() => {
                self.lambda(parameters, body, arguments)
            }
            (ExprKind::Lambda(..), _) => {
                Err(span.error(format!("this lambda must take {} values", arguments.len())))
            }
            (ExprKind::Reference(target, name), _) => self.reference(target, name, arguments, span),
            (_, [value]) if called(function).is_some_and(|(name, _)| name.text() == "identity") => {
                Ok(self.value(value))
            }
            (_, [one, other]) => self.compare(function, one, other),
            _ => Err(span.unsupported("a function that is neither a lambda nor a method reference")),
        }
    }

    fn lambda(&mut self, parameters: &[Declaration], body: &Statement, arguments: &[Expr]) -> Result<Node> {
        let declare = |(parameter, argument): (&Declaration, &Expr)| Declaration {
            value: Some(argument.clone()),
            ..parameter.clone()
        };
        let kind = StatementKind::Declare(parameters.iter().zip(arguments).map(declare).collect());
        let mut steps = self.statements(&[Statement { kind, span: body.span.clone() }]);
        let statements = match &body.kind {
            StatementKind::Expression(value) => return Ok(self.expression(value).after(steps)),
            StatementKind::Block(statements) => &statements[..],
            _ => std::slice::from_ref(body),
        };
        // Its type is known only from its `return` statements, and a slot must have one from the start.
        let result =
            Variable { place: Place::Slot(self.new_slot(Ty::Object)), declared: Declared::boxed(Ty::Object) };
        self.flow.may_return_nothing = true;
        steps.push(self.method_body(statements, Some(&result), &body.span));
        let mut types: Vec<Ty> =
            self.flow.returned.iter().filter(|ty| **ty != Ty::Null).map(|ty| ty.general()).collect();
        types.dedup();
        let ty = if let [only] = types[..] { only } else { Ty::Object };
        Ok(self.converted(result.read(&body.span), ty).after(steps))
    }

    fn reference(&mut self, target: &Expr, name: &Span, arguments: &[Expr], span: &Span) -> Result<Node> {
        let class = match &target.kind {
            ExprKind::Name(class) | ExprKind::Field { name: class, .. } if self.is_type(target) => class,
            _ => return self.call(Some(target), name, arguments, false, span),
        };
        match arguments {
            _ if name.text() == "new" => self.construct(&TypeName::plain(class.clone()), arguments, span),
            _ if let Some(owner) = self.jvm_prefix(target)?
                && self.has_jvm_member(owner, name.text(), true, name)? =>
            {
                self.call(Some(target), name, arguments, false, span)
            }
            [receiver, others @ ..] if !self.has_static(class.text(), name.text(), arguments.len()) => {
                let declared = self.declared(&TypeName::plain(class.clone()));
                let receiver = self.value(receiver);
                let receiver =
                    if receiver.ty == Ty::Object { self.assigned(receiver, declared) } else { receiver };
                self.call_method(receiver, name, others, span)
            }
            _ => self.call(Some(target), name, arguments, false, span),
        }
    }

    /// What a comparator gives. One such as `Comparator.comparing(f)` is the library's `comparing(one, other, f)`.
    fn compare(&mut self, comparator: &Expr, one: &Expr, other: &Expr) -> Result<Node> {
        let (span, pair) = (&comparator.span, [one.clone(), other.clone()]);
        match &comparator.kind {
            ExprKind::Call { target: Some(target), name, arguments, .. } if self.is_comparator(name) => {
                let first = if self.is_type(target) { &[] } else { std::slice::from_ref(&**target) };
                let is_order = |next: &Expr| match &next.kind {
                    ExprKind::Lambda(parameters, _) => parameters.len() == 2,
                    _ => called(next).is_some(),
                };
                let chains =
                    name.text() == "thenComparing" && matches!(&arguments[..], [next] if is_order(next));
                let name = &if chains { name.spelled("then") } else { name.clone() };
                self.call_static("Comparator", name, &[&pair, first, arguments].concat(), span)
            }
            ExprKind::Field { name, .. } if name.text() == "CASE_INSENSITIVE_ORDER" => {
                self.call(Some(one), &name.spelled("compareToIgnoreCase"), &pair[1..], false, span)
            }
            _ => self.call(Some(comparator), &span.spelled("compare"), &pair, false, span),
        }
    }

    /// Whether `expression` can only be a comparator.
    pub(super) fn is_order(&self, expression: &Expr) -> bool {
        match &expression.kind {
            ExprKind::Call { name, .. } => self.is_comparator(name),
            ExprKind::Field { name, .. } => name.text() == "CASE_INSENSITIVE_ORDER",
            kind => matches!(kind, ExprKind::Lambda(..) | ExprKind::Reference(..)),
        }
    }

    fn is_comparator(&self, name: &Span) -> bool {
        let class = self.compiler.library().class(None, "Comparator");
        class.is_some_and(|class| class.has_method(name.text(), self.compiler))
    }
}
