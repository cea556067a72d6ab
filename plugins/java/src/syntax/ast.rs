//! The syntax tree. Runs of operators and of `else if` are flat, so their length costs no depth.

use super::{Parser, Span};
use crate::value::Val;

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum ExprKind {
    Literal(Val),
    Name(Span),
    /// `target.name`, or `target?.name` if it is `safe`.
    Field {
        target: Box<Expr>,
        name: Span,
        safe: bool,
    },
    Call {
        target: Option<Box<Expr>>,
        name: Span,
        arguments: Vec<Expr>,
        safe: bool,
    },
    New(TypeName, Vec<Expr>),
    /// `new int[rows][columns]`.
    NewArray(TypeName, Vec<Expr>),
    /// `new int[] {1, 2}`.
    ArrayOf(TypeName, Vec<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Cast(TypeName, Box<Expr>),
    InstanceOf(Box<Expr>, TypeName),
    Unary(&'static str, Box<Expr>),
    /// Binary operators, which apply from left to right.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    Conditional(Vec<(Expr, Expr)>, Box<Expr>),
    /// `=`, or with an operator `+=` and the like. `x++` is one that gives the old value.
    Assign {
        target: Box<Expr>,
        operator: Option<&'static str>,
        value: Box<Expr>,
        gives_old: bool,
    },
    /// A lambda, or an anonymous class of one method. Its body is a block or an expression.
    Lambda(Vec<Declaration>, Box<Statement>),
    /// `new HashMap<>() {{ put(1, 2); }}`.
    Filled(Box<Expr>, Box<Statement>),
    /// `target::name`.
    Reference(Box<Expr>, Span),
}

impl Expr {
    pub fn name(name: &Span) -> Self {
        Self { kind: ExprKind::Name(name.clone()), span: name.clone() }
    }

    /// A call of one of its methods.
    pub fn call(self, name: Span, arguments: Vec<Self>) -> Self {
        let span = self.span.clone();
        Self { kind: ExprKind::Call { target: Some(self.into()), name, arguments, safe: false }, span }
    }
}

/// A type as it was written, less its package.
#[derive(Clone)]
pub struct TypeName {
    pub name: Span,
    /// All of a name that is written with dots, of which `name` is the last part.
    pub path: Option<Box<str>>,
    pub arguments: Vec<TypeName>,
    pub dimensions: usize,
}

impl TypeName {
    pub fn plain(name: Span) -> Self {
        Self { name, path: None, arguments: Vec::new(), dimensions: 0 }
    }
}

/// A local, a parameter or a field.
#[derive(Clone)]
pub struct Declaration {
    pub kind: TypeName,
    pub name: Span,
    pub value: Option<Expr>,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum StatementKind {
    Expression(Expr),
    Declare(Vec<Declaration>),
    Block(Vec<Statement>),
    If(Vec<(Expr, Statement)>, Option<Box<Statement>>),
    /// `for` and `while`.
    For {
        start: Vec<Statement>,
        condition: Option<Expr>,
        steps: Vec<Statement>,
        body: Box<Statement>,
    },
    DoWhile(Box<Statement>, Expr),
    ForEach(Declaration, Expr, Box<Statement>),
    Switch(Expr, Vec<Case>),
    Try {
        body: Box<Statement>,
        catches: Vec<Catch>,
        finally: Option<Box<Statement>>,
    },
    Synchronized(Box<Statement>),
    Throw(Expr),
    Return(Option<Expr>),
    Break(Option<Span>),
    Continue(Option<Span>),
    Labeled(Span, Box<Statement>),
    /// Where the main code of a tJavaFlex ends, and its row leaves.
    SendRow,
}

#[derive(Clone)]
pub struct Case {
    /// There are none for `default`.
    pub labels: Vec<Expr>,
    pub body: Vec<Statement>,
}

#[derive(Clone)]
pub struct Catch {
    pub classes: Vec<TypeName>,
    pub name: Span,
    pub body: Statement,
}

/// A class, an interface or an enum.
pub struct Class {
    pub name: Span,
    /// The names of the classes that it is declared in, the outermost first.
    pub outer: Vec<Span>,
    pub is_enum: bool,
    /// Whether it has `^` or `>>>`, as a checksum or a cipher does.
    pub mixes_bits: bool,
    pub superclass: Option<Span>,
    pub interfaces: Vec<Span>,
    /// The classes whose static members its file imports.
    pub static_imports: Vec<Span>,
    /// Its own, and those of its methods.
    pub type_parameters: Vec<Span>,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: Span,
    pub is_static: bool,
    pub is_synchronized: bool,
    #[cfg(test)]
    pub is_private: bool,
    pub kind: MemberKind,
}

/// Code is parsed only if the job needs it, so a routine may hold Java that Rowmill can't run.
pub enum MemberKind {
    Field {
        kind: TypeName,
        value: Option<Parser>,
        is_final: bool,
    },
    /// A constant of an enum, and the code after its name.
    Constant(Parser),
    Method(Method),
    Initializer(Parser),
}

/// A method, or a constructor, which is named `new`.
#[derive(Default)]
pub struct Method {
    /// A constructor has none.
    pub result: Option<TypeName>,
    pub parameters: Vec<Declaration>,
    pub variadic: bool,
    pub body: Option<Parser>,
}
