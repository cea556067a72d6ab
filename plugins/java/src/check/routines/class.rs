//! One class that is written in Java, and its members.

use std::sync::{Arc, OnceLock};

use crate::{
    compiler::Compiler,
    run::{Key, Space},
    syntax::{self, Member, MemberKind, Span},
    tree::{Method, Node, Op, Place},
    types::Ty,
    value::Val,
};

pub(in crate::check) struct Class {
    pub syntax: syntax::Class,
    pub ty: Ty,
    pub is_library: bool,
    /// One for each member: the method, or the value of a field that is a constant.
    pub(super) members: Vec<(Arc<Method>, OnceLock<Val>)>,
    pub(super) initialiser: Arc<Method>,
}

/// A method or a constructor.
#[derive(Clone, Copy)]
pub(in crate::check) struct Routine<'c> {
    pub class: &'c Class,
    pub member: &'c Member,
    pub syntax: &'c syntax::Method,
    pub method: &'c Arc<Method>,
}

impl Routine<'_> {
    pub fn is_static(&self) -> bool {
        self.member.is_static
    }

    pub fn takes(&self, count: usize) -> bool {
        let own = self.syntax.parameters.len();
        count == own || (self.syntax.variadic && count + 1 >= own)
    }
}

fn is_field(member: &Member) -> bool {
    matches!(member.kind, MemberKind::Field { .. } | MemberKind::Constant(_))
}

impl Class {
    pub(super) fn new(syntax: syntax::Class, ty: Ty, is_library: bool) -> Self {
        let members = syntax.members.iter().map(|_| (Method::new(), OnceLock::new())).collect();
        Self { syntax, ty, is_library, members, initialiser: Method::new() }
    }

    /// Its name among types.
    pub fn name(&self) -> &'static str {
        self.ty.class()
    }

    pub fn simple_name(&self) -> &str {
        self.syntax.name.text()
    }

    /// It and the classes whose members it has, the nearest first.
    pub fn lineage<'c>(&'c self, compiler: &'c Compiler) -> Vec<&'c Self> {
        if self.is_library { vec![self] } else { compiler.routines.lineage(self.ty).collect() }
    }

    /// A call of the code that gives its static fields their first values.
    pub fn initialiser(&self, span: &Span) -> Node {
        Node::statement(Op::Invoke(self.initialiser.clone()), Vec::new(), span)
    }

    pub fn to_initialise(&self) -> (String, Arc<Method>) {
        (self.name().into(), self.initialiser.clone())
    }

    /// The fields that it gives each object.
    pub fn instance_fields(&self) -> impl Iterator<Item = &Member> {
        self.syntax.members.iter().filter(|member| is_field(member) && !member.is_static)
    }

    /// Whether the library has its objects, and not merely more methods for the table's.
    pub fn has_state(&self) -> bool {
        self.instance_fields().next().is_some()
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.syntax.members.iter().filter(|member| is_field(member)).map(|member| member.name.text())
    }

    /// A field that it declares, and its value if that is a constant.
    pub fn field(&self, name: &str) -> Option<(&Member, Option<&Val>)> {
        let mut members = self.syntax.members.iter().zip(&self.members);
        members
            .find(|(own, _)| is_field(own) && own.name.text() == name)
            .map(|(own, (_, value))| (own, value.get()))
    }

    pub fn has_field(&self, name: &str, compiler: &Compiler) -> bool {
        self.lineage(compiler).iter().any(|class| class.field(name).is_some())
    }

    /// Where a static field is.
    pub fn place(&self, field: &Span) -> Place {
        Place::Variable(Key(Space::Static, format!("{}.{}", self.name(), field.text()).into()))
    }

    pub(super) fn routines(&self) -> impl Iterator<Item = Routine<'_>> {
        self.syntax.members.iter().zip(&self.members).filter_map(|(member, (method, _))| match &member.kind {
            MemberKind::Method(syntax) => Some(Routine { class: self, member, syntax, method }),
            _ => None,
        })
    }

    pub fn method_names(&self) -> impl Iterator<Item = &str> {
        self.routines().map(|routine| routine.member.name.text())
    }

    /// Those of this name that it declares.
    pub fn methods<'c>(&'c self, name: &str) -> impl Iterator<Item = Routine<'c>> + use<'c> {
        self.routines().filter(|routine| routine.member.name.text() == name).collect::<Vec<_>>().into_iter()
    }

    pub fn has_method(&self, name: &str, compiler: &Compiler) -> bool {
        (self.syntax.is_enum && matches!(name, "values" | "valueOf"))
            || self.lineage(compiler).iter().any(|class| class.method_names().any(|own| own == name))
    }
}
