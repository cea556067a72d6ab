//! Calls: of the runtime, of the table's functions and of methods.

use std::mem::offset_of;

use cranelift_codegen::ir::{
    InstBuilder, Value,
    condcodes::IntCC,
    types::{I8, I64},
};
use cranelift_module::Module;

use super::{
    Emitter, LEVELS,
    values::{Given, TAG, WORD},
};
use crate::{
    limits::MAX_CALLS,
    native::{Context, Direct, Kind, Register, register::address_of, runtime},
    table::Function,
    tree::{Method, Node},
    types::Ty,
    value::Val,
};

impl<'n> Emitter<'_, 'n> {
    /// The values of a node's children. One that a later child may overwrite is copied.
    pub fn eval_children(&mut self, node: &'n Node) -> Vec<Given> {
        let each = node.children.iter().enumerate().map(|(position, child)| match self.eval(child) {
            given @ Given::Borrowed(_) if self.may_overwrite(&node.children[position + 1..], child) => {
                let copy = self.temporary();
                self.put(given, copy, child);
                Given::Owned(copy)
            }
            given => given,
        });
        each.collect()
    }

    pub fn write_operand(&mut self, given: Given, operands: Value, position: usize) {
        let [word, kind] = self.operand(given);
        self.store(word, operands, position * size_of::<Val>() + WORD);
        self.store(kind, operands, position * size_of::<Val>() + TAG);
    }

    fn write_operands(&mut self, values: &[Given]) -> Value {
        let operands = self.builder.ins().stack_addr(I64, self.operands, 0);
        for (position, given) in values.iter().enumerate() {
            self.write_operand(*given, operands, position);
        }
        operands
    }

    /// Calls the runtime, and gives the word and the kind of its result.
    pub fn call_unchecked(
        &mut self,
        entry: Direct,
        node: &Node,
        values: &[Given],
        out: Option<Value>,
    ) -> [Value; 2] {
        let operands = self.write_operands(values);
        let (entry, node) = (self.word(entry as usize as u64), self.word(address_of(node)));
        let out = out.unwrap_or_else(|| self.word(0));
        let call = self.builder.ins().call_indirect(self.direct, entry, &[self.context, node, operands, out]);
        std::array::from_fn(|position| self.builder.inst_results(call)[position])
    }

    /// The same, for an entry that may throw.
    pub fn call_checked(
        &mut self,
        entry: Direct,
        node: &Node,
        values: &[Given],
        out: Option<Value>,
    ) -> [Value; 2] {
        let result = self.call_unchecked(entry, node, values, out);
        self.pass_exception_on(result);
        result
    }

    fn pass_exception_on(&mut self, [_, kind]: [Value; 2]) {
        let has_thrown = self.is_kind(kind, Kind::Thrown);
        self.leave_if(has_thrown, true, self.handler);
    }

    /// Where the value of `node` goes, if it needs a register.
    fn out_for(&mut self, node: &Node, target: Option<Value>) -> Option<Value> {
        let is_object = node.ty != Ty::Void && !node.ty.has_primitive();
        is_object.then(|| target.unwrap_or_else(|| self.temporary()))
    }

    fn result_of(&mut self, node: &Node, result: [Value; 2], out: Option<Value>) -> Given {
        match Kind::of(&node.ty) {
            Some(kind) => Given::Primitive(self.of_operand(result, kind)),
            None => out.map_or(Given::Null, Given::Owned),
        }
    }

    /// Calls the runtime for the value of `node`.
    pub fn call(&mut self, entry: Direct, node: &Node, values: &[Given], target: Option<Value>) -> Given {
        let out = self.out_for(node, target);
        let result = self.call_checked(entry, node, values, out);
        self.result_of(node, result, out)
    }

    /// Calls a function of the table, with nothing done in line.
    pub fn call_table(
        &mut self,
        node: &Node,
        function: &Function,
        values: &[Given],
        target: Option<Value>,
    ) -> Given {
        match self.call(function.direct, node, values, target) {
            Given::Primitive(result) if !function.nullable && function.result == node.ty => {
                Given::of(result.kind, result.value)
            }
            result => result,
        }
    }

    pub fn call_function(&mut self, node: &'n Node, function: &Function, target: Option<Value>) -> Given {
        if let Some(element) = self.element(node, function) {
            return element;
        }
        let values = self.eval_children(node);
        let in_line = self.operator(node, function, &values).or_else(|| self.index(node, function, &values));
        match (in_line, function.names[0]) {
            (Some(result), _) => result,
            (_, "operator exactly") if !node.ty.has_primitive() => self.cast(node, function, values[0]),
            (_, "StringBuilder.append -> T") if function.passed().count() == 2 => {
                self.call_checked(runtime::append, node, &values, None);
                values[0]
            }
            _ => self.call_table(node, function, &values, target),
        }
    }

    /// A cast to a class, which mostly leaves the value where it is.
    fn cast(&mut self, node: &Node, function: &Function, value: Given) -> Given {
        let (Given::Borrowed(register) | Given::Owned(register)) = value else {
            return self.call_table(node, function, &[value], None);
        };
        let fits = if node.ty == Ty::String {
            self.holds_string(register)
        } else {
            self.call_unchecked(runtime::has_type, node, &[value], None)[0]
        };
        let (other, end) = (self.cold_block(), self.builder.create_block());
        let target = matches!(value, Given::Owned(_)).then_some(register);
        let meeting = self.meeting(node, target, target.is_none());
        self.leave_if(fits, false, other);
        self.arrive(meeting, value, node, end);
        self.enter(other);
        let converted = self.call_table(node, function, &[value], target);
        self.arrive(meeting, converted, node, end);
        self.meet(meeting, end)
    }

    /// A variable that is read once, and then stays in its register.
    pub fn steady_variable(&mut self, node: &Node, position: usize) -> Given {
        let variables = self.load(I64, self.context, offset_of!(Context, variables));
        let register = self.builder.ins().iadd_imm_s(variables, (position * size_of::<Register>()) as i64);
        let is_missing = self.load(I8, register, offset_of!(Register, is_missing));
        self.seldom(is_missing, |emitter| {
            emitter.call_checked(runtime::operate, node, &[], Some(register));
        });
        let value = Given::Borrowed(register);
        Kind::of(&node.ty).map_or(value, |kind| Given::Primitive(self.primitive(value, kind)))
    }

    pub fn invoke(&mut self, node: &'n Node, method: &'n Method) -> Given {
        let Some(body) = method.checked() else { return Given::Null };
        let is_too_deep =
            self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, self.depth, MAX_CALLS as i64);
        self.throw_if(is_too_deep, runtime::throw_overflow, node, &[]);
        self.burn_fuel(node);
        let values = self.eval_children(node);
        let pass = |(value, ty): (Given, &Ty)| match Kind::of(ty) {
            Some(kind) => Given::Primitive(self.primitive(value, kind)),
            None => Given::address(self.held(value, node)),
        };
        let mut values: Vec<Given> = values.into_iter().zip(&body.slots).map(pass).collect();
        // The method writes its result there before it ends, so that is no slot of the caller's.
        let result_ty = body.slots.get(values.len()).copied().unwrap_or(Ty::Void);
        let out = (result_ty != Ty::Void && !result_ty.has_primitive()).then(|| self.temporary());

        let key = (method.number, values.len());
        let id = self.shared.methods.get(&key).copied().unwrap_or_else(|| {
            let id = self.shared.declare();
            self.shared.methods.insert(key, id);
            self.shared.waiting.push((id, body, values.len()));
            id
        });
        let callee = self.shared.module.declare_func_in_func(id, self.builder.func);
        let depth = self.builder.ins().iadd_imm_s(self.depth, 1);
        let end = self.builder.create_block();
        let result = [(); 2].map(|()| self.builder.append_block_param(end, I64));
        let deeper = self.shared.is_recursive.then(|| self.cold_block());
        if let Some(deeper) = deeper {
            let level = self.builder.ins().band_imm_s(depth, LEVELS as i64 - 1);
            self.leave_if(level, false, deeper);
        }
        // The registers past those in use are free until the call ends.
        let (frame, operands) = (self.register(self.registers_used), self.write_operands(&values));
        let out_address = out.unwrap_or_else(|| self.word(0));
        let call = self.builder.ins().call(callee, &[self.context, frame, operands, out_address, depth]);
        let returned: [Value; 2] = std::array::from_fn(|position| self.builder.inst_results(call)[position]);
        self.builder.ins().jump(end, &returned.map(Into::into));
        if let Some(deeper) = deeper {
            self.enter(deeper);
            let address = self.builder.ins().func_addr(I64, callee);
            values.extend([address, depth].map(|word| Given::of(Kind::Long, word)));
            let returned = self.call_unchecked(runtime::call_deeper, node, &values, out);
            self.builder.ins().jump(end, &returned.map(Into::into));
        }
        self.enter(end);
        self.pass_exception_on(result);
        match Kind::of(&result_ty) {
            Some(kind) => Given::Primitive(self.of_operand(result, kind)),
            None => out.map_or(Given::Null, Given::Owned),
        }
    }
}
