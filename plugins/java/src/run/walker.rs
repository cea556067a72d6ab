//! The tree walker, which runs any code for one row. It defines what the column evaluator and machine
//! code must give.

use foldhash::HashMap;
use rowmill_sdk::{Error, Result, Value};

use super::{Env, Zone};
use crate::{
    exception::{Thrown, exception},
    limits::{MAX_CALLS, check_text, with_stack},
    native::{Memories, Tier},
    objects::Throwable,
    operators,
    table::{Fault, Function, Row},
    tree::{Body, Handler, Method, Node, Op, Place},
    types::Ty,
    value::Val,
};

/// What a program keeps from row to row.
#[derive(Default)]
pub struct State {
    kept: Vec<Val>,
    /// What was assigned to a slot for a lookup's row.
    stored: HashMap<(usize, i64), Val>,
}

/// Why code ended early.
pub enum Exit {
    Jump(u32),
    Throw(Box<Thrown>),
}

type Walked<T = Val> = Result<T, Exit>;

pub type SendRow<'a> = &'a mut dyn FnMut(&[Val], &Env) -> Result<()>;

pub struct Walker<'a> {
    env: &'a Env,
    state: &'a mut State,
    /// The slots of each call that is under way, and the arguments of the next.
    pub stack: Vec<Val>,
    /// The code that is running, and where its slots start.
    body: &'a Body,
    base: usize,
    pub calls: usize,
    pub memories: Memories,
    buffer: String,
    pub send_row: Option<SendRow<'a>>,
}

impl<'a> Walker<'a> {
    pub fn new(env: &'a Env, state: &'a mut State, body: &'a Body) -> Self {
        Self::with_stack(env, state, body, vec![Val::NULL; body.slots.len()])
    }

    /// `stack` has the slots of `body`.
    #[inline]
    pub fn with_stack(env: &'a Env, state: &'a mut State, body: &'a Body, stack: Vec<Val>) -> Self {
        Self {
            env,
            state,
            stack,
            body,
            base: 0,
            calls: 0,
            memories: Memories::default(),
            buffer: String::new(),
            send_row: None,
        }
    }

    pub fn env(&self) -> &'a Env {
        self.env
    }

    /// Those of the code that is running.
    pub fn slots(&mut self) -> &mut [Val] {
        &mut self.stack[self.base..]
    }

    /// Runs all of its code, and gives the value.
    pub fn run(&mut self) -> Result<Val> {
        let code = &self.body.node;
        match with_stack(code.depth, || self.eval(code)) {
            Ok(value) => Ok(value),
            Err(Exit::Jump(_)) => Ok(Val::NULL),
            Err(Exit::Throw(thrown)) => Err(thrown.into_error()),
        }
    }

    /// The commonest nodes are handled in the caller, with no call.
    #[inline]
    pub fn eval(&mut self, node: &'a Node) -> Walked {
        match &node.op {
            Op::Constant(value) => Ok(value.clone_locally()),
            Op::Get(Place::Slot(slot)) => Ok(self.stack[self.base + slot].clone()),
            Op::Call(function) => self.call(node, function),
            _ => self.eval_any(node),
        }
    }

    #[inline(never)]
    fn eval_any(&mut self, node: &'a Node) -> Walked {
        let children = &node.children[..];
        let failed = |error| fail(error, node);
        match &node.op {
            Op::Constant(value) => return Ok(value.clone()),
            Op::Call(function) => return self.call(node, function),
            Op::Get(place) => return self.get(place, node.ty).map_err(failed),
            Op::Set(place) => {
                let value = self.eval(&children[0])?;
                self.set(place, value.clone());
                return Ok(value);
            }
            Op::Invoke(method) => return self.invoke(node, method),
            Op::Prepare(_) | Op::Foreign(_) | Op::Concat | Op::Throw | Op::SendRow => {
                let start = self.push_children(node)?;
                return self.operate(node, start);
            }
            Op::IsNull => return Ok(Val::boolean(self.eval(&children[0])?.is_null())),
            Op::Unbox => {
                let value = self.eval(&children[0])?;
                return if value.is_null() { Err(null(&children[0], node)) } else { Ok(value) };
            }
            Op::Logic(decisive) => {
                for child in children {
                    if self.test(child)? == *decisive {
                        return Ok(Val::boolean(*decisive));
                    }
                }
                return Ok(Val::boolean(!decisive));
            }
            Op::Choice => {
                for arm in children.chunks(2) {
                    if arm.len() == 1 || self.test(&arm[0])? {
                        return self.eval(&arm[arm.len() - 1]);
                    }
                }
            }
            Op::RowByRow(_, tier) => self.perform_often(&children[0], tier, 1)?,
            Op::Block => {
                if let Some((last, others)) = children.split_last() {
                    others.iter().try_for_each(|child| self.perform(child))?;
                    return self.eval(last);
                }
            }
            Op::Loop(tier) => loop {
                // All that a loop knows between two rounds is in the slots, so machine code can take over.
                if let Some(unit) = tier.warm(1, node, self.body) {
                    return unit.run(node, self).map(|()| Val::NULL);
                }
                if !self.test(&children[0])? {
                    break;
                }
                self.tick(1, node)?;
                self.perform(&children[1])?;
            },
            Op::Labeled(label) => match self.perform(&children[0]) {
                Err(Exit::Jump(target)) if target == *label => {}
                outcome => outcome?,
            },
            Op::Jump(label) => return Err(Exit::Jump(*label)),
            Op::Try(handlers) => self.attempt(children, handlers)?,
        }
        Ok(Val::NULL)
    }

    /// Runs a node whose value isn't needed.
    #[inline]
    pub fn perform(&mut self, node: &'a Node) -> Walked<()> {
        match &node.op {
            Op::Set(Place::Slot(slot)) => {
                let value = self.eval(&node.children[0])?;
                self.stack[self.base + slot] = value;
                Ok(())
            }
            Op::Block => node.children.iter().try_for_each(|child| self.perform(child)),
            _ => self.eval_any(node).map(drop),
        }
    }

    #[inline]
    fn test(&mut self, condition: &'a Node) -> Walked<bool> {
        self.eval(condition)?.if_boolean().ok_or_else(|| null(condition, condition))
    }

    fn get(&self, place: &Place, ty: Ty) -> Result<Val> {
        Ok(match place {
            Place::Slot(slot) => self.stack[self.base + slot].clone(),
            Place::Kept(position) => self.state.kept.get(*position).cloned().unwrap_or_default(),
            Place::Stored { slot, identity } => {
                let assigned =
                    self.stack[*identity].as_long().and_then(|row| self.state.stored.get(&(*slot, row)));
                assigned.unwrap_or(&self.stack[*slot]).clone()
            }
            Place::Variable(key) => match self.env.get(key)? {
                value if operators::is_already(&value, &ty) => value,
                value => operators::exactly(&value, ty)?,
            },
        })
    }

    fn set(&mut self, place: &Place, value: Val) {
        match place {
            Place::Slot(slot) => self.stack[self.base + slot] = value,
            Place::Kept(position) => {
                let kept = &mut self.state.kept;
                kept.resize(kept.len().max(position + 1), Val::NULL);
                kept[*position] = value;
            }
            Place::Stored { slot, identity } => match self.stack[*identity].as_long() {
                Some(row) => drop(self.state.stored.insert((*slot, row), value)),
                None => self.stack[*slot] = value,
            },
            Place::Variable(key) => self.env.set(key, value),
        }
    }

    /// Puts the values of `node`'s children on the stack, and gives where they start.
    #[inline]
    fn push_children(&mut self, node: &'a Node) -> Walked<usize> {
        let start = self.stack.len();
        for child in &node.children {
            let value = self.eval(child)?;
            self.stack.push(value);
        }
        Ok(start)
    }

    /// What a function of the table is called with.
    #[inline(always)]
    pub fn row<'r>(&'r mut self, arguments: &'r [Val], ty: Ty) -> Row<'r> {
        Row { arguments, ty, env: self.env, buffer: Some(&mut self.buffer) }
    }

    #[inline(never)]
    fn call(&mut self, node: &'a Node, function: &Function) -> Walked {
        let start = self.push_children(node)?;
        self.apply(node, function, start)
    }

    #[inline]
    fn apply(&mut self, node: &Node, function: &Function, start: usize) -> Walked {
        let arguments = &self.stack[start..];
        let result =
            (function.one)(Row { arguments, ty: node.ty, env: self.env, buffer: Some(&mut self.buffer) })
                .map_err(|fault| Exit::Throw(explain(fault, node, |position| arguments[position].is_null())));
        self.stack.truncate(start);
        result
    }

    /// Does a node's operation on values that machine code has computed for its children.
    #[inline]
    pub fn operate_on(&mut self, node: &Node, mut values: impl Iterator<Item = Val>) -> Walked {
        match &node.op {
            Op::Get(place) => self.get(place, node.ty).map_err(|error| fail(error, node)),
            Op::Set(place) => {
                self.set(place, values.next().unwrap_or_default());
                Ok(Val::NULL)
            }
            // Machine code asks only about a null.
            Op::Unbox => Err(null(&node.children[0], node)),
            _ => {
                let start = self.stack.len();
                self.stack.extend(values);
                self.operate(node, start)
            }
        }
    }

    /// Does a node's operation on the values of its children, which it takes off the stack from `start` on.
    fn operate(&mut self, node: &Node, start: usize) -> Walked {
        let (values, failed) = (&self.stack[start..], |error| fail(error, node));
        let outcome = match &node.op {
            Op::Call(function) => return self.apply(node, function, start),
            Op::Prepare(patterns) => patterns.get(&values[0], self.env.zone()).map_err(failed),
            Op::Foreign(function) => {
                let each = values.iter().zip(function.parameters.iter());
                let arguments: Result<Vec<Value>> =
                    each.map(|(value, field)| value.to_value(field.kind)).collect();
                arguments.and_then(|arguments| function.call_once(&arguments)).map(Val::from).map_err(failed)
            }
            Op::Concat => {
                concat(node, &mut self.buffer, |position, text| values[position].write(text, self.env.zone()))
            }
            Op::Throw => Err(throw(&values[0], node)),
            Op::SendRow => {
                let sent = self.send_row.as_mut().map_or(Ok(()), |send| send(values, self.env));
                sent.map(|()| Val::NULL).map_err(|error| Exit::Throw(Thrown::fatal(error)))
            }
            _ => unreachable!("the other operations choose which children to run"),
        };
        self.stack.truncate(start);
        outcome
    }

    /// The text of an [`Op::Concat`], each of whose parts `write` appends.
    #[inline]
    pub fn spell(
        &mut self,
        node: &Node,
        mut write: impl FnMut(usize, &mut String, &Zone) -> Result<()>,
    ) -> Walked {
        concat(node, &mut self.buffer, |position, text| write(position, text, self.env.zone()))
    }

    /// Counts the steps of `node`, a loop or a call, which fails if the job is to stop.
    #[inline]
    pub fn tick(&self, steps: usize, node: &Node) -> Walked<()> {
        self.env.tick(steps).map_err(|error| fail(error, node))
    }

    /// Runs a statement that is about to run `runs` times, in machine code if that is worth making.
    #[inline]
    pub fn perform_often(&mut self, statement: &'a Node, tier: &Tier, runs: usize) -> Walked<()> {
        match tier.warm(runs, statement, self.body) {
            Some(unit) => unit.run(statement, self),
            None => with_stack(statement.depth, || self.perform(statement)),
        }
    }

    fn invoke(&mut self, node: &'a Node, method: &'a Method) -> Walked {
        let Some(body) = method.checked() else { return Ok(Val::NULL) };
        if self.calls >= MAX_CALLS {
            return Err(too_deep(node));
        }
        self.tick(1, node)?;
        let start = self.push_children(node)?;
        self.stack.resize(start + body.slots.len(), Val::NULL);
        let caller = (self.body, self.base, self.calls);
        (self.body, self.base, self.calls) = (body, start, self.calls + 1);
        let outcome = self.perform_often(&body.node, &method.tier, 1);
        (self.body, self.base, self.calls) = caller;
        let result = std::mem::take(&mut self.stack[start + node.children.len()]);
        self.stack.truncate(start);
        outcome.map(|()| result)
    }

    fn attempt(&mut self, children: &'a [Node], handlers: &[Handler]) -> Walked<()> {
        let height = self.stack.len();
        let mut outcome = self.perform(&children[0]);
        self.stack.truncate(height);
        if let Err(Exit::Throw(thrown)) = &outcome {
            if thrown.is_fatal() {
                return outcome;
            }
            if let Some((position, object)) = handler_for(thrown, handlers) {
                self.stack[self.base + handlers[position].slot] = object;
                outcome = self.perform(&children[1 + position]);
                self.stack.truncate(height);
            }
        }
        self.perform(&children[children.len() - 1]).and(outcome)
    }
}

/// The position of the handler that catches an exception, and the exception as an object.
pub fn handler_for(thrown: &Thrown, handlers: &[Handler]) -> Option<(usize, Val)> {
    let object = thrown.object.clone().or_else(|| crate::jars::last_thrown(&thrown.error));
    let object = object.unwrap_or_else(|| Val::new_object(Throwable::of(&thrown.error)));
    let ty = object.ty();
    let catches = |handler: &Handler| ty.lineage().any(|class| handler.classes.contains(&class));
    Some((handlers.iter().position(catches)?, object))
}

#[inline]
fn concat(node: &Node, text: &mut String, mut write: impl FnMut(usize, &mut String) -> Result<()>) -> Walked {
    text.clear();
    for position in 0..node.children.len() {
        write(position, text).and_then(|()| check_text(text.len())).map_err(|error| fail(error, node))?;
    }
    Ok(text.as_str().into())
}

pub fn too_deep(call: &Node) -> Exit {
    let message = format!("overflow: routines call each other more than {MAX_CALLS} deep");
    fail(exception("StackOverflowError", message), call)
}

fn fail(error: Error, node: &Node) -> Exit {
    Exit::Throw(Thrown::in_operation(error, &node.span))
}

pub fn null(operand: &Node, operation: &Node) -> Exit {
    Exit::Throw(Thrown::null(&operand.span, &operation.span))
}

fn throw(value: &Val, node: &Node) -> Exit {
    let Some(throwable) = value.object::<Throwable>() else { return null(&node.children[0], node) };
    let mut thrown = Thrown::at(throwable.to_error(), &node.span);
    thrown.object = Some(value.clone());
    Exit::Throw(thrown)
}

/// The exception for a call that failed. `is_null` tells of each of its arguments.
#[cold]
pub fn explain(fault: Fault, call: &Node, is_null: impl Fn(usize) -> bool) -> Box<Thrown> {
    let position = match (fault, &call.op) {
        (Fault::Error(error), _) => return Thrown::in_operation(error, &call.span),
        (Fault::Thrown(thrown), _) => return thrown,
        (Fault::Null, Op::Call(function)) => function
            .passed()
            .enumerate()
            .position(|(position, parameter)| !parameter.nullable && is_null(position)),
        (Fault::Null, _) => None,
    };
    Thrown::null(&call.children[position.unwrap_or(0)].span, &call.span)
}
