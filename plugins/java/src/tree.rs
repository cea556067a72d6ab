//! The typed tree, which the checker makes and the evaluators run.
//!
//! It is much smaller than Java: every operator, conversion and method is a [`Op::Call`], and
//! `break`, `continue` and `return` are each a [`Op::Jump`].

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use foldhash::HashMap;
use rowmill_sdk::{Error, Result, language};
use smol_str::SmolStr;

use crate::{
    heap::share_all,
    native::Tier,
    run::{Key, Zone},
    syntax::Span,
    table::Function,
    types::Ty,
    value::{Prepare, Val},
};

pub struct Node {
    pub op: Op,
    pub children: Vec<Node>,
    /// A statement's is `Void`.
    pub ty: Ty,
    /// Whether Java would take it for a primitive, which is never null.
    pub primitive: bool,
    /// The number of levels in it.
    pub depth: usize,
    pub span: Span,
}

pub enum Op {
    Constant(Val),
    Get(Place),
    /// Stores its child, and gives it.
    Set(Place),
    Call(&'static Function),
    Invoke(Arc<Method>),
    /// Calls a function that another pack offers.
    Foreign(Box<language::Function>),
    /// Compiles the pattern that its child spells.
    Prepare(Patterns),
    Concat,
    IsNull,
    /// Gives its child, or fails if that is null.
    Unbox,
    /// `&&` if it holds `false`, and `||` if it holds `true`: the first child with that value decides.
    Logic(bool),
    /// Conditions and their values in turn, and last the value for when none holds.
    Choice,
    /// Gives its last child.
    Block,
    /// Runs its second child for as long as its first holds.
    Loop(Tier),
    /// Runs its child, which a jump to this label ends.
    Labeled(u32),
    Jump(u32),
    /// The body, a child for each handler, and the `finally` block.
    Try(Vec<Handler>),
    Throw,
    /// Sends its children on as a row.
    SendRow,
    /// Has the column evaluator leave its child to the tree walker, or to machine code.
    RowByRow(Slots, Tier),
}

/// Where a value is stored.
#[derive(Clone)]
pub enum Place {
    /// A column, a local or a temporary value of the row or the call at hand.
    Slot(usize),
    /// What lasts from row to row, for one run of the subjob.
    Kept(usize),
    /// A slot that holds a column of a lookup's row, and remembers what is assigned to that row.
    Stored {
        slot: usize,
        identity: usize,
    },
    Variable(Key),
}

pub struct Handler {
    pub classes: Vec<&'static str>,
    /// Where the exception is put.
    pub slot: usize,
}

/// The slots that some code needs filled, and those that it leaves for other code.
pub struct Slots {
    pub before: Vec<usize>,
    pub after: Vec<usize>,
}

/// Code with a frame of its own.
pub struct Body {
    pub node: Node,
    /// The type of each slot. A method's parameters come first, and then its result.
    pub slots: Vec<Ty>,
    /// The slots that are read once it has run: a method's result, or a program's columns.
    pub outputs: Vec<usize>,
}

/// A routine's method, or the code that initialises its class.
pub struct Method {
    /// What tells it from all others.
    pub number: usize,
    /// It is set once a program is known to need it.
    pub body: OnceLock<Result<Body, Error>>,
    pub tier: Tier,
}

impl Method {
    pub fn new() -> Arc<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { number, body: OnceLock::new(), tier: Tier::default() })
    }

    /// Its body, unless that has a mistake.
    pub fn checked(&self) -> Option<&Body> {
        self.body.get()?.as_ref().ok()
    }
}

/// The compiled forms of a pattern that changes from row to row.
pub struct Patterns {
    prepare: Prepare,
    compiled: Mutex<HashMap<SmolStr, Val>>,
}

impl Patterns {
    const KEPT: usize = 512;

    pub fn new(prepare: Prepare) -> Self {
        Self { prepare, compiled: Mutex::default() }
    }

    pub fn get(&self, text: &Val, zone: &Zone) -> Result<Val> {
        let Some(text) = text.as_str() else { return Ok(Val::NULL) };
        if let Some(known) = self.compiled.lock()?.get(text) {
            return Ok(known.clone());
        }
        let pattern = (self.prepare)(text, zone)?;
        let mut compiled = self.compiled.lock()?;
        if compiled.len() >= Self::KEPT {
            compiled.clear();
        }
        share_all();
        compiled.insert(text.into(), pattern.clone());
        Ok(pattern)
    }
}

impl Node {
    pub fn new(op: Op, children: Vec<Self>, ty: Ty, span: &Span) -> Self {
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let primitive = matches!(op, Op::IsNull | Op::Unbox | Op::Logic(_));
        Self { op, children, ty, primitive, depth, span: span.clone() }
    }

    pub fn constant(value: Val, span: &Span) -> Self {
        // Code may be checked while other code is running on this thread.
        share_all();
        let ty = value.ty();
        Self::new(Op::Constant(value), Vec::new(), ty, span).primitive(ty.has_primitive())
    }

    pub fn get(place: Place, ty: Ty, span: &Span) -> Self {
        Self::new(Op::Get(place), Vec::new(), ty, span)
    }

    pub fn set(place: Place, value: Self) -> Self {
        let (ty, primitive, span) = (value.ty, value.primitive, value.span.clone());
        Self::new(Op::Set(place), vec![value], ty, &span).primitive(primitive)
    }

    pub fn statement(op: Op, children: Vec<Self>, span: &Span) -> Self {
        Self::new(op, children, Ty::Void, span)
    }

    pub fn block(statements: Vec<Self>, span: &Span) -> Self {
        Self::statement(Op::Block, statements, span)
    }

    /// An `if` with no `else`.
    pub fn when(condition: Self, then: Self) -> Self {
        let span = condition.span.clone();
        Self::statement(Op::Choice, vec![condition, then, Self::block(Vec::new(), &span)], &span)
    }

    /// The same value, once `steps` have run.
    pub fn after(self, mut steps: Vec<Self>) -> Self {
        if steps.is_empty() {
            return self;
        }
        let (ty, primitive, span) = (self.ty, self.primitive, self.span.clone());
        steps.push(self);
        Self::new(Op::Block, steps, ty, &span).primitive(primitive)
    }

    /// The same operation with one more operand, which makes it as long as `span`.
    pub fn with_child(mut self, child: Self, span: &Span) -> Self {
        (self.depth, self.span) = (self.depth.max(child.depth + 1), span.clone());
        self.children.push(child);
        self
    }

    pub fn primitive(self, primitive: bool) -> Self {
        Self { primitive, ..self }
    }

    pub fn typed(self, ty: Ty) -> Self {
        Self { ty, ..self }
    }

    pub fn value(&self) -> Option<&Val> {
        match &self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// It and all the nodes under it, in no particular order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|node| waiting.extend(&node.children)))
    }
}
