//! Calls into the JVM. `Calls.java` in the `jvm` pack answers them.

use std::sync::Arc;

use rowmill_sdk::{Blob, Error, ErrorKind, Result, error};

use super::{
    Classes, is_jvm,
    object::{Buffer, Held, JvmObject, RELEASED, THROWN},
    values::{Reply, Request},
};
use crate::{
    heap::share_all,
    limits::on_own_stack,
    objects::{Throwable, copies},
    operators::exactly,
    run::{Env, Vector},
    table::{
        Columns, Faults, Fresh, Function, Target,
        access::{ChangesArguments, Machine, Random, WriteFiles},
        fill, plain_functions,
    },
    types::Ty,
    value::{Class, Val},
};

/// How many buffers an object is taken to have kept at most. Each costs a copy in each of its calls.
const MOST_BUFFERS: usize = 8;

/// A batch is cut into requests of about this many bytes, which stay in the processor's cache.
const REQUEST_BYTES: usize = 64 << 10;

/// One place in the code. Each step after the first is a method of what the step before gave.
#[derive(Clone)]
pub struct Site {
    pub classes: Arc<Classes>,
    pub steps: Vec<Step>,
    /// The first of its members that `pure` doesn't list.
    pub acting: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub member: i32,
    /// How many of the site's arguments it takes.
    pub count: usize,
    /// Whether its last arguments go into an array.
    pub spreads: bool,
    /// Whether it reads a field that code may assign to.
    pub is_assignable: bool,
}

impl Class for Site {
    const TYPE: Ty = Ty::Class("CallSite", &[]);
}

/// What any object allows, as `Calls.java` numbers it.
#[derive(Clone, Copy)]
pub(super) enum Basic {
    Text = -1,
    Equals = -2,
    Hash = -3,
    Compare = -4,
    Identical = -5,
    Contents = -6,
}

/// What a call may do besides giving a value, in the order of the functions below.
#[derive(Clone, Copy)]
pub enum Purity {
    Acts,
    ChangesArguments,
    /// It is given nothing that other code could see change, so the calls for many rows cross together.
    Isolated,
}

impl Purity {
    pub fn function(self) -> &'static Function {
        static IN_BATCHES: Function =
            Function { column_loop: Some(call_for_rows), ..TABLE[Purity::Isolated as usize] };
        if matches!(self, Self::Isolated) { &IN_BATCHES } else { &TABLE[self as usize] }
    }
}

plain_functions!(
    #[java("operator acting jar")]
    fn acting(
        site: &Site,
        ty: Target,
        env: WriteFiles,
        _changes: ChangesArguments,
        values: &[Val],
    ) -> Result<Fresh> {
        if let Some(member) = site.acting.as_ref().filter(|_| env.zone().job.rehearsal) {
            return Err(error!("a test or a preview doesn't call `{member}`, since it may have effects")
                .help("if it has none, list it, its class or its package in the job's `pure`")
                .of_kind(ErrorKind::Certain));
        }
        site.call(values, ty.0, &env).map(Fresh)
    }

    #[java("operator changing jar")]
    fn changing(
        site: &Site,
        ty: Target,
        env: Machine,
        _changes: ChangesArguments,
        values: &[Val],
    ) -> Result<Fresh> {
        site.call(values, ty.0, &env).map(Fresh)
    }

    #[java("operator isolated jar")]
    fn isolated(site: &Site, ty: Target, env: Machine, _varies: Random, values: &[Val]) -> Result<Fresh> {
        site.call(values, ty.0, &env).map(Fresh)
    }
);

/// Starts a request, up to its number of rows.
fn start(steps: &[Step]) -> Result<Request> {
    let mut request = Request::default();
    request.bytes.reserve(256);
    let released = std::mem::take(&mut *RELEASED.lock()?);
    released.iter().fold(request.count(released.len()), |request, number| request.int(*number));
    request.count(steps.len());
    for step in steps {
        request.int(step.member).count(step.count).byte(step.spreads.into());
    }
    Ok(request)
}

/// No row is to blame for an error here, so it stops the job.
fn send(request: Request, classes: &Classes) -> Result<Blob> {
    on_own_stack(|| classes.path.call(request.bytes.into()))
        .map_err(|error| error.of_kind(ErrorKind::Certain))
}

pub(super) fn call_basic(basic: Basic, objects: &[&JvmObject]) -> Result<Val> {
    let step = Step { member: basic as i32, count: objects.len(), spreads: false, is_assignable: false };
    let site = Site { classes: objects[0].classes.clone(), steps: vec![step], acting: None };
    site.exchange(objects, Ty::Object, &Env::current(), |request| {
        objects.iter().fold(request, |request, object| request.object(object));
        Ok(())
    })
}

fn call_for_rows(columns: Columns, faults: &mut Faults) -> Vector {
    let Columns { arguments, rows, ty, env } = columns;
    let site = arguments[0].same().object::<Site>().expect("the checker passes the site first");
    let cells: Vec<_> = arguments[1..].iter().map(Vector::cells).collect();
    let call_from = |first: usize| -> Result<Vec<Result<Val>>> {
        let (mut values, mut loans) = (Request::default(), Vec::new());
        while first + loans.len() < rows && values.bytes.len() < REQUEST_BYTES {
            let row = first + loans.len();
            loans.push(values.row(|values| {
                values.count(0);
                cells.iter().try_for_each(|cells| values.value(&cells.get(row), env, 0).map(drop))
            })?);
        }
        let mut request = start(&site.steps)?;
        request.count(loans.len()).bytes.append(&mut values.bytes);
        let bytes = send(request, &site.classes)?;
        let mut reply = Reply { bytes: &bytes, classes: &site.classes, env };
        loans.iter().map(|loans| read_row(&mut reply, loans, ty, &mut Vec::new())).collect()
    };
    let mut results = Vec::new().into_iter();
    let mut failure: Option<Error> = None;
    fill(rows, ty, faults, |row, sink: &mut Vec<Val>| {
        if results.len() == 0 && failure.is_none() {
            match call_from(row) {
                Ok(more) => results = more.into_iter(),
                Err(error) => failure = Some(error.of_kind(ErrorKind::Certain)),
            }
        }
        failure.clone().map_or(Ok(()), Err)?;
        sink.push(results.next().transpose()?.unwrap_or_default());
        Ok(())
    })
}

impl Site {
    fn call(&self, values: &[Val], ty: Ty, env: &Env) -> Result<Val> {
        let objects: Vec<&JvmObject> = values.iter().filter_map(Val::object).collect();
        self.exchange(&objects, ty, env, |request| {
            values.iter().try_for_each(|value| request.value(value, env, 0).map(drop))
        })
    }

    /// Makes the calls for one row. `objects` are those among the values that `write` writes.
    fn exchange(
        &self,
        objects: &[&JvmObject],
        ty: Ty,
        env: &Env,
        write: impl FnOnce(&mut Request) -> Result<()>,
    ) -> Result<Val> {
        let mut buffers: Vec<Arc<Buffer>> = Vec::new();
        for object in objects {
            for buffer in object.buffers.lock()?.iter() {
                let is_new = buffers.iter().all(|known| known.ours.identity() != buffer.ours.identity());
                buffers.extend(is_new.then(|| buffer.clone()));
            }
        }
        let mut request = start(&self.steps)?;
        let loans = request.count(1).row(|request| {
            request.count(buffers.len());
            buffers
                .iter()
                .try_for_each(|buffer| request.int(buffer.copy.0).value(&buffer.ours, env, 0).map(drop))?;
            write(request)
        })?;
        let (bytes, mut lent) = (send(request, &self.classes)?, Vec::new());
        let result =
            read_row(&mut Reply { bytes: &bytes, classes: &self.classes, env }, &loans, ty, &mut lent)?;
        if !loans.is_empty() {
            drop(loans);
            lent.retain(|new| buffers.iter().all(|old| old.ours.identity() != new.ours.identity()));
            buffers.retain(|buffer| buffer.ours.has_other_holders());
            buffers.extend(lent.into_iter().map(Arc::new));
            buffers.drain(..buffers.len().saturating_sub(MOST_BUFFERS));
            share_all();
            for keeper in objects.first().copied().into_iter().chain(result.iter().filter_map(Val::object)) {
                keeper.buffers.lock()?.clone_from(&buffers);
            }
        }
        result
    }
}

/// Gives a row's result or its exception, after making the same changes to our objects as were made to their copies.
fn read_row(reply: &mut Reply, loans: &[Val], ty: Ty, buffers: &mut Vec<Buffer>) -> Result<Result<Val>> {
    let has_thrown = reply.boolean()?;
    let mut result = reply.value(loans)?;
    for loan in loans.iter().take(reply.int()? as usize) {
        if reply.boolean()? {
            let refilled = reply.value(loans)?.and_then(|contents| copies::refill(loan, &contents));
            result = result.and_then(|value| if has_thrown { Ok(value) } else { refilled.map(|()| value) });
        }
        let copy = reply.int()?;
        buffers.extend((copy >= 0).then(|| Buffer { ours: loan.clone(), copy: Held(copy) }));
    }
    Ok(result.and_then(|value| {
        match value.object::<Throwable>().filter(|_| has_thrown).map(Throwable::to_error) {
            Some(error) => {
                THROWN.set(Some((error.clone(), value)));
                Err(error)
            }
            // What is declared as a `List` or a `Number` may well be one of ours.
            None if ty == Ty::Void || is_jvm(ty) => Ok(value),
            None => exactly(&value, ty),
        }
    }))
}
