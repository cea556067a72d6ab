//! What machine code calls.
//!
//! Each function here has the signature [`Direct`], and relies on the emitter for these rules:
//!
//! - The operands are as many as the node has children, unless the function says otherwise.
//! - Each operand is a primitive, or has the words of a value in a register that lives until the call ends.
//! - [`Out`] is null, or a register of the running thread's own frames.
//!
//! Only machine code can make [`Operands`] or [`Out`], so safe Rust can't break the rules.

#![allow(unsafe_code, reason = "machine code passes addresses")]

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
};

use super::{Kind, Operand, Register, Unit};
use crate::{
    exception::Thrown,
    limits::with_stack,
    objects::Builder,
    operators::is_already,
    run::{Exit, Walker, walker},
    table::{Fault, Row},
    tree::{Node, Op},
    types::Ty,
    value::{Class, Val},
};

/// What one run of a unit works with.
pub struct Context<'c, 'w> {
    /// The rounds of loops and the calls that are left until [`tick`].
    pub(super) fuel: i64,
    /// The address of the registers that hold the variables which the unit only reads.
    pub(super) variables: u64,
    pub(super) walker: &'c mut Walker<'w>,
    pub(super) unit: &'c Unit,
    /// The frames of recursive calls that have returned, for the next ones.
    pub(super) spare_frames: &'c mut Vec<Box<[Register]>>,
    pub(super) thrown: Option<Box<Thrown>>,
    /// A panic can't unwind through machine code, so it leaves as a fatal exception and is then resumed.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

/// Puts the calling convention of machine code between the tokens in brackets and the `fn` after them.
///
/// An [`Operand`] must come back in two registers. The convention of Windows on x86-64 would pass it in memory.
macro_rules! with_abi {
    ([$($before:tt)*] $($function:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        $($before)* extern "sysv64" $($function)*
        #[cfg(not(target_arch = "x86_64"))]
        $($before)* extern "C" $($function)*
    };
}
pub(crate) use with_abi;

with_abi! { [pub type Direct =] fn(&mut Context, &Node, Operands, Out) -> Operand; }

// A compiled method or statement. After the context come its frame, and last the depth of calls.
with_abi! { [pub(super) type Compiled = unsafe] fn(&mut Context, *mut Register, Operands, Out, u64) -> Operand; }

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Operands(pub(super) *mut Val);

/// Where a result goes, unless it is a primitive or isn't needed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out(pub(super) *mut Register);

impl Operands {
    /// The first `count`. They must not be used once [`Out`] has been written.
    #[inline(always)]
    fn first<'v>(self, count: usize) -> &'v [Val] {
        // SAFETY: the emitter has written an operand for each position that the function reads.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }

    #[inline(always)]
    fn at<'v>(self, position: usize) -> &'v Val {
        &self.first(position + 1)[position]
    }

    /// The address that an operand has as a `long`.
    #[inline(always)]
    fn address<T>(self, position: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.at(position).words()[1] as usize)
    }
}

impl Out {
    #[inline(always)]
    fn change<T>(self, change: impl FnOnce(&mut Register) -> T) -> Option<T> {
        // SAFETY: no other thread knows the register, and no borrow of an operand outlives its use.
        unsafe { self.0.as_mut() }.map(change)
    }

    /// Stores a result, or gives it if it is a primitive and has nowhere to go.
    #[inline(always)]
    fn deliver(self, value: Val) -> Operand {
        match Operand::of(&value).filter(|_| self.0.is_null()) {
            Some(primitive) => primitive,
            None => self.store(value),
        }
    }

    #[inline(always)]
    fn store(self, value: Val) -> Operand {
        self.change(
            #[inline(always)]
            |register| register.set(value),
        );
        Operand::NULL
    }
}

impl Context<'_, '_> {
    #[inline(always)]
    fn guard(&mut self, work: impl FnOnce(&mut Self) -> Operand) -> Operand {
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| self.panicked(panic))
    }

    #[cold]
    fn panicked(&mut self, panic: Box<dyn Any + Send>) -> Operand {
        self.panic = Some(panic);
        self.throw(Thrown::fatal(rowmill_sdk::Error::new("a function panicked")))
    }

    #[cold]
    fn throw(&mut self, thrown: Box<Thrown>) -> Operand {
        self.thrown = Some(thrown);
        Operand::THROWN
    }

    #[cold]
    fn fail(&mut self, fault: Fault, node: &Node, operands: Operands) -> Operand {
        self.throw(walker::explain(fault, node, |position| operands.at(position).is_null()))
    }

    #[inline(always)]
    fn finish(&mut self, outcome: Result<Val, Exit>, out: Out) -> Operand {
        match outcome {
            Ok(value) => out.deliver(value),
            Err(Exit::Throw(thrown)) => self.throw(thrown),
            Err(Exit::Jump(_)) => Operand::NULL,
        }
    }
}

/// The body of each function's [`Direct`] entry. It copies no argument.
#[inline(always)]
pub fn call_directly(
    context: &mut Context,
    node: &Node,
    operands: Operands,
    out: Out,
    call: impl FnOnce(Row) -> Result<Val, Fault>,
) -> Operand {
    context.guard(|context| match call(context.walker.row(operands.first(node.children.len()), node.ty)) {
        Ok(value) => out.deliver(value),
        Err(fault) => context.fail(fault, node, operands),
    })
}

/// Defines functions with the signature [`Direct`].
macro_rules! entries {
    ($($(#[$doc:meta])* fn $name:ident($context:ident, $node:pat, $operands:pat, $out:pat) $body:block)*) => {$(
        with_abi! {
            [$(#[$doc])* pub(super)] fn $name(context: &mut Context, node: &Node, operands: Operands, out: Out) -> Operand {
                let ($node, $operands, $out) = (node, operands, out);
                context.guard(|$context| $body)
            }
        }
    )*};
}

/// An exception that waits in a register for a `finally` block to end.
struct Pending(Box<Thrown>);

impl Class for Pending {
    const TYPE: Ty = Ty::Object;
}

entries! {
    /// Has the walker do a node's operation on the values of its children.
    fn operate(context, node, operands, out) {
        let values = operands.first(node.children.len()).iter().cloned();
        let outcome = context.walker.operate_on(node, values);
        context.finish(outcome, out)
    }

    fn concat(context, node, operands, out) {
        let outcome = context.walker.spell(node, |position, text, zone| operands.at(position).write(text, zone));
        context.finish(outcome, out)
    }

    /// Copies its one operand.
    fn copy(_context, _, operands, out) {
        out.store(operands.at(0).clone_locally())
    }

    /// Moves a value. Its one operand is the address of a register that could be an [`Out`].
    fn transfer(_context, _, operands, out) {
        out.store(Out(operands.address(0)).change(Register::take).unwrap_or_default())
    }

    /// Whether its one operand has the node's type as it is.
    fn has_type(_context, node, operands, _) {
        Operand { word: is_already(operands.at(0), &node.ty).into(), kind: Kind::Boolean }
    }

    /// Lets a string have a view. Its one operand is the address of the register.
    fn decode(_context, _, operands, _) {
        // SAFETY: the register lives until the call ends. Those that threads share are constants, which are decoded,
        // and rows, which are arrays, so none of them is changed.
        if unsafe { &*operands.address::<Register>(0) }.can_decode() {
            Out(operands.address(0)).change(Register::miss);
        }
        Operand::NULL
    }

    /// `StringBuilder.append`, with no result.
    fn append(context, node, operands, _) {
        let Some(builder) = operands.at(0).object::<Builder>() else {
            return context.fail(Fault::Null, node, operands);
        };
        let appended = builder.append(operands.at(1), context.walker.env().zone());
        appended.map_or_else(|error| context.fail(error.into(), node, operands), |()| Operand::NULL)
    }

    /// Asks whether to stop, now that the fuel is used up. It has no operands.
    fn tick(context, node, _, out) {
        context.fuel = Unit::FUEL;
        let outcome = context.walker.tick(Unit::FUEL as usize, node);
        context.finish(outcome.map(|()| Val::NULL), out)
    }

    /// Throws for a node that is null where it is a condition or a primitive. It has no operands.
    fn throw_null(context, node, _, _) {
        context.finish(Err(walker::null(node, node)), Out(std::ptr::null_mut()))
    }

    /// Throws for a call that is nested too deep. It has no operands.
    fn throw_overflow(context, node, _, out) {
        context.finish(Err(walker::too_deep(node)), out)
    }

    /// Gives the position of the handler for the exception, whose object goes out. Past the handlers is
    /// one that no handler catches, and -1 is a fatal one. It has no operands.
    fn catch(context, node, _, out) {
        let (Op::Try(handlers), Some(thrown)) = (&node.op, context.thrown.as_ref().filter(|thrown| !thrown.is_fatal()))
        else {
            return Operand { word: u64::MAX, kind: Kind::Int };
        };
        let (position, object) = walker::handler_for(thrown, handlers).unwrap_or((handlers.len(), Val::NULL));
        out.store(object);
        Operand { word: position as u64, kind: Kind::Int }
    }

    /// Puts the exception aside. It has no operands.
    fn suspend(context, _, _, out) {
        out.store(context.thrown.take().map(Pending).map(Val::new_object).unwrap_or_default())
    }

    /// Throws the exception that its one operand holds.
    fn resume(context, _, operands, _) {
        context.thrown = operands.at(0).object::<Pending>().map(|pending| pending.0.clone());
        Operand::THROWN
    }

    /// Calls a method with new frames and with room on the stack. After the arguments come two operands:
    /// the method's address and the depth of calls.
    fn call_deeper(context, node, operands, out) {
        let [method, depth] = [0, 1].map(|extra| operands.at(node.children.len() + extra).words()[1]);
        // SAFETY: the emitter has taken the address of one of the unit's methods.
        let method = unsafe { std::mem::transmute::<*const u8, Compiled>(method as *const u8) };
        let mut frames = context.spare_frames.pop().unwrap_or_else(|| context.unit.new_frames());
        // SAFETY: the frames and the stack last for as many calls as may be made before the next of these.
        let result = with_stack(context.unit.stack_levels, || unsafe {
            method(context, frames.as_mut_ptr(), operands, out, depth)
        });
        context.spare_frames.push(frames);
        result
    }
}
