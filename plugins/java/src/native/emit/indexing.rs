//! Items of arrays, characters of strings and primitive fields, read through a register's
//! [`View`](crate::native::View). Whatever the view lacks is left to the table's function.

use std::mem::offset_of;

use cranelift_codegen::ir::{
    Block, InstBuilder, Value,
    condcodes::IntCC,
    types::{I8, I16, I32, I64},
};

use super::{Emitter, values::Given};
use crate::{
    native::{Kind, Register, runtime},
    table::Function,
    tree::{Node, Op},
    types::Ty,
};

const ADDRESS: usize = offset_of!(Register, view.address);
const WORDS: usize = offset_of!(Register, view.words);
const ROWS: usize = offset_of!(Register, view.rows);
const LENGTH: usize = offset_of!(Register, view.length);
const UNITS: usize = offset_of!(Register, view.units);

impl<'n> Emitter<'_, 'n> {
    /// Reads or writes an array's item, if `node` is the cast that the checker puts around that.
    pub fn element(&mut self, node: &'n Node, cast: &Function) -> Option<Given> {
        let access = node.children.first().filter(|_| cast.names[0] == "operator exactly")?;
        let Op::Call(function) = access.op else { return None };
        let is_read = function.names[0] == "operator []";
        let is_write = function.names[0] == "operator []=" && node.ty.has_primitive();
        let is_viewed = node.ty.has_primitive() || matches!(node.ty, Ty::Array(_));
        if !((is_read || is_write) && is_viewed && access.children[0].ty == Ty::array_of(node.ty)) {
            return None;
        }
        let values = self.eval_children(access);
        let array = self.held(values[0], access);
        let (other, end) = (self.cold_block(), self.builder.create_block());
        let meeting = self.meeting(node, None, true);
        let item = match Kind::of(&node.ty) {
            Some(kind) => self.word_item(array, kind, &values, other),
            None => {
                let row = self.item_address(array, values[1], ROWS, size_of::<Register>(), other);
                let is_replaced = self.load(I8, row, offset_of!(Register, is_replaced));
                self.leave_if(is_replaced, true, other);
                Given::Borrowed(row)
            }
        };
        self.arrive(meeting, item, node, end);
        self.enter(other);
        let item = self.call_table(access, function, &values, None);
        let item = self.call_table(node, cast, &[item], None);
        self.arrive(meeting, item, node, end);
        Some(self.meet(meeting, end))
    }

    /// The value of a call, if that asks for a length, a character or a primitive field.
    pub fn index(&mut self, node: &Node, function: &Function, values: &[Given]) -> Option<Given> {
        let (&(Given::Borrowed(register) | Given::Owned(register)), kind) =
            (values.first()?, Kind::of(&node.ty)?)
        else {
            return None;
        };
        let name = function.names[0];
        // A string that was made for this one call is not worth decoding.
        let is_string =
            matches!(name, "String.length" | "String.charAt") && matches!(values[0], Given::Borrowed(_));
        let is_field = matches!(name, "operator field" | "operator field=") && node.primitive;
        if !(is_string || is_field || name == "operator length") {
            return None;
        }
        let (other, end) = (self.cold_block(), self.builder.create_block());
        let meeting = self.meeting(node, None, false);
        let value = match name {
            _ if is_field => self.word_item(register, kind, values, other),
            "String.charAt" => {
                let address = self.item_address(register, values[1], UNITS, size_of::<u16>(), other);
                let unit = self.load(I16, address, 0);
                Given::of(kind, self.builder.ins().uextend(I32, unit))
            }
            "String.length" => {
                let length = self.load(I32, register, UNITS);
                self.leave_if(length, false, other);
                Given::of(kind, length)
            }
            _ => {
                let length = self.load(I32, register, LENGTH);
                self.leave_if(length, false, other);
                Given::of(kind, length)
            }
        };
        self.arrive(meeting, value, node, end);
        self.enter(other);
        if is_string && (name == "String.charAt" || self.loops > 0) {
            self.call_unchecked(runtime::decode, node, &[Given::address(register)], None);
        }
        let value = self.call_table(node, function, values, None);
        self.arrive(meeting, value, node, end);
        Some(self.meet(meeting, end))
    }

    /// Reads the primitive at the second of `values`, or writes the third there.
    fn word_item(&mut self, register: Value, kind: Kind, values: &[Given], other: Block) -> Given {
        let address = self.item_address(register, values[1], WORDS, size_of::<u64>(), other);
        let Some(&value) = values.get(2) else {
            let word = self.load(I64, address, 0);
            return Given::of(kind, self.unpack(kind, word));
        };
        let value = self.present_or(value, kind, other);
        let word = self.pack(kind, value);
        self.store(word, address, 0);
        Given::of(kind, value)
    }

    /// The address of an item of `size` bytes. Goes to `other` unless the index is below the view's `count`.
    fn item_address(
        &mut self,
        register: Value,
        index: Given,
        count: usize,
        size: usize,
        other: Block,
    ) -> Value {
        let (index, count) = (self.present_or(index, Kind::Int, other), self.load(I32, register, count));
        let is_inside = self.builder.ins().icmp(IntCC::UnsignedLessThan, index, count);
        self.leave_if(is_inside, false, other);
        let (items, index) = (self.load(I64, register, ADDRESS), self.builder.ins().uextend(I64, index));
        let offset = self.builder.ins().imul_imm_s(index, size as i64);
        self.builder.ins().iadd(items, offset)
    }

    fn present_or(&mut self, given: Given, kind: Kind, other: Block) -> Value {
        let primitive = self.primitive(given, kind);
        if let Some(is_null) = primitive.is_null {
            self.leave_if(is_null, true, other);
        }
        primitive.value
    }
}
