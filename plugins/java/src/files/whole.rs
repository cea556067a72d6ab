//! `Files`, and Apache's `FileUtils`, which mostly deal in whole files.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind},
};

use rowmill_sdk::{RealPath, Result};
use rowmill_sdk_files::Encoding;

use super::{
    Reader, Writer, change, failed, file,
    input::InputStream,
    located,
    output::OutputStream,
    path::{File, Name, Path},
    take_away,
};
use crate::{
    objects::{
        Collection,
        bytes::{decoded, encoded, encoding},
        job::line_separator,
    },
    table::{
        Bytes,
        access::{ReadFiles, WriteFiles},
        enumeration, plain_functions,
    },
    value::Val,
};

enumeration!(StandardCopyOption as "StandardCopyOption" in copy_options: REPLACE_EXISTING ATOMIC_MOVE);
enumeration!(
    StandardOpenOption as "StandardOpenOption" in open_options: WRITE APPEND TRUNCATE_EXISTING CREATE CREATE_NEW
);

/// Removes a file or an empty folder.
pub fn remove(name: &str, files: WriteFiles) -> io::Result<()> {
    let is_folder = fs::symlink_metadata(located(name, &files))?.is_dir();
    super::delete_with(
        name,
        &files,
        |path| if is_folder { fs::remove_dir(path) } else { fs::remove_file(path) },
    )
}

/// The charset among a call's last arguments, or else UTF-8.
fn encoding_among(options: &[Val]) -> Result<Encoding> {
    options.iter().find_map(Val::as_str).map_or(Ok(Encoding::UTF_8), encoding)
}

/// Copies or moves a file, and gives `target`.
fn transfer(source: &Path, target: &Path, files: WriteFiles, options: &[Val], moves: bool) -> Result<Path> {
    let carry = |from: std::path::PathBuf, to: std::path::PathBuf| {
        // A copy onto itself would empty the file.
        if to.real_path().ok() == Some(from.real_path()?) {
            return Ok(());
        }
        if options.is_empty() && to.exists() {
            return Err(io::Error::new(ErrorKind::AlreadyExists, format!("{} exists already", target.0)));
        }
        match moves.then(|| fs::rename(&from, &to)) {
            Some(Err(cause)) if cause.kind() == ErrorKind::CrossesDevices => {
                fs::copy(&from, &to).and_then(|_| fs::remove_file(&from))
            }
            Some(moved) => moved,
            None => fs::copy(&from, &to).map(drop),
        }
    };
    let carry_from = |from| change(&target.0, &files, |to| carry(from, to));
    let transferred =
        if moves { take_away(&source.0, &files, carry_from) } else { change(&source.0, &files, carry_from) };
    transferred.map(|()| Name(target.0.clone())).map_err(failed(&source.0))
}

fn as_file(path: &Path) -> File {
    Name(path.0.clone())
}

fn make_parent(file: &File, files: WriteFiles) -> Result<Path> {
    let made = change(&file.0, &files, |path| path.parent().map_or(Ok(()), fs::create_dir_all));
    made.map(|()| Name(file.0.clone())).map_err(failed(&file.0))
}

plain_functions!(
    #[java("static Files.exists")]
    fn exists(path: &Path, files: ReadFiles) -> bool {
        file::exists(&as_file(path), files)
    }

    #[java("static Files.notExists")]
    fn is_missing(path: &Path, files: ReadFiles) -> bool {
        !exists(path, files)
    }

    #[java("static Files.isRegularFile")]
    fn is_file(path: &Path, files: ReadFiles) -> bool {
        file::is_file(&as_file(path), files)
    }

    #[java("static Files.isDirectory")]
    fn is_folder(path: &Path, files: ReadFiles) -> bool {
        file::is_folder(&as_file(path), files)
    }

    #[java("static Files.size")]
    fn size(path: &Path, files: ReadFiles) -> Result<i64> {
        Ok(fs::metadata(located(&path.0, &files)).map_err(failed(&path.0))?.len() as i64)
    }

    #[java("static Files.newInputStream")]
    fn input(path: &Path, files: ReadFiles) -> Result<InputStream> {
        InputStream::open(&path.0, files).map_err(failed(&path.0))
    }

    #[java("static Files.newBufferedReader")]
    fn reader(path: &Path, files: ReadFiles, charset: &[Val]) -> Result<Reader> {
        Ok(Reader::new(input(path, files)?, encoding_among(charset)?))
    }

    #[java("static Files.readAllBytes")]
    fn read_bytes(path: &Path, files: ReadFiles) -> Result<Vec<u8>> {
        input(path, files)?.rest()
    }

    #[java("static Files.readString")]
    fn read_text(path: &Path, files: ReadFiles, charset: &[Val]) -> Result<String> {
        Ok(decoded(&read_bytes(path, files)?, encoding_among(charset)?))
    }

    #[java("static Files.readAllLines -> List<String>", "static Files.lines -> Stream<String>")]
    fn read_lines(path: &Path, files: ReadFiles, charset: &[Val]) -> Result<Collection> {
        reader(path, files, charset)?.lines()
    }

    #[java("static Files.newOutputStream")]
    fn output(path: &Path, files: WriteFiles, options: &[Val]) -> Result<OutputStream> {
        use StandardOpenOption::{APPEND, CREATE, CREATE_NEW, TRUNCATE_EXISTING};
        let given: Vec<StandardOpenOption> = options.iter().filter_map(Val::object).copied().collect();
        let has = |option| {
            if given.is_empty() { &[CREATE, TRUNCATE_EXISTING] } else { &given[..] }.contains(&option)
        };
        let mut how = OpenOptions::new();
        how.truncate(has(TRUNCATE_EXISTING)).create(has(CREATE)).create_new(has(CREATE_NEW));
        OutputStream::open(&path.0, &mut how, has(APPEND), files).map_err(failed(&path.0))
    }

    #[java("static Files.newBufferedWriter")]
    fn writer(path: &Path, files: WriteFiles, options: &[Val]) -> Result<Writer> {
        let encoding = encoding_among(options)?;
        Ok(Writer::new(output(path, files, options)?, encoding))
    }

    #[java("static Files.write")]
    fn write_bytes(path: &Path, bytes: Bytes, files: WriteFiles, options: &[Val]) -> Result<Path> {
        output(path, files, options)?.put(&bytes).map(|()| Name(path.0.clone()))
    }

    #[java("static Files.writeString")]
    fn write_text(path: &Path, text: &str, files: WriteFiles, options: &[Val]) -> Result<Path> {
        let bytes = encoded(text, encoding_among(options)?)?;
        output(path, files, options)?.put(&bytes).map(|()| Name(path.0.clone()))
    }

    #[java("static Files.write")]
    fn write_lines(path: &Path, lines: &Collection, files: WriteFiles, options: &[Val]) -> Result<Path> {
        let mut text = String::new();
        for line in lines.to_vec() {
            line.write(&mut text, files.zone())?;
            text.push_str(line_separator());
        }
        write_text(path, &text, files, options)
    }

    #[java("static Files.createFile")]
    fn create(path: &Path, files: WriteFiles) -> Result<Path> {
        write_text(path, "", files, &[Val::new_object(StandardOpenOption::CREATE_NEW)])
    }

    #[java("static Files.createDirectory")]
    fn make_folder(path: &Path, files: WriteFiles) -> Result<Path> {
        let made = change(&path.0, &files, fs::create_dir);
        made.map(|()| Name(path.0.clone())).map_err(failed(&path.0))
    }

    #[java("static Files.createDirectories")]
    fn make_folders(path: &Path, files: WriteFiles) -> Result<Path> {
        let made = change(&path.0, &files, fs::create_dir_all);
        made.map(|()| Name(path.0.clone())).map_err(failed(&path.0))
    }

    #[java("static Files.delete")]
    fn delete(path: &Path, files: WriteFiles) -> Result<()> {
        remove(&path.0, files).map_err(failed(&path.0))
    }

    #[java("static Files.deleteIfExists")]
    fn delete_if_there(path: &Path, files: WriteFiles) -> Result<bool> {
        match remove(&path.0, files) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(failed(&path.0)),
        }
    }

    #[java("static Files.copy")]
    fn copy(source: &Path, target: &Path, files: WriteFiles, options: &[Val]) -> Result<Path> {
        transfer(source, target, files, options, false)
    }

    #[java("static Files.move")]
    fn rename(source: &Path, target: &Path, files: WriteFiles, options: &[Val]) -> Result<Path> {
        transfer(source, target, files, options, true)
    }

    #[java("static FileUtils.readFileToByteArray")]
    fn read_file_bytes(file: &File, files: ReadFiles) -> Result<Vec<u8>> {
        read_bytes(&Name(file.0.clone()), files)
    }

    #[java("static FileUtils.readFileToString")]
    fn read_file_text(file: &File, files: ReadFiles, charset: &[Val]) -> Result<String> {
        read_text(&Name(file.0.clone()), files, charset)
    }

    #[java("static FileUtils.readLines -> List<String>")]
    fn read_file_lines(file: &File, files: ReadFiles, charset: &[Val]) -> Result<Collection> {
        read_lines(&Name(file.0.clone()), files, charset)
    }

    #[java("static FileUtils.writeByteArrayToFile")]
    fn write_file_bytes(file: &File, bytes: Bytes, files: WriteFiles) -> Result<()> {
        write_bytes(&make_parent(file, files)?, bytes, files, &[]).map(drop)
    }

    /// A charset may follow, and then whether to append.
    #[java("static FileUtils.writeStringToFile", "static FileUtils.write")]
    fn write_file_text(file: &File, text: &str, files: WriteFiles, more: &[Val]) -> Result<()> {
        let mut options = more.to_vec();
        if more.last().and_then(Val::if_boolean) == Some(true) {
            options.extend([StandardOpenOption::CREATE, StandardOpenOption::APPEND].map(Val::new_object));
        }
        write_text(&make_parent(file, files)?, text, files, &options).map(drop)
    }

    #[java("static FileUtils.copyFile")]
    fn copy_file(source: &File, target: &File, files: WriteFiles) -> Result<()> {
        let replace = Val::new_object(StandardCopyOption::REPLACE_EXISTING);
        copy(&Name(source.0.clone()), &make_parent(target, files)?, files, &[replace]).map(drop)
    }

    #[java("static FileUtils.moveFile")]
    fn move_file(source: &File, target: &File, files: WriteFiles) -> Result<()> {
        rename(&Name(source.0.clone()), &make_parent(target, files)?, files, &[]).map(drop)
    }
);
