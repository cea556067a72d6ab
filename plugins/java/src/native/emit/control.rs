//! Blocks, choices, loops, jumps and `try`.

use std::mem::offset_of;

use cranelift_codegen::ir::{
    Block, InstBuilder, Value,
    condcodes::IntCC,
    types::{I8, I32, I64},
};
use cranelift_frontend::Variable;

use super::{
    Emitter,
    function::Home,
    values::{Given, Primitive, machine_type},
};
use crate::{
    limits::with_stack,
    native::{Context, Kind, runtime, slots},
    tree::{Handler, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// Something around the code at hand that a jump must heed.
pub enum Scope {
    Label(u32, Block),
    Finally {
        block: Block,
        /// What is to happen after the block: [`GO_ON`], [`THROW`] or the label of a jump.
        sequel: Variable,
        labels: Vec<u32>,
    },
}

const GO_ON: i64 = -1;
const THROW: i64 = -2;

/// Where the values of several paths meet.
#[derive(Clone, Copy)]
pub enum Meeting {
    Nothing,
    Primitive {
        kind: Kind,
        value: Variable,
        is_null: Option<Variable>,
    },
    /// Each path puts its value in this register.
    Register(Value),
    /// Each path gives the address of a register.
    Address(Variable),
}

impl<'n> Emitter<'_, 'n> {
    pub fn eval(&mut self, node: &'n Node) -> Given {
        self.eval_into(node, None)
    }

    /// A value that must be made is made in `target`, as the last thing that the node does.
    pub fn eval_into(&mut self, node: &'n Node, target: Option<Value>) -> Given {
        with_stack(8, || self.any_node(node, target))
    }

    /// Emits a node whose value isn't needed.
    pub fn perform(&mut self, node: &'n Node) {
        let used = self.registers_used;
        self.eval(node);
        self.registers_used = used;
    }

    fn any_node(&mut self, node: &'n Node, target: Option<Value>) -> Given {
        let children = &node.children[..];
        match &node.op {
            Op::Constant(value) => return self.constant(value),
            Op::Get(Place::Slot(slot)) => return self.read_slot(*slot),
            Op::Set(Place::Slot(slot)) => return self.assign(*slot, &children[0]),
            Op::Get(Place::Variable(key)) if let Some(&position) = self.shared.steady.get(key) => {
                return self.steady_variable(node, position);
            }
            Op::Call(function) => return self.call_function(node, function, target),
            Op::Invoke(method) => return self.invoke(node, method),
            Op::Concat => {
                let operands = self.eval_children(node);
                return self.call(runtime::concat, node, &operands, target);
            }
            Op::Set(_) => {
                let value = self.eval(&children[0]);
                self.call_checked(runtime::operate, node, &[value], None);
                return value;
            }
            Op::Get(_) | Op::Foreign(_) | Op::Prepare(_) | Op::Throw | Op::SendRow => {
                let operands = self.eval_children(node);
                return self.call(runtime::operate, node, &operands, target);
            }
            Op::IsNull => {
                let value = self.eval(&children[0]);
                return Given::of(Kind::Boolean, self.is_null(value).unwrap_or_else(|| self.flag(false)));
            }
            Op::Unbox => return self.unbox(node),
            Op::Logic(_) => return self.truth(node),
            Op::Choice => return self.choose(node, target),
            Op::Block | Op::RowByRow(..) => return self.block(node, target),
            Op::Loop(_) => self.repeat(node),
            Op::Labeled(label) => {
                let end = self.builder.create_block();
                self.scopes.push(Scope::Label(*label, end));
                self.perform(&children[0]);
                self.scopes.pop();
                self.jump(end);
                self.enter(end);
            }
            Op::Jump(label) => {
                self.jump_to_label(*label);
                let unreachable = self.builder.create_block();
                self.enter(unreachable);
            }
            Op::Try(handlers) => self.attempt(node, handlers),
        }
        Given::Null
    }

    fn assign(&mut self, slot: usize, value: &'n Node) -> Given {
        let register = match self.read_slot(slot) {
            Given::Borrowed(register) => Some(register),
            _ => None,
        };
        let given = self.eval_into(value, register);
        match register {
            Some(register) => self.put(given, register, value),
            None => self.write_slot(slot, given, value),
        }
        self.read_slot(slot)
    }

    fn unbox(&mut self, node: &'n Node) -> Given {
        let value = self.eval(&node.children[0]);
        if let Some(is_null) = self.is_null(value) {
            self.throw_if(is_null, runtime::operate, node, &[Given::Null]);
        }
        match value {
            Given::Primitive(primitive) => Given::of(primitive.kind, primitive.value),
            _ => value,
        }
    }

    fn block(&mut self, node: &'n Node, target: Option<Value>) -> Given {
        let Some((last, others)) = node.children.split_last() else { return Given::Null };
        for (position, child) in others.iter().enumerate() {
            let later = &node.children[position + 1..];
            match self.alias_in(child, later) {
                Some((slot, value)) => {
                    let given = self.eval(value);
                    self.homes[slot] = Home::Alias(self.held(given, value));
                }
                None => self.perform(child),
            }
        }
        self.eval_into(last, target)
    }

    /// The slot that `statement` writes and its value, if the slot can stand for the value's register with
    /// no copy: only `later` reads the slot, and that changes no register which the value may be in.
    fn alias_in(&self, statement: &'n Node, later: &[Node]) -> Option<(usize, &'n Node)> {
        let assignment = match (&statement.op, &statement.children[..]) {
            (Op::Block, [declaration]) => declaration,
            _ => statement,
        };
        let Op::Set(Place::Slot(slot)) = assignment.op else { return None };
        let (usage, value) = (self.usage[slot], &assignment.children[0]);
        let is_private = matches!(self.homes[slot], Home::Register(_))
            && !self.is_shared[slot]
            && !usage.is_input
            && usage.writes == 1
            && slots::reads(later, slot) == usage.reads;
        (is_private && !self.may_overwrite(later, value)).then_some((slot, value))
    }

    /// Whether one of `later` may change the register that holds the value of `earlier`.
    pub fn may_overwrite(&self, later: &[Node], earlier: &Node) -> bool {
        slots::may_overwrite(later, earlier, |slot| self.kind_of(slot).is_none())
    }

    /// Goes to `otherwise` unless `condition` has the value `wanted`.
    fn test(&mut self, condition: &'n Node, wanted: bool, otherwise: Block) {
        with_stack(8, || match (&condition.op, &condition.children[..]) {
            (Op::Logic(decisive), children) if *decisive != wanted => {
                children.iter().for_each(|child| self.test(child, wanted, otherwise));
            }
            (Op::Logic(_), children) => {
                let decided = self.builder.create_block();
                children.iter().for_each(|child| self.test(child, !wanted, decided));
                self.jump(otherwise);
                self.enter(decided);
            }
            _ => {
                let given = self.eval(condition);
                let holds = self.present(given, Kind::Boolean, condition);
                self.leave_if(holds, !wanted, otherwise);
            }
        });
    }

    fn truth(&mut self, condition: &'n Node) -> Given {
        let (holds, end) = (self.builder.declare_var(I8), self.builder.create_block());
        let [no, yes] = [false, true].map(|holds| self.flag(holds));
        self.builder.def_var(holds, no);
        self.test(condition, true, end);
        self.builder.def_var(holds, yes);
        self.jump(end);
        self.enter(end);
        Given::of(Kind::Boolean, self.builder.use_var(holds))
    }

    /// One for the value of `node`. With `borrows`, an object is not copied.
    pub fn meeting(&mut self, node: &Node, target: Option<Value>, borrows: bool) -> Meeting {
        match Kind::of(&node.ty) {
            Some(kind) => Meeting::Primitive {
                kind,
                value: self.builder.declare_var(machine_type(kind)),
                is_null: (!node.primitive).then(|| self.builder.declare_var(I8)),
            },
            None if node.ty == Ty::Void => Meeting::Nothing,
            None if borrows => Meeting::Address(self.builder.declare_var(I64)),
            None => Meeting::Register(target.unwrap_or_else(|| self.temporary())),
        }
    }

    /// Ends one path with the value of `node`.
    pub fn arrive(&mut self, meeting: Meeting, given: Given, node: &Node, end: Block) {
        match meeting {
            Meeting::Nothing => {}
            Meeting::Primitive { kind, value, is_null: None } => {
                let present = self.present(given, kind, node);
                self.builder.def_var(value, present);
            }
            Meeting::Primitive { kind, value, is_null: Some(is_null) } => {
                let primitive = self.primitive(given, kind);
                let flag = primitive.is_null.unwrap_or_else(|| self.flag(false));
                self.builder.def_var(value, primitive.value);
                self.builder.def_var(is_null, flag);
            }
            Meeting::Register(register) => self.put(given, register, node),
            Meeting::Address(address) => {
                let register = self.held(given, node);
                self.builder.def_var(address, register);
            }
        }
        self.jump(end);
    }

    /// Goes on at `end`, where all paths have arrived.
    pub fn meet(&mut self, meeting: Meeting, end: Block) -> Given {
        self.enter(end);
        match meeting {
            Meeting::Nothing => Given::Null,
            Meeting::Primitive { kind, value, is_null } => {
                let is_null = is_null.map(|is_null| self.builder.use_var(is_null));
                Given::Primitive(Primitive { kind, value: self.builder.use_var(value), is_null })
            }
            Meeting::Register(register) => Given::Owned(register),
            Meeting::Address(address) => Given::Borrowed(self.builder.use_var(address)),
        }
    }

    fn choose(&mut self, node: &'n Node, target: Option<Value>) -> Given {
        // The checker guards calls that only the table's functions make with a constant `false`.
        if let [condition, _, otherwise] = &node.children[..]
            && condition.value().and_then(Val::if_boolean) == Some(false)
        {
            return self.eval_into(otherwise, target);
        }
        if let Some(chosen) = self.select(node) {
            return chosen;
        }
        let (meeting, end) = (self.meeting(node, target, false), self.builder.create_block());
        let target = if let Meeting::Register(register) = meeting { Some(register) } else { None };
        for arm in node.children.chunks(2) {
            let (used, next) = (self.registers_used, self.builder.create_block());
            if let [condition, _] = arm {
                self.test(condition, true, next);
            }
            let value = &arm[arm.len() - 1];
            let given = self.eval_into(value, target);
            self.arrive(meeting, given, value, end);
            self.enter(next);
            self.registers_used = used;
        }
        self.jump(end);
        self.meet(meeting, end)
    }

    /// A choice between two primitives that are at hand needs no branch, which might be guessed wrong.
    fn select(&mut self, node: &'n Node) -> Option<Given> {
        let ([condition, then, otherwise], kind) = (node.children.first_chunk()?, Kind::of(&node.ty)?);
        let is_at_hand =
            |value: &Node| value.primitive && matches!(value.op, Op::Constant(_) | Op::Get(Place::Slot(_)));
        if node.children.len() > 3 || !is_at_hand(then) || !is_at_hand(otherwise) {
            return None;
        }
        let [holds, then, otherwise] =
            [(condition, Kind::Boolean), (then, kind), (otherwise, kind)].map(|(part, kind)| {
                let given = self.eval(part);
                self.present(given, kind, part)
            });
        Some(Given::of(kind, self.builder.ins().select(holds, then, otherwise)))
    }

    fn repeat(&mut self, node: &'n Node) {
        let (head, end) = (self.builder.create_block(), self.builder.create_block());
        self.jump(head);
        self.builder.switch_to_block(head);
        self.loops += 1;
        self.test(&node.children[0], true, end);
        self.burn_fuel(node);
        self.perform(&node.children[1]);
        self.loops -= 1;
        self.jump(head);
        self.builder.seal_block(head);
        self.enter(end);
    }

    /// Counts a round of a loop or a call, so that code which never ends can be stopped.
    pub fn burn_fuel(&mut self, node: &Node) {
        let fuel = self.load(I64, self.context, offset_of!(Context, fuel));
        let fuel = self.builder.ins().iadd_imm_s(fuel, -1);
        self.store(fuel, self.context, offset_of!(Context, fuel));
        let is_empty = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
        self.seldom(is_empty, |emitter| {
            emitter.call_checked(runtime::tick, node, &[], None);
        });
    }

    /// Ends the block at hand. A label that is not in the function is the walker's.
    fn jump_to_label(&mut self, label: u32) {
        for scope in self.scopes.iter_mut().rev() {
            match scope {
                Scope::Label(known, end) if *known == label => {
                    self.builder.ins().jump(*end, &[]);
                    return;
                }
                Scope::Label(..) => {}
                Scope::Finally { block, sequel, labels } => {
                    if !labels.contains(&label) {
                        labels.push(label);
                    }
                    let label = self.builder.ins().iconst(I64, i64::from(label));
                    self.builder.def_var(*sequel, label);
                    self.builder.ins().jump(*block, &[]);
                    return;
                }
            }
        }
        let result = [self.word(label.into()), self.word(Kind::Jump as u64)];
        self.builder.ins().jump(self.exit, &result.map(Into::into));
    }

    fn attempt(&mut self, node: &'n Node, handlers: &[Handler]) {
        let (outer, exception) = (self.handler, self.temporary());
        let (catching, uncaught, finally) =
            (self.cold_block(), self.cold_block(), self.builder.create_block());
        let sequel = self.builder.declare_var(I64);
        let go_to_finally = |emitter: &mut Self, then: i64| {
            let then = emitter.builder.ins().iconst(I64, then);
            emitter.builder.def_var(sequel, then);
            emitter.jump(finally);
        };
        self.scopes.push(Scope::Finally { block: finally, sequel, labels: Vec::new() });
        self.handler = catching;
        self.perform(&node.children[0]);
        go_to_finally(self, GO_ON);

        self.handler = uncaught;
        self.enter(catching);
        let [position, _] = self.call_unchecked(runtime::catch, node, &[], Some(exception));
        let position = self.builder.ins().ireduce(I32, position);
        let is_fatal = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, position, 0);
        self.leave_if(is_fatal, true, outer);
        for (number, (handler, code)) in (0..).zip(handlers.iter().zip(&node.children[1..])) {
            let next = self.builder.create_block();
            let is_chosen = self.builder.ins().icmp_imm_s(IntCC::Equal, position, number);
            self.leave_if(is_chosen, false, next);
            self.write_slot(handler.slot, Given::Owned(exception), node);
            self.perform(code);
            go_to_finally(self, GO_ON);
            self.enter(next);
        }
        self.jump(uncaught);
        self.enter(uncaught);
        self.call_unchecked(runtime::suspend, node, &[], Some(exception));
        go_to_finally(self, THROW);

        self.handler = outer;
        let Some(Scope::Finally { labels, .. }) = self.scopes.pop() else {
            unreachable!("it was pushed above")
        };
        self.enter(finally);
        let sequel = self.builder.use_var(sequel);
        self.perform(&node.children[node.children.len() - 1]);
        let throws = self.builder.ins().icmp_imm_s(IntCC::Equal, sequel, THROW);
        self.throw_if(throws, runtime::resume, node, &[Given::Borrowed(exception)]);
        for label in labels {
            let next = self.builder.create_block();
            let jumps = self.builder.ins().icmp_imm_s(IntCC::Equal, sequel, i64::from(label));
            self.leave_if(jumps, false, next);
            self.jump_to_label(label);
            self.enter(next);
        }
    }
}
