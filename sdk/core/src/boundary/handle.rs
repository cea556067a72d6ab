//! A reference to something that lives in one library and is held by another.

use std::{any::Any, fmt, sync::Arc};

use rowmill_abi::{Callable, Object, Packet, RResult, RStr};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    guard,
    packet::{decode, encode},
};
use crate::{Error, Result, error};

/// A counted reference to a value that anyone may hold and pass on, but only the pack that made it
/// can open: a connection, say, or an object in `globalMap`.
#[derive(Clone)]
pub struct Handle(pub(super) Object);

/// Answers a call to a value that is known to be of the right type.
pub type Serve = fn(&(dyn Any + Send + Sync), &str, Packet) -> Result<Packet>;

struct Held {
    value: Option<Arc<dyn Any + Send + Sync>>,
    serve: Serve,
}

impl Handle {
    /// Wraps a value of this pack's.
    pub fn new<T: Any + Send + Sync>(value: T) -> Self {
        Self::serving(Arc::new(value), |_, method, _| Err(unknown_method(method)))
    }

    /// The value inside, if it is a `T` and this pack made it.
    pub fn open<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.downcast::<Held>()?.value.clone()?.downcast().ok()
    }

    #[doc(hidden)]
    pub fn serving(value: Arc<dyn Any + Send + Sync>, serve: Serve) -> Self {
        Self(Object::new(Held { value: Some(value), serve }))
    }

    #[doc(hidden)]
    pub fn call<R: DeserializeOwned>(&self, method: &str, arguments: &impl Serialize) -> Result<R> {
        decode(self.forward(method, encode(arguments)?)?)
    }

    #[doc(hidden)]
    pub fn forward(&self, method: &str, request: Packet) -> Result<Packet> {
        match self.0.call(method, request) {
            Ok(reply) => Ok(reply),
            Err(failure) => Err(decode::<Error>(failure)?),
        }
    }
}

impl From<Object> for Handle {
    fn from(object: Object) -> Self {
        Self(object)
    }
}

impl From<Handle> for Object {
    fn from(handle: Handle) -> Self {
        handle.0
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.0.address() == other.0.address()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Handle")
    }
}

impl Callable for Held {
    fn call(&self, method: RStr<'_>, request: Packet) -> RResult<Packet, Packet> {
        let value = self.value.as_deref().unwrap_or(&());
        guard(|| (self.serve)(value, method.as_str(), request))
            .map_err(|error| encode(&error).unwrap_or_default())
            .into()
    }
}

impl Drop for Held {
    /// The last reference may be dropped from another library, which a panic must not reach.
    fn drop(&mut self) {
        let dropped = guard(|| {
            self.value = None;
            Ok(())
        });
        if let Err(error) = dropped {
            tracing::error!("{error}");
        }
    }
}

/// Unpacks a call's arguments for `method`, and packs its result.
pub fn serve<A: DeserializeOwned, R: Serialize>(
    request: Packet,
    method: impl FnOnce(A) -> Result<R>,
) -> Result<Packet> {
    encode(&method(decode(request)?)?)
}

/// The answer to a call that only a newer library knows.
pub fn unknown_method(method: &str) -> Error {
    error!("the call `{method}` is not known on the other side")
        .help("the kernel and a pack differ in age: upgrade the older one")
}
