//! The object that the kernel gives a pack as it loads. The host kit declares its interface, `Host`.

use std::sync::OnceLock;

use super::{Handle, abi::Object};
use crate::{Result, error, protocol::LogSpanRef};

static HOST: OnceLock<Handle> = OnceLock::new();

/// The object of the kernel that loaded this pack.
pub fn handle() -> Result<Handle> {
    HOST.get().cloned().ok_or_else(|| error!("no kernel has loaded this pack"))
}

pub(crate) fn keep(host: Object) -> HostLog {
    HostLog(HOST.get_or_init(|| host.into()).clone())
}

/// The calls of `Host` that every pack makes, and so must be able to make without the host kit.
pub(crate) struct HostLog(Handle);

impl HostLog {
    pub fn log_level(&self) -> Result<String> {
        self.0.call("log_level", &())
    }

    pub fn log(&self, level: String, message: String) -> Result<()> {
        self.0.call("log", &(level, message))
    }

    pub fn open_span(&self, description: String) -> Result<Option<LogSpanRef>> {
        self.0.call("open_span", &(description,))
    }
}
