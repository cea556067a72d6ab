//! How the kernel stands between a pack that knows the type `instant` and one that doesn't.
//!
//! It reads each message between them with a [`Translator`], which serde hands every instant and every
//! reference to, however deep they lie, and then writes the message again.

use std::sync::Arc;

use rowmill_abi::Packet;
use serde::{Serialize, de::DeserializeOwned};

use super::{Handle, packet};
use crate::{DateTime, Instant, Result};

/// Changes a message for its receiver.
pub trait Translator {
    /// Whether the receiver knows the type `instant`. If not, it gets a `datetime`.
    fn knows_instants(&self) -> bool;

    /// The `datetime` that stands for `moment`.
    fn clock(&self, moment: Instant) -> Result<DateTime>;

    /// What the receiver gets for a reference of the type named `reference`, such as `StepRef`.
    fn reference(&self, reference: &str, handle: Handle) -> Handle;
}

/// Passes calls on. Each [`interface!`](crate::interface) tells it their types, in its `relay_call`.
pub trait Relay {
    /// Passes on a call that takes `A` and gives `R`.
    fn pass<A, R>(&self, method: &str, request: Packet) -> Result<Packet>
    where
        A: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned;
}

/// A message of the type `T`, as `translator` changes it.
pub fn translate<T: Serialize + DeserializeOwned>(
    message: Packet,
    translator: Arc<dyn Translator>,
) -> Result<Packet> {
    packet::encode(&packet::decode_with::<T>(message, Some(translator))?)
}

/// What the message that is being read has in place of a reference.
pub fn translated(reference: &str, handle: Handle) -> Handle {
    match packet::translator() {
        Some(translator) => translator.reference(reference, handle),
        None => handle,
    }
}

/// The translator of the message that is being read, if its instants must become datetimes.
pub(crate) fn without_instants() -> Option<Arc<dyn Translator>> {
    packet::translator().filter(|translator| !translator.knows_instants())
}
