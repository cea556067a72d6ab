//! Pipes and terminals, where a read may wait for ever and must still notice a signal.

use std::{fmt, sync::Arc};

pub(super) use platform::{open, standard_input};

use crate::{Error, Result, Run};

/// Asks whether the work has been told to stop.
#[derive(Clone)]
pub struct StopCheck(Arc<dyn Fn() -> Result<()> + Send + Sync>);

impl StopCheck {
    /// Reads stop when `check` fails, with its error.
    pub fn new(check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(check))
    }

    /// Fails if the work has been told to stop.
    pub fn check(&self) -> Result<()> {
        (self.0)()
    }
}

impl From<&Run> for StopCheck {
    fn from(run: &Run) -> Self {
        let run = run.clone();
        Self::new(move || run.check_stopped())
    }
}

/// An [`Error`] on its way through code that knows only [`std::io::Error`].
#[derive(Debug)]
pub(super) struct Carried(pub Error);

impl Carried {
    pub fn wrap(error: Error) -> std::io::Error {
        std::io::Error::other(Self(error))
    }
}

impl fmt::Display for Carried {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Carried {}

#[cfg(unix)]
mod platform {
    use std::{
        fs::File,
        io::{self, Read},
        os::fd::AsFd,
        path::Path,
    };

    use rustix::{
        event::{PollFd, PollFlags, Timespec, poll},
        fs::{Mode, OFlags},
        io::Errno,
    };

    use super::{Carried, StopCheck};

    const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

    pub struct Pipe(File, StopCheck);

    pub fn standard_input(stop: &StopCheck) -> io::Result<Pipe> {
        Ok(Pipe::new(io::stdin().as_fd().try_clone_to_owned()?.into(), stop))
    }

    pub fn open(path: &Path, stop: &StopCheck) -> io::Result<Pipe> {
        // Otherwise, opening a named pipe waits for its writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Pipe::new(rustix::fs::open(path, flags, Mode::empty())?.into(), stop))
    }

    impl Pipe {
        fn new(file: File, stop: &StopCheck) -> Self {
            // A wider pipe lets its writer go on while rows are parsed. If it is refused, all still works.
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
            Self(file, stop.clone())
        }
    }

    impl Read for Pipe {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            loop {
                self.1.check().map_err(Carried::wrap)?;
                match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&PATIENCE)) {
                    Ok(0) | Err(Errno::INTR) => {}
                    Err(error) => return Err(error.into()),
                    Ok(_) => match self.0.read(into) {
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        read => return read,
                    },
                }
            }
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::{fs::File, io, path::Path};

    use super::StopCheck;

    pub fn standard_input(_: &StopCheck) -> io::Result<io::Stdin> {
        Ok(io::stdin())
    }

    pub fn open(path: &Path, _: &StopCheck) -> io::Result<File> {
        File::open(path)
    }
}
