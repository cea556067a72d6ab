//! The syntax tree. Runs of operators and of `else if` are flat, so their length costs no depth.

use super::{Parser, Span};
use crate::value::Val;

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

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
}

/// A type as it was written, less its package.
#[derive(Clone)]
pub struct TypeName {
    pub name: Span,
    pub arguments: Vec<TypeName>,
    pub dimensions: usize,
}

/// A local, a parameter or a field.
pub struct Declaration {
    pub kind: TypeName,
    pub name: Span,
    pub value: Option<Expr>,
}

pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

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
    Throw(Expr),
    Return(Option<Expr>),
    Break(Option<Span>),
    Continue(Option<Span>),
    Labeled(Span, Box<Statement>),
    /// Where the main code of a tJavaFlex ends, and its row leaves.
    SendRow,
}

pub struct Case {
    /// There are none for `default`.
    pub labels: Vec<Expr>,
    pub body: Vec<Statement>,
}

pub struct Catch {
    pub classes: Vec<TypeName>,
    pub name: Span,
    pub body: Statement,
}

/// The static members of a routine.
pub struct Class {
    pub name: Span,
    pub members: Vec<Member>,
}

/// Code is parsed only if the job needs it, so a routine may hold Java that Rowmill can't run.
pub enum Member {
    Field { kind: TypeName, name: Span, value: Option<Parser>, constant: bool },
    Method { result: TypeName, name: Span, parameters: Vec<Declaration>, variadic: bool, body: Parser },
    Initializer(Parser),
}
