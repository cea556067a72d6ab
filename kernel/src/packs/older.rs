//! A pack that doesn't list `instant` under `needs` gets each one as a `datetime` in the job's zone.
//!
//! Every reference between such a pack and the rest is wrapped in a [`Proxy`]. That changes the types,
//! values and columns on their way to the pack, and wraps the references that go either way in turn.

use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

use jiff::tz::TimeZone;
use rowmill_sdk::{
    DateTime, Handle, Instant, JobInfo, Result, Run,
    boundary::{
        Serve,
        abi::Packet,
        translate::{Relay, Translator, translate},
    },
    error,
    language::{BodyRef, CompilerRef, EvaluatorRef, LanguageRef, NamesRef, ScalarRef},
    protocol::{PackRef, PlannerRef, StarterRef, StepRef},
    spread::{DividerRef, KeyerRef},
};
use rowmill_sdk_sql::{ConnectionRef, DriverRef, ReceiverRef};
use serde::{Serialize, de::DeserializeOwned};

/// A job's time zone, which is looked up only when an instant has to be shown in it.
#[derive(Clone)]
pub struct Clocks(Arc<(JobInfo, OnceLock<Result<TimeZone>>)>);

impl Clocks {
    pub fn of(job: &JobInfo) -> Self {
        Self(Arc::new((job.clone(), OnceLock::new())))
    }

    pub fn show(&self, moment: Instant) -> Result<DateTime> {
        let (job, zone) = &*self.0;
        moment.clock_in(zone.get_or_init(|| job.zone()).as_ref().map_err(Clone::clone)?)
    }

    /// An older pack, as the kernel is to call it.
    pub(super) fn pack(self, pack: PackRef) -> PackRef {
        PackRef(Toward { older: false, clocks: self }.reference("PackRef", pack.0))
    }

    /// The service `name`, as a pack of the other age is to call it. Of the services that the SDK defines,
    /// only a SQL driver deals in values.
    pub(super) fn service(self, name: &str, service: Handle, is_older: bool) -> Handle {
        match name.starts_with("sql/") {
            true => Toward { older: !is_older, clocks: self }.reference("DriverRef", service),
            false => service,
        }
    }
}

/// The way that a message goes.
struct Toward {
    older: bool,
    clocks: Clocks,
}

impl Translator for Toward {
    fn knows_instants(&self) -> bool {
        !self.older
    }

    fn clock(&self, moment: Instant) -> Result<DateTime> {
        self.clocks.show(moment)
    }

    fn reference(&self, reference: &str, handle: Handle) -> Handle {
        match (handle.open::<Proxy>(), relay_of(reference)) {
            // What goes back to its own side is itself again, so that its pack can open it.
            (Some(proxy), _) if proxy.target_is_older == self.older => proxy.target.clone(),
            (None, Some(serve)) => {
                let proxy =
                    Proxy { target: handle, target_is_older: !self.older, clocks: self.clocks.clone() };
                Handle::serving(Arc::new(proxy), serve)
            }
            _ => handle,
        }
    }
}

struct Proxy {
    target: Handle,
    target_is_older: bool,
    clocks: Clocks,
}

impl Relay for Proxy {
    fn pass<A, R>(&self, method: &str, request: Packet) -> Result<Packet>
    where
        A: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let toward = |older| Arc::new(Toward { older, clocks: self.clocks.clone() });
        let reply = self.target.forward(method, translate::<A>(request, toward(self.target_is_older))?)?;
        translate::<R>(reply, toward(!self.target_is_older))
    }
}

/// How a [`Proxy`] serves each type of reference through which an instant can reach a pack. The others,
/// such as a step's own kept rows, need none.
fn relay_of(reference: &str) -> Option<Serve> {
    fn proxy(value: &(dyn Any + Send + Sync)) -> Result<&Proxy> {
        value.downcast_ref().ok_or_else(|| error!("a call has reached a proxy that is gone"))
    }
    macro_rules! relays {
        ($($name:ident),*) => {
            match reference {
                $(stringify!($name) => Some(|value, method, request| $name::relay_call(proxy(value)?, method, request)),)*
                _ => None,
            }
        };
    }
    relays!(
        PackRef,
        PlannerRef,
        StarterRef,
        StepRef,
        Run,
        KeyerRef,
        DividerRef,
        LanguageRef,
        CompilerRef,
        NamesRef,
        EvaluatorRef,
        ScalarRef,
        BodyRef,
        DriverRef,
        ConnectionRef,
        ReceiverRef
    )
}
