//! The tree walker, which runs any code for one row. It defines what the column evaluator must give.

use foldhash::HashMap;
use rowmill_sdk::{Error, Result, Value};

use super::Env;
use crate::{
    exception::{Thrown, exception},
    limits::{MAX_CALLS, check_text, with_stack},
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
    base: usize,
    calls: usize,
    buffer: String,
    pub send_row: Option<SendRow<'a>>,
}

impl<'a> Walker<'a> {
    pub fn new(env: &'a Env, state: &'a mut State, slots: usize) -> Self {
        let stack = vec![Val::Null; slots];
        Self { env, state, stack, base: 0, calls: 0, buffer: String::new(), send_row: None }
    }

    /// Runs all of `body`, and gives its value.
    pub fn run(&mut self, body: &Body) -> Result<Val> {
        match with_stack(body.node.depth, || self.eval(&body.node)) {
            Ok(value) => Ok(value),
            Err(Exit::Jump(_)) => Ok(Val::Null),
            Err(Exit::Throw(thrown)) => Err(thrown.into_error()),
        }
    }

    /// The commonest nodes are handled in the caller, with no call.
    #[inline]
    pub fn eval(&mut self, node: &Node) -> Walked {
        match &node.op {
            Op::Constant(value) => Ok(value.clone()),
            Op::Get(Place::Slot(slot)) => Ok(self.stack[self.base + slot].clone()),
            Op::Call(function) => self.call(node, function),
            _ => self.eval_any(node),
        }
    }

    #[inline(never)]
    fn eval_any(&mut self, node: &Node) -> Walked {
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
            Op::Prepare(patterns) => {
                return patterns.get(&self.eval(&children[0])?, self.env.zone()).map_err(failed);
            }
            Op::Foreign(function) => {
                let start = self.push_children(node)?;
                let arguments = self.stack.drain(start..).zip(function.parameters.iter());
                let arguments: Result<Vec<Value>> =
                    arguments.map(|(value, field)| value.to_value(field.kind)).collect();
                return arguments
                    .and_then(|arguments| function.call_once(&arguments))
                    .map(Val::from)
                    .map_err(failed);
            }
            Op::Concat => return self.concat(node),
            Op::IsNull => return Ok(Val::Boolean(self.eval(&children[0])?.is_null())),
            Op::Unbox => {
                let value = self.eval(&children[0])?;
                return if value.is_null() { Err(null(&children[0], node)) } else { Ok(value) };
            }
            Op::Logic(decisive) => {
                for child in children {
                    if self.test(child)? == *decisive {
                        return Ok(Val::Boolean(*decisive));
                    }
                }
                return Ok(Val::Boolean(!decisive));
            }
            Op::Choice => {
                for arm in children.chunks(2) {
                    if arm.len() == 1 || self.test(&arm[0])? {
                        return self.eval(&arm[arm.len() - 1]);
                    }
                }
            }
            Op::Block | Op::RowByRow(_) => {
                if let Some((last, others)) = children.split_last() {
                    others.iter().try_for_each(|child| self.perform(child))?;
                    return self.eval(last);
                }
            }
            Op::Loop => {
                while self.test(&children[0])? {
                    self.env.tick(1).map_err(failed)?;
                    self.perform(&children[1])?;
                }
            }
            Op::Labeled(label) => match self.perform(&children[0]) {
                Err(Exit::Jump(target)) if target == *label => {}
                outcome => outcome?,
            },
            Op::Jump(label) => return Err(Exit::Jump(*label)),
            Op::Try(handlers) => self.attempt(children, handlers)?,
            Op::Throw => return Err(throw(&self.eval(&children[0])?, node)),
            Op::SendRow => self.send(node)?,
        }
        Ok(Val::Null)
    }

    /// Runs a node whose value isn't needed.
    #[inline]
    pub fn perform(&mut self, node: &Node) -> Walked<()> {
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
    fn test(&mut self, condition: &Node) -> Walked<bool> {
        match self.eval(condition)? {
            Val::Boolean(holds) => Ok(holds),
            _ => Err(null(condition, condition)),
        }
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
            Place::Variable(key) => operators::exactly(&self.env.get(key)?, ty)?,
        })
    }

    fn set(&mut self, place: &Place, value: Val) {
        match place {
            Place::Slot(slot) => self.stack[self.base + slot] = value,
            Place::Kept(position) => {
                let kept = &mut self.state.kept;
                kept.resize(kept.len().max(position + 1), Val::Null);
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
    fn push_children(&mut self, node: &Node) -> Walked<usize> {
        let start = self.stack.len();
        for child in &node.children {
            let value = self.eval(child)?;
            self.stack.push(value);
        }
        Ok(start)
    }

    #[inline(never)]
    fn call(&mut self, node: &Node, function: &Function) -> Walked {
        let start = self.push_children(node)?;
        let arguments = &self.stack[start..];
        let result =
            (function.one)(Row { arguments, ty: node.ty, env: self.env, buffer: Some(&mut self.buffer) })
                .map_err(|fault| Exit::Throw(explain(fault, node, |position| arguments[position].is_null())));
        self.stack.truncate(start);
        result
    }

    fn invoke(&mut self, node: &Node, method: &Method) -> Walked {
        let Some(body) = method.checked() else { return Ok(Val::Null) };
        if self.calls >= MAX_CALLS {
            let message = format!("overflow: routines call each other more than {MAX_CALLS} deep");
            return Err(fail(exception("StackOverflowError", message), node));
        }
        self.env.tick(1).map_err(|error| fail(error, node))?;
        let start = self.push_children(node)?;
        self.stack.resize(start + body.slots.len(), Val::Null);
        let caller = std::mem::replace(&mut self.base, start);
        self.calls += 1;
        let outcome = with_stack(body.node.depth, || self.perform(&body.node));
        (self.base, self.calls) = (caller, self.calls - 1);
        let result = std::mem::take(&mut self.stack[start + node.children.len()]);
        self.stack.truncate(start);
        outcome.map(|()| result)
    }

    fn concat(&mut self, node: &Node) -> Walked {
        let start = self.push_children(node)?;
        self.buffer.clear();
        for part in self.stack.drain(start..) {
            let written = part.write(&mut self.buffer, self.env.zone());
            written.and_then(|()| check_text(self.buffer.len())).map_err(|error| fail(error, node))?;
        }
        Ok(self.buffer.as_str().into())
    }

    fn attempt(&mut self, children: &[Node], handlers: &[Handler]) -> Walked<()> {
        let height = self.stack.len();
        let mut outcome = self.perform(&children[0]);
        self.stack.truncate(height);
        if let Err(Exit::Throw(thrown)) = &outcome {
            if thrown.is_fatal() {
                return outcome;
            }
            let object =
                thrown.object.clone().unwrap_or_else(|| Val::new_object(Throwable::of(&thrown.error)));
            let catches = |handler: &Handler| handler.classes.iter().any(|caught| object.ty().is_a(caught));
            if let Some(position) = handlers.iter().position(catches) {
                self.stack[self.base + handlers[position].slot] = object;
                outcome = self.perform(&children[1 + position]);
                self.stack.truncate(height);
            }
        }
        self.perform(&children[children.len() - 1]).and(outcome)
    }

    fn send(&mut self, node: &Node) -> Walked<()> {
        let start = self.push_children(node)?;
        let sent = self.send_row.as_mut().map_or(Ok(()), |send| send(&self.stack[start..], self.env));
        self.stack.truncate(start);
        sent.map_err(|error| Exit::Throw(Thrown::fatal(error)))
    }
}

fn fail(error: Error, node: &Node) -> Exit {
    Exit::Throw(Thrown::in_operation(error, &node.span))
}

fn null(operand: &Node, operation: &Node) -> Exit {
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
        (Fault::Null, Op::Call(function)) => function
            .passed()
            .enumerate()
            .position(|(position, parameter)| !parameter.nullable && is_null(position)),
        (Fault::Null, _) => None,
    };
    Thrown::null(&call.children[position.unwrap_or(0)].span, &call.span)
}
