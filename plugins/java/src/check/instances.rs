//! Using a routine's class: its fields, its methods and its objects.

use rowmill_sdk::Result;

use super::{
    Checker, Declared, Variable,
    calls::{Signature, any_unknown, choose},
    convert::operator,
    names::Found,
    routines::{Class, Routine},
    unboxed, unknown,
};
use crate::{
    objects::Blueprint,
    syntax::{Expr, MemberKind, Span},
    tree::{Node, Op},
    types::Ty,
    value::Val,
};

/// A field of an object.
#[derive(Clone, Copy)]
pub(super) struct Field {
    position: usize,
    pub declared: Declared,
}

impl Field {
    fn access(self, name: &str, object: Node, value: Option<Node>, span: &Span) -> Node {
        let position = Node::constant(Val::int(self.position as i32), span);
        let operands = [unboxed(object, span), position].into_iter().chain(value).collect();
        Node::new(Op::Call(operator(name)), operands, self.declared.ty, span)
            .primitive(self.declared.primitive)
    }

    pub fn read(self, object: Node, span: &Span) -> Node {
        self.access("field", object, None, span)
    }

    pub fn write(self, object: Node, value: Node, span: &Span) -> Node {
        self.access("field=", object, Some(value), span)
    }
}

/// How many fields a class's objects have before any that is declared: an enum's name and ordinal.
fn hidden_fields(class: &Class) -> usize {
    if class.syntax.is_enum { 2 } else { 0 }
}

impl<'c> Checker<'c> {
    /// The object at hand, if it is one of `class`.
    pub(super) fn this_as(&self, class: &Class, span: &Span) -> Option<Node> {
        self.local("this").filter(|this| this.declared.ty.is_a(class.name())).map(|this| this.read(span))
    }

    /// A field that `class` has.
    pub(super) fn own_field(
        &mut self,
        class: &'c Class,
        object: Option<Node>,
        name: &Span,
        span: &Span,
    ) -> Result<Found> {
        let lineage = class.lineage(self.compiler);
        let found = lineage.iter().find_map(|owner| Some((*owner, owner.field(name.text())?)));
        let (owner, (member, constant)) = found.expect("the caller has seen that it has the field");
        let declared = match &member.kind {
            MemberKind::Field { kind, value: Some(value), .. } if owner.is_library && member.is_static => {
                return Ok(Found::Value(self.inline_constant(
                    owner,
                    &value.clone().initial_value(kind)?,
                    span,
                )));
            }
            MemberKind::Field { kind, .. } => {
                self.type_for(object.as_ref().map_or(Ty::Object, |own| own.ty), Some(owner), kind)?
            }
            _ => Declared::boxed(owner.ty),
        };
        Ok(match (constant, object) {
            (Some(value), _) => Found::Value(
                Node::constant(value.clone(), span).typed(declared.ty).primitive(declared.primitive),
            ),
            _ if member.is_static => Found::Variable(Variable { place: owner.place(&member.name), declared }),
            (_, Some(object)) => {
                let inherited: usize =
                    owner.lineage(self.compiler)[1..].iter().map(|own| own.instance_fields().count()).sum();
                let own = owner.instance_fields().take_while(|own| !std::ptr::eq(*own, member)).count();
                Found::Field(object, Field { position: hidden_fields(owner) + inherited + own, declared })
            }
            _ => return Err(name.error(format!("`{}` is not static, so it needs an object", name.text()))),
        })
    }

    /// What the label of a `case` means, if the `switch` is over an enum.
    pub(super) fn enum_constant(&mut self, ty: Ty, name: &Span) -> Option<Node> {
        match self.compiler.routines.of_type(ty) {
            Some(class) => class
                .field(name.text())
                .and_then(|_| Some(self.own_field(class, None, name, name).ok()?.read(name))),
            None if crate::jars::is_jvm(ty) => self.jvm_field(ty, None, name, name).ok(),
            None if matches!(ty, Ty::Class(..)) => self.constant(ty.class(), name, name),
            None => None,
        }
    }

    /// What each overload takes. One with a class that Rowmill lacks is passed over, unless there is no other.
    pub(super) fn signatures(
        &self,
        routines: impl IntoIterator<Item = Routine<'c>>,
    ) -> Result<Vec<(Routine<'c>, Signature)>> {
        let (mut found, mut mistake) = (Vec::new(), None);
        for routine in routines {
            let each =
                routine.syntax.parameters.iter().map(|own| self.type_in(Some(routine.class), &own.kind));
            let parameters = self.result_of(routine).and_then(|_| each.collect::<Result<Vec<_>>>());
            let Some(parameters) = parameters.map_err(|error| mistake = Some(error)).ok() else { continue };
            if let [others @ .., last] = &parameters[..]
                && routine.syntax.variadic
            {
                let rest = Some(Declared::boxed(last.ty.argument(0)));
                found.push((routine, Signature { parameters: others.to_vec(), rest }));
            }
            found.push((routine, Signature { parameters, rest: None }));
        }
        mistake.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    pub(super) fn result_of(&self, routine: Routine) -> Result<Declared> {
        let declared = |result| self.type_in(Some(routine.class), result);
        routine.syntax.result.as_ref().map_or(Ok(Declared::boxed(Ty::Void)), declared)
    }

    /// One value for each parameter, with any further ones in an array.
    pub(super) fn fitted(&mut self, arguments: Vec<Node>, signature: &Signature, span: &Span) -> Vec<Node> {
        let each = arguments.into_iter().zip(signature.each());
        let mut arguments: Vec<Node> =
            each.map(|(argument, parameter)| self.assigned(argument, parameter)).collect();
        if let Some(rest) = signature.rest {
            let items = arguments.split_off(signature.parameters.len());
            arguments.push(self.make_array("{}", items, Ty::array_of(rest.ty), span));
        }
        arguments
    }

    /// The overload that fits best, and its arguments. There is none if they have a mistake.
    fn resolve_call(
        &mut self,
        routines: impl IntoIterator<Item = Routine<'c>>,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Option<(Routine<'c>, Vec<Node>)>> {
        let (routines, arguments) = (Vec::from_iter(routines), self.values(arguments));
        // An overload that names a JAR's class starts the JVM, which is needless if another fits exactly.
        self.avoids_jvm.set(true);
        let without_jvm = self.signatures(routines.clone());
        self.avoids_jvm.set(false);
        let is_exact = |(_, signature): &(Routine, Signature)| {
            let given = arguments.iter().map(|argument| argument.ty.general());
            signature.rest.is_none() && given.eq(signature.parameters.iter().map(|parameter| parameter.ty))
        };
        let signatures = match without_jvm {
            Ok(signatures) if signatures.iter().any(is_exact) => signatures,
            _ => self.signatures(routines)?,
        };
        if any_unknown(&arguments) {
            return Ok(None);
        }
        let (routine, signature) = choose(signatures, &arguments, 0, name)?;
        Ok(Some((routine, self.fitted(arguments, &signature, span))))
    }

    fn invoke(&self, routine: Routine, arguments: Vec<Node>, span: &Span) -> Result<Node> {
        let result = self.result_of(routine)?;
        Ok(Node::new(Op::Invoke(routine.method.clone()), arguments, result.ty, span)
            .primitive(result.primitive))
    }

    fn inherited(&self, class: &'c Class, name: &str) -> Vec<Routine<'c>> {
        class.lineage(self.compiler).into_iter().flat_map(|own| own.methods(name)).collect()
    }

    /// Calls a method that `class` has.
    pub(super) fn call_own(
        &mut self,
        class: &'c Class,
        object: Option<Node>,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        let routines = self.inherited(class, name.text());
        if class.syntax.is_enum
            && matches!(name.text(), "values" | "valueOf")
            && !routines.iter().any(|own| own.takes(arguments.len()))
        {
            return self.call_enum(class, name, arguments, span);
        }
        let Some((routine, arguments)) = self.resolve_call(routines, name, arguments, span)? else {
            return Ok(unknown(span));
        };
        match object {
            _ if routine.is_static() => self.invoke(routine, arguments, span),
            Some(object) => {
                let result = routine
                    .syntax
                    .result
                    .as_ref()
                    .map(|result| self.type_for(object.ty, Some(routine.class), result));
                let call = self.dispatch(
                    class,
                    routine,
                    [unboxed(object, span)].into_iter().chain(arguments).collect(),
                    span,
                )?;
                let ty = result.transpose()?.map_or(Ty::Void, |result| result.ty);
                Ok(self.converted(call, ty))
            }
            None => Err(name.error(format!("`{}` is not static, so it needs an object", name.text()))),
        }
    }

    /// `super.name(…)`.
    pub(super) fn call_super(&mut self, name: &Span, arguments: &[Expr], span: &Span) -> Result<Node> {
        let (Some(class), Some(this)) = (self.class, self.local("this").map(|this| this.read(name))) else {
            return Err(span.error("`super` is only in the methods of an object"));
        };
        let routines: Vec<_> =
            self.inherited(class, name.text()).into_iter().filter(|own| own.class.ty != class.ty).collect();
        if routines.is_empty() {
            return Err(span.unsupported(&format!("`super.{}` of a class that is no routine", name.text())));
        }
        match self.resolve_call(routines, name, arguments, span)? {
            Some((routine, arguments)) => {
                self.invoke(routine, [this].into_iter().chain(arguments).collect(), span)
            }
            None => Ok(unknown(span)),
        }
    }

    /// The method that runs for an object of `class` in place of `routine`.
    fn overrider(&self, class: &'c Class, routine: Routine<'c>) -> Option<Routine<'c>> {
        let types = |own: &Routine| -> Vec<Option<Ty>> {
            own.syntax
                .parameters
                .iter()
                .map(|one| Some(self.type_in(Some(own.class), &one.kind).ok()?.ty))
                .collect()
        };
        let wanted = types(&routine);
        let overrides = |own: &Routine| {
            let is_same = |(own, wanted): (Option<Ty>, &Option<Ty>)| {
                *wanted == Some(Ty::Object) || own.map(Ty::class) == wanted.map(Ty::class)
            };
            own.syntax.body.is_some()
                && !own.is_static()
                && own.takes(wanted.len())
                && types(own).into_iter().zip(&wanted).all(is_same)
        };
        let own = self.inherited(class, routine.member.name.text()).into_iter().filter(overrides);
        own.min_by_key(|own| types(own) != wanted)
    }

    /// Chooses, by the class of the first argument, among the methods that override `routine`.
    fn dispatch(
        &mut self,
        class: &'c Class,
        routine: Routine<'c>,
        arguments: Vec<Node>,
        span: &Span,
    ) -> Result<Node> {
        let descendants = self.compiler.routines.descendants(class).into_iter();
        let targets: Vec<_> =
            descendants.filter_map(|own| Some((own, self.overrider(own, routine)?))).collect();
        if targets.iter().all(|(_, target)| target.method.number == routine.method.number) {
            return self.invoke(routine, arguments, span);
        }
        let (result, mut steps, mut children) = (self.result_of(routine)?, Vec::new(), Vec::new());
        let arguments: Vec<Variable> =
            arguments.into_iter().map(|argument| self.store(argument, &mut steps)).collect();
        for (position, &(own, target)) in targets.iter().enumerate() {
            if position + 1 < targets.len() {
                let operands = vec![arguments[0].read(span), Node::constant(own.name().into(), span)];
                children.push(self.operator("instanceof", operands, span));
            }
            let mut passed = vec![arguments[0].read(span)];
            for (argument, parameter) in arguments[1..].iter().zip(&target.syntax.parameters) {
                let declared = self.type_in(Some(target.class), &parameter.kind)?;
                passed.push(self.assigned(argument.read(span), declared));
            }
            let call = self.invoke(target, passed, span)?;
            children.push(self.converted(call, result.ty));
        }
        Ok(Node::new(Op::Choice, children, result.ty, span).primitive(result.primitive).after(steps))
    }

    /// A new object whose constructor has yet to run.
    pub(super) fn allocate(&mut self, class: &'c Class, span: &Span) -> Node {
        let mut fields = vec![Val::NULL; hidden_fields(class)];
        for owner in class.lineage(self.compiler).into_iter().rev() {
            fields.extend(owner.instance_fields().map(|field| match &field.kind {
                MemberKind::Field { kind, .. } if kind.dimensions == 0 => {
                    Ty::primitive(kind.name.text()).map_or(Val::NULL, Val::zero)
                }
                _ => Val::NULL,
            }));
        }
        let overrides = Blueprint::OVERRIDES.map(|(name, count)| {
            let mut routines = self.inherited(class, name).into_iter();
            routines
                .find(|own| own.syntax.parameters.len() == count && own.syntax.body.is_some())
                .map(|own| own.method.clone())
        });
        // Functions of the table call those, so they are checked, and have effects, as if they were called here.
        let calls = overrides
            .iter()
            .flatten()
            .map(|method| Node::statement(Op::Invoke(method.clone()), Vec::new(), span));
        let never = Node::when(Node::constant(Val::boolean(false), span), Node::block(calls.collect(), span));
        let blueprint = Node::constant(Val::new_object(Blueprint::new(class.ty, &fields, overrides)), span);
        self.apply(operator("new"), vec![blueprint], class.ty, span).after(vec![never]).primitive(true)
    }

    pub(super) fn call_constructor(
        &mut self,
        class: &'c Class,
        this: Node,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        match self.resolve_call(class.methods("new"), name, arguments, span)? {
            Some((routine, arguments)) => {
                self.invoke(routine, [this].into_iter().chain(arguments).collect(), span)
            }
            None => Ok(unknown(span)),
        }
    }

    pub(super) fn construct_own(
        &mut self,
        class: &'c Class,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        if class.syntax.is_enum {
            return Err(name.error(format!("`{}` is an enum, so it has only its constants", name.text())));
        }
        self.construct_with(class, Vec::new(), name, arguments, span)
    }

    /// The constant of an enum that has this name and ordinal.
    pub(super) fn construct_constant(
        &mut self,
        class: &'c Class,
        own: [Val; 2],
        name: &Span,
        arguments: &[Expr],
    ) -> Result<Node> {
        self.construct_with(class, own.into(), name, arguments, name)
    }

    fn construct_with(
        &mut self,
        class: &'c Class,
        hidden: Vec<Val>,
        name: &Span,
        arguments: &[Expr],
        span: &Span,
    ) -> Result<Node> {
        let (object, mut steps) = (self.allocate(class, span), Vec::new());
        let object = self.store(object, &mut steps);
        for (position, value) in hidden.into_iter().enumerate() {
            let field = Field { position, declared: Declared::boxed(value.ty()) };
            steps.push(field.write(object.read(span), Node::constant(value, span), span));
        }
        steps.push(self.call_constructor(class, object.read(span), name, arguments, span)?);
        Ok(object.read(span).after(steps))
    }

    /// `values()` or `valueOf(name)`.
    fn call_enum(&mut self, class: &'c Class, name: &Span, arguments: &[Expr], span: &Span) -> Result<Node> {
        let constants =
            class.syntax.members.iter().filter(|member| matches!(member.kind, MemberKind::Constant(_)));
        let constants = constants.map(|constant| Node::get(class.place(&constant.name), class.ty, span));
        let all = self.make_array("{}", constants.collect(), Ty::array_of(class.ty), span);
        match (name.text(), arguments) {
            ("values", []) => Ok(all),
            ("valueOf", [wanted]) => {
                let wanted = self.value_as(wanted, Declared::boxed(Ty::String));
                Ok(self.apply(operator("valueOf"), vec![all, wanted], class.ty, span))
            }
            _ => Err(name.error(format!("`{}` doesn't take {} arguments", name.text(), arguments.len()))),
        }
    }
}
