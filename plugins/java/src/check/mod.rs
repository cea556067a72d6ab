//! The checker, which turns a syntax tree into a typed one. It notes each mistake and goes on.

mod assign;
mod calls;
mod carry;
mod code;
mod convert;
mod decimals;
mod dynamic;
mod expression;
mod formats;
mod inline;
mod instances;
mod instants;
mod jars;
mod names;
mod numbers;
mod operators;
mod routines;
mod rows;
mod statement;
mod type_names;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

pub use code::Row;
pub use routines::Routines;
use rowmill_sdk::{Error, Result, indexmap::IndexMap, language::NamesRef};
pub use rows::{RowCode, compile_rows};

use crate::{
    compiler::Compiler,
    run::{Program, visit_all},
    syntax::Span,
    tree::{Body, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// A type as a declaration gives it.
#[derive(Clone, Copy)]
struct Declared {
    ty: Ty,
    primitive: bool,
}

/// Anything that a name can stand for and that holds a value.
#[derive(Clone)]
struct Variable {
    place: Place,
    declared: Declared,
}

/// Something whose columns are named as `table.column`.
struct Table {
    names: Vec<String>,
    columns: IndexMap<String, Variable>,
    /// Whether its columns need no prefix.
    bare: bool,
    /// How each column spells a date.
    patterns: Vec<Option<String>>,
}

pub struct Checker<'c> {
    compiler: &'c Compiler,
    names: Option<&'c NamesRef>,
    /// The routine that the code is in.
    class: Option<&'c routines::Class>,
    /// The call that the library's code at hand stands for.
    inlining: Option<Rc<inline::Inlining<'c>>>,
    /// How many calls and lambdas have been inlined.
    inlined: usize,
    /// Whether integers wrap round, as in Java, because the job says so or the code computes a hash.
    wraps: bool,
    /// Whether a class that needs the JVM is a mistake for now, so that none starts.
    avoids_jvm: Cell<bool>,
    mistakes: Vec<Error>,
    slots: Vec<Ty>,
    instants: RefCell<instants::Instants>,
    tables: Vec<Table>,
    /// Those in scope, the innermost last.
    locals: Vec<(Span, Variable)>,
    flow: statement::Flow,
    /// The kept value whose formula is being checked. In arithmetic it starts from zero.
    accumulator: Option<usize>,
}

impl<'c> Checker<'c> {
    pub fn new(compiler: &'c Compiler, names: Option<&'c NamesRef>) -> Self {
        names.inspect(|names| compiler.jars.connect(names));
        Self {
            compiler,
            names,
            class: None,
            inlining: None,
            inlined: 0,
            wraps: compiler.zone.job.wraps_integers,
            avoids_jvm: Cell::new(false),
            mistakes: Vec::new(),
            slots: Vec::new(),
            instants: RefCell::default(),
            tables: Vec::new(),
            locals: Vec::new(),
            flow: statement::Flow::default(),
            accumulator: None,
        }
    }

    /// Makes a program of `code` and of the routines that it needs, unless any has a mistake.
    pub fn finish(&self, code: Node) -> Result<Program> {
        let (routines, mut mistakes) = (&self.compiler.routines, self.mistakes.clone());
        let classes = routines.needed_by(&code, self.compiler);
        let roots = classes.iter().map(|class| class.initialiser(&code.span)).collect::<Vec<_>>();
        for root in roots.iter().chain([&code]) {
            let enter = |method: &Arc<_>| mistakes.extend(self.compiler.check(method).err());
            visit_all(root, enter, |_, _| {});
        }
        let mut mistakes: Vec<Error> = mistakes.into_iter().flat_map(Error::into_each).collect();
        let mut seen = std::collections::HashSet::new();
        mistakes.retain(|mistake| seen.insert((mistake.place.clone(), mistake.message.clone())));
        Error::all(mistakes)?;
        let classes = classes.iter().map(|class| class.to_initialise()).collect();
        let body = Body { node: code, slots: self.slots.clone(), outputs: Vec::new() };
        Ok(Program::new(body, self.compiler.zone.clone(), classes))
    }

    /// Notes a mistake, and gives a node that stands in for what has it.
    fn mistake(&mut self, error: Error, span: &Span) -> Node {
        self.mistakes.push(error);
        unknown(span)
    }

    fn or_mistake(&mut self, checked: Result<Node>, span: &Span) -> Node {
        checked.unwrap_or_else(|error| self.mistake(error, span))
    }

    fn new_slot(&mut self, ty: Ty) -> usize {
        self.slots.push(ty);
        self.slots.len() - 1
    }

    /// Has `steps` store a value, and gives a variable that holds it, so that it is computed once.
    fn store(&mut self, value: Node, steps: &mut Vec<Node>) -> Variable {
        let declared = Declared { ty: value.ty, primitive: value.primitive };
        let place = Place::Slot(self.new_slot(value.ty));
        steps.push(Node::set(place.clone(), value));
        Variable { place, declared }
    }
}

impl Variable {
    fn read(&self, span: &Span) -> Node {
        Node::get(self.place.clone(), self.declared.ty, span).primitive(self.declared.primitive)
    }
}

impl Declared {
    fn boxed(ty: Ty) -> Self {
        Self { ty, primitive: false }
    }

    /// What a variable holds before anything is assigned to it.
    fn initial(self, span: &Span) -> Node {
        Node::constant(if self.primitive { Val::zero(self.ty) } else { Val::NULL }, span).typed(self.ty)
    }
}

fn unknown(span: &Span) -> Node {
    Node::constant(Val::NULL, span).typed(Ty::Unknown)
}

fn is_null(value: Node) -> Node {
    let span = value.span.clone();
    Node::new(Op::IsNull, vec![value], Ty::Boolean, &span)
}

/// The same value, which fails `operation` if it is null.
fn unboxed(value: Node, operation: &Span) -> Node {
    if value.primitive || value.value().is_some_and(|value| !value.is_null()) {
        return value.primitive(true);
    }
    let ty = value.ty;
    Node::new(Op::Unbox, vec![value], ty, operation)
}
