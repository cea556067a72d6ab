//! A compiled statement, and the way into it.

#![allow(unsafe_code, reason = "it runs machine code")]

use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(feature = "machine-code")]
use super::emit::emit;
use super::{Context, Kind, Operands, Out, Register, register::address_of, runtime::Compiled};
use crate::{
    limits::with_stack,
    run::{Exit, Walker},
    tree::{Body, Node},
    value::Val,
};

pub struct Unit {
    /// What tells it from all others.
    number: usize,
    /// The address of the statement. The code holds those of the nodes under it.
    statement: u64,
    entry: Compiled,
    layout: Layout,
    /// The room that the code needs on the stack, for [`with_stack`].
    pub(super) stack_levels: usize,
    _owner: Box<dyn Send + Sync>,
}

/// The memory that a unit needs.
#[derive(Default)]
pub(super) struct Layout {
    /// The slots that the walker passes in the first registers, and takes back.
    pub shared_objects: Vec<usize>,
    /// The slots that it passes as operands.
    pub shared_primitives: Vec<usize>,
    /// The registers and the stack that last from the entry, or from one `call_deeper`, to the next.
    pub registers: usize,
    pub stack_bytes: usize,
    /// How many variables are read once and then kept.
    pub variables: usize,
    #[allow(clippy::vec_box, reason = "the code holds their addresses")]
    pub constants: Vec<Box<Register>>,
}

/// Machine code, as the emitter gives it.
pub(super) struct Emitted {
    pub entry: *const u8,
    pub layout: Layout,
    /// What frees the code when it is dropped.
    pub owner: Box<dyn Send + Sync>,
}

#[cfg(not(feature = "machine-code"))]
fn emit(_statement: &Node, _body: &Body) -> Option<Emitted> {
    None
}

/// The registers of the units that one walker has run. They are kept, since a unit runs for row after row.
#[derive(Default)]
#[allow(clippy::vec_box, reason = "one is taken out for each run")]
pub struct Memories(Vec<Box<Memory>>);

struct Memory {
    unit: usize,
    frames: Box<[Register]>,
    spare_frames: Vec<Box<[Register]>>,
    /// The primitives that the statement shares with the walker.
    primitives: Box<[Val]>,
    variables: Box<[Register]>,
    /// The [version](crate::run::Env::version) at which `variables` were read.
    version: Option<u64>,
    fuel: i64,
}

impl Unit {
    /// The rounds of loops and the calls between two looks at whether the job is to stop.
    pub(super) const FUEL: i64 = 1 << 14;

    /// There is none where machine code can't run, or if the statement is too large to be worth it.
    #[cold]
    pub fn compile(statement: &Node, body: &Body) -> Option<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        if !super::IS_AVAILABLE {
            return None;
        }
        let Emitted { entry, layout, owner } = with_stack(512, || emit(statement, body))?;
        #[cfg(test)]
        super::COMPILED.set(super::COMPILED.get() + 1);
        Some(Self {
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            statement: address_of(statement),
            // SAFETY: the emitter gives every function this signature.
            entry: unsafe { std::mem::transmute::<*const u8, Compiled>(entry) },
            stack_levels: layout.stack_bytes.div_ceil(1 << 10),
            layout,
            _owner: owner,
        })
    }

    pub(super) fn new_frames(&self) -> Box<[Register]> {
        (0..self.layout.registers).map(|_| Register::default()).collect()
    }

    fn new_memory(&self) -> Box<Memory> {
        Box::new(Memory {
            unit: self.number,
            frames: self.new_frames(),
            spare_frames: Vec::new(),
            primitives: vec![Val::NULL; self.layout.shared_primitives.len()].into(),
            variables: (0..self.layout.variables).map(|_| Register::default()).collect(),
            version: None,
            fuel: Self::FUEL,
        })
    }

    /// Does what [`Walker::perform`] would with `statement`, which it was compiled from.
    pub fn run(&self, statement: &Node, walker: &mut Walker) -> Result<(), Exit> {
        assert_eq!(address_of(statement), self.statement, "a tree doesn't move once it has run");
        let memories = &mut walker.memories.0;
        let known = memories.iter().rposition(|memory| memory.unit == self.number);
        let mut memory = known.map_or_else(|| self.new_memory(), |position| memories.swap_remove(position));
        let version = walker.env().version();
        if memory.version.replace(version) != Some(version) {
            memory.variables.iter_mut().for_each(|register| register.is_missing = true);
        }
        let slots = walker.slots();
        for (register, &slot) in memory.frames.iter_mut().zip(&self.layout.shared_objects) {
            register.set(std::mem::take(&mut slots[slot]));
        }
        for (operand, &slot) in memory.primitives.iter_mut().zip(&self.layout.shared_primitives) {
            let (kind, word) = slots[slot].as_primitive().unwrap_or_default();
            *operand = Val::plain(kind, word);
        }

        let outcome = self.enter(&mut memory, walker);

        let slots = walker.slots();
        for (register, &slot) in memory.frames.iter_mut().zip(&self.layout.shared_objects) {
            slots[slot] = register.take();
        }
        for (operand, &slot) in memory.primitives.iter().zip(&self.layout.shared_primitives) {
            slots[slot] = operand.clone();
        }
        walker.memories.0.push(memory);
        outcome
    }

    #[inline]
    fn enter(&self, memory: &mut Memory, walker: &mut Walker) -> Result<(), Exit> {
        let depth = walker.calls as u64;
        let mut context = Context {
            fuel: memory.fuel,
            variables: address_of(memory.variables.as_mut_ptr()),
            walker,
            unit: self,
            spare_frames: &mut memory.spare_frames,
            thrown: None,
            panic: None,
        };
        let (frames, primitives) = (memory.frames.as_mut_ptr(), Operands(memory.primitives.as_mut_ptr()));
        // SAFETY: the memory and the stack have the sizes that the emitter asked for, and the nodes that
        // the code names live as long as the statement, which the caller has borrowed.
        let result = with_stack(self.stack_levels, || unsafe {
            (self.entry)(&mut context, frames, primitives, Out(std::ptr::null_mut()), depth)
        });
        memory.fuel = context.fuel;
        if let Some(panic) = context.panic {
            std::panic::resume_unwind(panic);
        }
        match (result.kind, context.thrown) {
            (Kind::Thrown, Some(thrown)) => Err(Exit::Throw(thrown)),
            (Kind::Jump, _) => Err(Exit::Jump(result.word as u32)),
            _ => Ok(()),
        }
    }
}
