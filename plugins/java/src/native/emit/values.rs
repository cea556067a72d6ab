//! The values of nodes, and the small steps that all emitting is made of.

use std::mem::offset_of;

use cranelift_codegen::ir::{
    Block, InstBuilder, MemFlagsData, Type, Value,
    condcodes::IntCC,
    types::{F32, F64, I8, I32, I64},
};

use super::Emitter;
use crate::{
    native::{Kind, Operand, Register, register::address_of, runtime},
    tree::Node,
    value::{SHORT_TEXT, Val},
};

/// Where the two words of a value are, from its start and from that of its register.
pub const TAG: usize = Val::OFFSETS[0];
pub const WORD: usize = Val::OFFSETS[1];
const REGISTER_TAG: usize = offset_of!(Register, value) + TAG;
const REGISTER_WORD: usize = offset_of!(Register, value) + WORD;

/// What a node gives.
#[derive(Clone, Copy)]
pub enum Given {
    /// Null, or nothing.
    Null,
    Primitive(Primitive),
    /// The address of a register that something else owns, such as a slot.
    Borrowed(Value),
    /// The address of a register that is there for this value alone.
    Owned(Value),
}

#[derive(Clone, Copy)]
pub struct Primitive {
    pub kind: Kind,
    pub value: Value,
    /// Whether it is null, if it can be.
    pub is_null: Option<Value>,
}

impl Given {
    /// The operand for a call that takes a register, and not its value.
    pub fn address(register: Value) -> Self {
        Self::of(Kind::Long, register)
    }

    pub fn of(kind: Kind, value: Value) -> Self {
        Self::Primitive(Primitive { kind, value, is_null: None })
    }
}

/// How a primitive is held. The narrow integers are held as an `int`.
pub fn machine_type(kind: Kind) -> Type {
    match kind {
        Kind::Boolean => I8,
        Kind::Long => I64,
        Kind::Float => F32,
        Kind::Double => F64,
        _ => I32,
    }
}

impl<'n> Emitter<'_, 'n> {
    pub fn word(&mut self, word: u64) -> Value {
        self.builder.ins().iconst(I64, word.cast_signed())
    }

    pub fn flag(&mut self, holds: bool) -> Value {
        self.builder.ins().iconst(I8, i64::from(holds))
    }

    pub fn load(&mut self, ty: Type, base: Value, offset: usize) -> Value {
        self.builder.ins().load(ty, MemFlagsData::trusted(), base, offset as i32)
    }

    pub fn store(&mut self, value: Value, base: Value, offset: usize) {
        self.builder.ins().store(MemFlagsData::trusted(), value, base, offset as i32);
    }

    pub fn is_kind(&mut self, kind: Value, wanted: Kind) -> Value {
        self.builder.ins().icmp_imm_s(IntCC::Equal, kind, wanted as i64)
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a block, all jumps to which have been emitted.
    pub fn enter(&mut self, block: Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }

    pub fn jump(&mut self, block: Block) {
        self.builder.ins().jump(block, &[]);
    }

    /// Jumps to `block` if `condition` is `wanted`, and otherwise goes on.
    pub fn leave_if(&mut self, condition: Value, wanted: bool, block: Block) {
        let next = self.builder.create_block();
        let (then, otherwise) = if wanted { (block, next) } else { (next, block) };
        self.builder.ins().brif(condition, then, &[], otherwise, &[]);
        self.enter(next);
    }

    /// Emits code that is seldom needed, for when `condition` holds.
    pub fn seldom(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        let (rare, next) = (self.cold_block(), self.builder.create_block());
        self.builder.ins().brif(condition, rare, &[], next, &[]);
        self.enter(rare);
        emit(self);
        self.jump(next);
        self.enter(next);
    }

    /// Emits a call that is sure to throw, for when `condition` holds. Since nothing comes back from
    /// there, no value has to be saved for it.
    pub fn throw_if(&mut self, condition: Value, entry: runtime::Direct, node: &Node, operands: &[Given]) {
        let (rare, next) = (self.cold_block(), self.builder.create_block());
        self.builder.ins().brif(condition, rare, &[], next, &[]);
        self.enter(rare);
        self.call_unchecked(entry, node, operands, None);
        self.jump(self.handler);
        self.enter(next);
    }

    /// The address of the register at this position in the frame.
    pub fn register(&mut self, position: usize) -> Value {
        self.builder.ins().iadd_imm_s(self.frame, (position * size_of::<Register>()) as i64)
    }

    /// The position of a register that nothing else uses until the statement at hand ends.
    pub fn reserve(&mut self) -> usize {
        self.registers_used += 1;
        self.registers = self.registers.max(self.registers_used);
        self.registers_used - 1
    }

    pub fn temporary(&mut self) -> Value {
        let position = self.reserve();
        self.register(position)
    }

    pub fn constant(&mut self, value: &Val) -> Given {
        match Operand::of(value) {
            Some(Operand { kind: Kind::Null, .. }) => Given::Null,
            Some(Operand { word, kind }) => Given::of(kind, self.literal(kind, word)),
            None => {
                let register = Box::new(Register::constant(value.clone()));
                let address = self.word(address_of(&*register));
                self.shared.layout.constants.push(register);
                Given::Borrowed(address)
            }
        }
    }

    pub fn literal(&mut self, kind: Kind, word: u64) -> Value {
        match kind {
            Kind::Float => self.builder.ins().f32const(f32::from_bits(word as u32)),
            Kind::Double => self.builder.ins().f64const(f64::from_bits(word)),
            Kind::Long => self.word(word),
            _ => self.builder.ins().iconst(machine_type(kind), i64::from(word as u32)),
        }
    }

    pub fn pack(&mut self, kind: Kind, value: Value) -> Value {
        match kind {
            Kind::Long => value,
            Kind::Boolean => self.builder.ins().uextend(I64, value),
            Kind::Double => self.builder.ins().bitcast(I64, MemFlagsData::new(), value),
            Kind::Float => {
                let bits = self.builder.ins().bitcast(I32, MemFlagsData::new(), value);
                self.builder.ins().uextend(I64, bits)
            }
            _ => self.builder.ins().sextend(I64, value),
        }
    }

    pub fn unpack(&mut self, kind: Kind, word: Value) -> Value {
        match kind {
            Kind::Long => word,
            Kind::Double => self.builder.ins().bitcast(F64, MemFlagsData::new(), word),
            Kind::Float => {
                let bits = self.builder.ins().ireduce(I32, word);
                self.builder.ins().bitcast(F32, MemFlagsData::new(), bits)
            }
            _ => self.builder.ins().ireduce(machine_type(kind), word),
        }
    }

    /// The second and the first word of a value, which for a primitive are those of an [`Operand`].
    pub fn operand(&mut self, given: Given) -> [Value; 2] {
        match given {
            Given::Null => [self.word(0), self.word(Kind::Null as u64)],
            Given::Borrowed(address) | Given::Owned(address) => {
                [REGISTER_WORD, REGISTER_TAG].map(|offset| self.load(I64, address, offset))
            }
            Given::Primitive(Primitive { kind, value, is_null }) => {
                let (present, null) = (self.word(kind as u64), self.word(Kind::Null as u64));
                let tag =
                    is_null.map_or(present, |is_null| self.builder.ins().select(is_null, null, present));
                [self.pack(kind, value), tag]
            }
        }
    }

    /// The primitive in an operand. As for a function's parameter, one of another kind counts as null.
    pub fn of_operand(&mut self, [word, tag]: [Value; 2], kind: Kind) -> Primitive {
        let is_null = self.builder.ins().icmp_imm_s(IntCC::NotEqual, tag, kind as i64);
        Primitive { kind, value: self.unpack(kind, word), is_null: Some(is_null) }
    }

    pub fn primitive(&mut self, given: Given, kind: Kind) -> Primitive {
        match given {
            Given::Primitive(primitive) if primitive.kind == kind => primitive,
            Given::Borrowed(_) | Given::Owned(_) => {
                let operand = self.operand(given);
                self.of_operand(operand, kind)
            }
            _ => Primitive { kind, value: self.literal(kind, 0), is_null: Some(self.flag(true)) },
        }
    }

    /// The value of `node`, which throws if it is null.
    pub fn present(&mut self, given: Given, kind: Kind, node: &Node) -> Value {
        let primitive = self.primitive(given, kind);
        if let Some(is_null) = primitive.is_null {
            self.throw_if(is_null, runtime::throw_null, node, &[]);
        }
        primitive.value
    }

    pub fn is_null(&mut self, given: Given) -> Option<Value> {
        match given {
            Given::Null => Some(self.flag(true)),
            Given::Primitive(primitive) => primitive.is_null,
            Given::Borrowed(address) | Given::Owned(address) => {
                let kind = self.load(I64, address, REGISTER_TAG);
                Some(self.is_kind(kind, Kind::Null))
            }
        }
    }

    pub fn holds_string(&mut self, register: Value) -> Value {
        let tag = self.load(I8, register, REGISTER_TAG);
        let past_empty = self.builder.ins().iadd_imm_s(tag, -i64::from(SHORT_TEXT));
        let last = Kind::String as i64 - i64::from(SHORT_TEXT);
        self.builder.ins().icmp_imm_s(IntCC::UnsignedLessThanOrEqual, past_empty, last)
    }

    /// The address of a register that has the value.
    pub fn held(&mut self, given: Given, node: &Node) -> Value {
        match given {
            Given::Borrowed(address) | Given::Owned(address) => address,
            _ => {
                let register = self.temporary();
                self.put(given, register, node);
                register
            }
        }
    }

    /// Stores a value in a register.
    pub fn put(&mut self, given: Given, register: Value, node: &Node) {
        match given {
            Given::Owned(address) if address == register => {}
            Given::Owned(address) => {
                self.call_unchecked(runtime::transfer, node, &[Given::address(address)], Some(register));
            }
            _ => drop(self.call_unchecked(runtime::copy, node, &[given], Some(register))),
        }
    }
}
