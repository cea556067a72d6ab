//! One function: its slots, its way in and its way out.

use cranelift_codegen::ir::{
    Block, Function, InstBuilder, SigRef, StackSlot, StackSlotData, StackSlotKind, Value,
    types::{I8, I64},
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_module::Module;

use super::{
    Shared,
    control::Scope,
    values::{Given, Primitive, TAG, WORD, machine_type},
};
use crate::{
    native::{
        Kind,
        slots::{self, Usage},
    },
    tree::{Body, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// Where a slot is kept.
#[derive(Clone, Copy)]
pub enum Home {
    /// Nothing has been written to it yet.
    Unplaced,
    Primitive {
        kind: Kind,
        value: Variable,
        is_null: Option<Variable>,
    },
    /// The register at this position in the frame.
    Register(usize),
    /// The register at this address: the caller's, or the one that the slot's only value came in.
    Alias(Value),
}

pub struct Emitter<'e, 'n> {
    pub shared: &'e mut Shared<'n>,
    pub builder: FunctionBuilder<'e>,
    pub body: &'n Body,
    pub usage: Vec<Usage>,
    pub homes: Vec<Home>,
    /// The slots that the code around the function reads or fills.
    pub is_shared: Vec<bool>,
    pub context: Value,
    pub frame: Value,
    pub depth: Value,
    /// How many registers are in use at this point, and at most.
    pub registers_used: usize,
    pub registers: usize,
    /// Where the operands of calls are written.
    pub operands: StackSlot,
    pub direct: SigRef,
    /// Where an exception goes.
    pub handler: Block,
    /// The labels and the `finally` blocks around the code at hand, the innermost last.
    pub scopes: Vec<Scope>,
    /// How many loops are around it.
    pub loops: usize,
    /// The way out. Its parameters are the result.
    pub exit: Block,
}

impl<'n> Emitter<'_, 'n> {
    /// Fills `function` with a statement, or with `arguments` a method. Gives its number of registers.
    pub fn emit(
        shared: &mut Shared<'n>,
        function: &mut Function,
        body: &'n Body,
        code: &'n Node,
        arguments: Option<usize>,
    ) -> usize {
        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(function, &mut scratch);
        let [entry, handler, exit] = [(); 3].map(|()| builder.create_block());
        builder.append_block_params_for_function_params(entry);
        builder.append_block_params_for_function_returns(exit);
        builder.set_cold_block(handler);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let [context, frame, passed, out, depth] = std::array::from_fn(|at| builder.block_params(entry)[at]);
        // A call that needs new frames has two more operands than children.
        let most_operands = 2 + code.descendants().map(|node| node.children.len()).max().unwrap_or(0);
        let room = (most_operands * size_of::<Val>()) as u32;
        let mut emitter = Emitter {
            operands: builder.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                room,
                3,
            )),
            direct: builder.import_signature(shared.signature(4)),
            usage: slots::usage(code, body.slots.len()),
            homes: vec![Home::Unplaced; body.slots.len()],
            is_shared: vec![false; body.slots.len()],
            registers_used: 0,
            registers: 0,
            loops: 0,
            scopes: Vec::new(),
            shared,
            builder,
            body,
            context,
            frame,
            depth,
            handler,
            exit,
        };
        match arguments {
            Some(arguments) => emitter.method(code, arguments, passed, out),
            None => emitter.statement(code, passed),
        }
        let Emitter { builder, shared, registers, .. } = emitter;
        builder.finalize(shared.module.target_config());
        registers
    }

    /// The walker passes primitives as operands, and gets them back there however the statement ends.
    fn statement(&mut self, code: &'n Node, passed: Value) {
        let (primitives, objects): (Vec<_>, Vec<_>) =
            slots::shared(&self.usage, self.body).into_iter().partition(|&slot| self.kind_of(slot).is_some());
        for &slot in &objects {
            self.is_shared[slot] = true;
            self.homes[slot] = Home::Register(self.reserve());
        }
        for (position, &slot) in primitives.iter().enumerate() {
            self.is_shared[slot] = true;
            // One that is only written stays null for the rows that don't get there.
            self.usage[slot].is_boxed |= self.usage[slot].reads == 0;
            self.receive(slot, passed, position);
        }
        self.place_others(code);
        self.perform(code);
        self.end(Given::Null);
        for (position, &slot) in primitives.iter().enumerate() {
            let value = self.read_slot(slot);
            self.write_operand(value, passed, position);
        }
        self.leave();
        (self.shared.layout.shared_primitives, self.shared.layout.shared_objects) = (primitives, objects);
    }

    /// The caller passes a primitive as it is, and anything else in a register that outlives the call.
    fn method(&mut self, code: &'n Node, arguments: usize, passed: Value, out: Value) {
        let count = self.body.slots.len();
        let objects: Vec<_> = (0..arguments.min(count))
            .filter_map(|slot| match self.kind_of(slot) {
                Some(_) => {
                    self.receive(slot, passed, slot);
                    None
                }
                None => Some((slot, self.load(I64, passed, slot * size_of::<Val>() + WORD))),
            })
            .collect();
        for (slot, address) in objects {
            self.homes[slot] = Home::Alias(address);
            if self.usage[slot].writes > 0 {
                self.homes[slot] = Home::Register(self.reserve());
                self.write_slot(slot, Given::Borrowed(address), code);
            }
        }
        let result = Some(arguments).filter(|&slot| slot < count && self.body.slots[slot] != Ty::Void);
        if let Some(slot) = result {
            // A method that ends without `return` gives null.
            (self.is_shared[slot], self.usage[slot].is_boxed) = (true, true);
            match self.kind_of(slot) {
                Some(kind) => self.place_primitive(slot, kind),
                None => self.homes[slot] = Home::Alias(out),
            }
            if !always_writes(code, slot) || self.kind_of(slot).is_some() {
                self.write_slot(slot, Given::Null, code);
            }
        }
        self.place_others(code);
        self.perform(code);
        let primitive = result.filter(|&slot| self.kind_of(slot).is_some());
        let value = primitive.map_or(Given::Null, |slot| self.read_slot(slot));
        self.end(value);
        self.leave();
    }

    fn receive(&mut self, slot: usize, passed: Value, position: usize) {
        let Some(kind) = self.kind_of(slot) else { return };
        self.place_primitive(slot, kind);
        let offset = position * size_of::<Val>();
        let operand = [WORD, TAG].map(|part| self.load(I64, passed, offset + part));
        let primitive = self.of_operand(operand, kind);
        self.define(slot, primitive);
    }

    /// Gives a home to each slot that has none.
    fn place_others(&mut self, code: &Node) {
        for slot in 0..self.homes.len() {
            let usage = self.usage[slot];
            if !matches!(self.homes[slot], Home::Unplaced) || usage.reads + usage.writes == 0 {
                continue;
            }
            match self.kind_of(slot) {
                Some(kind) => {
                    self.place_primitive(slot, kind);
                    let null = self.primitive(Given::Null, kind);
                    self.define(slot, null);
                }
                None => {
                    self.homes[slot] = Home::Register(self.reserve());
                    if usage.is_input {
                        self.write_slot(slot, Given::Null, code);
                    }
                }
            }
        }
    }

    pub fn kind_of(&self, slot: usize) -> Option<Kind> {
        Kind::of(&self.body.slots[slot])
    }

    fn place_primitive(&mut self, slot: usize, kind: Kind) {
        let value = self.builder.declare_var(machine_type(kind));
        let is_null = self.usage[slot].is_boxed.then(|| self.builder.declare_var(I8));
        self.homes[slot] = Home::Primitive { kind, value, is_null };
    }

    fn define(&mut self, slot: usize, primitive: Primitive) {
        let Home::Primitive { value, is_null, .. } = self.homes[slot] else { return };
        self.builder.def_var(value, primitive.value);
        if let Some(is_null) = is_null {
            let flag = primitive.is_null.unwrap_or_else(|| self.flag(false));
            self.builder.def_var(is_null, flag);
        }
    }

    pub fn read_slot(&mut self, slot: usize) -> Given {
        match self.homes[slot] {
            Home::Unplaced => Given::Null,
            Home::Primitive { kind, value, is_null } => {
                let is_null = is_null.map(|is_null| self.builder.use_var(is_null));
                Given::Primitive(Primitive { kind, value: self.builder.use_var(value), is_null })
            }
            Home::Register(position) => Given::Borrowed(self.register(position)),
            Home::Alias(address) => Given::Borrowed(address),
        }
    }

    /// Stores the value of `node`.
    pub fn write_slot(&mut self, slot: usize, given: Given, node: &Node) {
        match self.homes[slot] {
            Home::Primitive { kind, is_null: Some(_), .. } => {
                let primitive = self.primitive(given, kind);
                self.define(slot, primitive);
            }
            Home::Primitive { kind, value, is_null: None } => {
                let present = self.present(given, kind, node);
                self.builder.def_var(value, present);
            }
            _ => {
                if let Given::Borrowed(register) = self.read_slot(slot) {
                    self.put(given, register, node);
                }
            }
        }
    }

    /// Ends the usual path with `result`, and that of an exception, and goes on at the exit.
    fn end(&mut self, result: Given) {
        let result = self.operand(result);
        self.builder.ins().jump(self.exit, &result.map(Into::into));
        self.enter(self.handler);
        let thrown = [self.word(0), self.word(Kind::Thrown as u64)];
        self.builder.ins().jump(self.exit, &thrown.map(Into::into));
        self.enter(self.exit);
    }

    fn leave(&mut self) {
        // Any further parameters are variables that were read after the exit.
        let result = self.builder.block_params(self.exit)[..2].to_vec();
        self.builder.ins().return_(&result);
    }
}

/// Whether a method's last statement writes its result. Any `return` before that writes it too.
fn always_writes(code: &Node, result: usize) -> bool {
    let mut last = std::iter::successors(Some(code), |node| match node.op {
        Op::Block | Op::Labeled(_) => node.children.last(),
        _ => None,
    });
    last.any(|node| matches!(node.op, Op::Set(Place::Slot(slot)) if slot == result))
}
