//! A device or a pipe, written as the rows come. Waiting for its reader never keeps a run from stopping.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
    time::Duration,
};

use rowmill_sdk::{Result, Run, bail};

const PATIENCE: Duration = Duration::from_millis(20);

pub(super) struct Direct {
    file: File,
    run: Run,
}

impl Direct {
    pub fn open(path: &Path, run: &Run) -> Result<Self> {
        loop {
            match system::open(path)? {
                Some(file) => return Ok(Self { file, run: run.clone() }),
                None => run.sleep(PATIENCE)?,
            }
        }
    }

    pub fn write(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            match (&self.file).write(bytes) {
                Ok(0) => bail!("it takes no more"),
                Ok(written) => bytes = &bytes[written..],
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.run.check_stopped()?;
                    system::wait_for_room(&self.file);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
mod system {
    use std::{fs::File, io, os::unix::fs::FileTypeExt, path::Path};

    use rustix::{
        event::{PollFd, PollFlags, Timespec, poll},
        fs::{Mode, OFlags},
        io::Errno,
    };

    /// Gives nothing for a pipe that has no reader yet.
    pub fn open(path: &Path) -> io::Result<Option<File>> {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        match rustix::fs::open(path, flags, Mode::empty()) {
            Err(Errno::NXIO) if path.metadata()?.file_type().is_fifo() => Ok(None),
            opened => Ok(Some(opened?.into())),
        }
    }

    pub fn wait_for_room(file: &File) {
        // Whatever has gone wrong, the next write reports it.
        let _ =
            poll(&mut [PollFd::new(file, PollFlags::OUT)], Timespec::try_from(super::PATIENCE).ok().as_ref());
    }
}

#[cfg(not(unix))]
mod system {
    use std::{fs::File, io, path::Path};

    pub fn open(path: &Path) -> io::Result<Option<File>> {
        let [_, errors] = rowmill_sdk_os::output_streams();
        match path.to_str() {
            Some("/dev/stderr") => errors,
            Some("/dev/null") => File::options().write(true).open("NUL"),
            _ => File::options().write(true).open(path),
        }
        .map(Some)
    }

    pub fn wait_for_room(_: &File) {}
}
