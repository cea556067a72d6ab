//! Pipes and terminals, where a read may wait for ever and must still notice a signal.

use std::{
    fmt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

pub(super) use platform::{open, standard_input};
use rowmill_sdk::{Error, Lifetime, Result, Run, error};

/// Fails if standard input has been read before, since a second reader would get only what is left.
pub(super) fn claim_standard_input(run: &Run) -> Result<()> {
    let is_taken = run.shared::<AtomicBool>(Lifetime::RootJob, "standard input");
    if is_taken.is_ok_and(|is_taken| !is_taken.swap(true, Ordering::Relaxed)) {
        return Ok(());
    }
    Err(error!("standard input has been read already, and can be read only once")
        .help("for a loop, a retry or a second reader, save it to a file first"))
}

/// Records that the run reads the stream at `path`, whose rows don't come again unless a file feeds it.
pub(super) fn note_drained(path: &Path, name: &str, run: Option<&Run>) -> Result<()> {
    match run.filter(|_| !path.is_file() && path != Path::new("/dev/null")) {
        Some(run) => run.note_input_used_up(format!("had read {name}")),
        None => Ok(()),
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

    use rowmill_sdk::Run;
    use rustix::{
        event::{PollFd, PollFlags, Timespec, poll},
        fs::{Mode, OFlags},
        io::Errno,
    };

    use super::Carried;

    const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

    pub struct Pipe(File, Option<Run>);

    pub fn standard_input(run: Option<&Run>) -> io::Result<Pipe> {
        Ok(Pipe::new(io::stdin().as_fd().try_clone_to_owned()?.into(), run))
    }

    pub fn open(path: &Path, run: Option<&Run>) -> io::Result<Pipe> {
        // Otherwise, opening a named pipe waits for its writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Pipe::new(rustix::fs::open(path, flags, Mode::empty())?.into(), run))
    }

    impl Pipe {
        fn new(file: File, run: Option<&Run>) -> Self {
            // A wider pipe lets its writer go on while rows are parsed. If it is refused, all still works.
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
            Self(file, run.cloned())
        }
    }

    impl Read for Pipe {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            loop {
                self.1.as_ref().map_or(Ok(()), Run::check_stopped).map_err(Carried::wrap)?;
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

    use rowmill_sdk::Run;

    pub fn standard_input(_: Option<&Run>) -> io::Result<io::Stdin> {
        Ok(io::stdin())
    }

    pub fn open(path: &Path, _: Option<&Run>) -> io::Result<File> {
        File::open(path)
    }
}
