//! The file in which a run records what it has committed. It is deleted when the run succeeds.
//!
//! Nothing here fails a job. A journal that can't be written is given up, so that no run resumes from half of one.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{BufRead, BufReader, ErrorKind, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use rowmill_sdk::{Context, RealPath, Result, bail, error, protocol::Json};

use super::{
    cannot_restore,
    definition::Definition,
    hash,
    inputs::{Input, SkippedInputs},
    outputs::{Changes, Outputs},
    recheck::Rechecks,
    record::{Earlier, Header, Line, Member, Record, Spelling},
    secrets::{self, RecordedTexts},
    shared_outputs::SharedOutput,
};
use crate::{
    plan::Data,
    private,
    run::{Frame, used_input::Certainty},
    secrets::Secrets,
    threads::lock,
};

/// A loop that never ends must not fill the disk or the memory.
const MOST_UNITS: usize = 1_000_000;
const MOST_BYTES: u64 = 512 << 20;
/// Records of work that is harmless to repeat wait until there are so many bytes of them.
const BUFFER_BYTES: usize = 64 << 10;
/// How long the journal of a failed run is kept.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Journal {
    path: PathBuf,
    pub(super) earlier: Earlier,
    writer: Mutex<Writer>,
    is_closed: AtomicBool,
    units: AtomicUsize,
    /// What skipped units had left in memory, each after the `pid` of its job, or after nothing if the jobs share it.
    lost: Mutex<HashSet<(String, String)>>,
    /// The variables that this run has set itself, and not restored, named in the same way.
    renewed: Mutex<HashSet<(String, String)>>,
    pub(super) skipped_inputs: Mutex<SkippedInputs>,
    /// The inputs whose rows are in memory, until a unit that writes takes them over.
    pub(super) held_inputs: Mutex<Vec<Input>>,
    outputs: Mutex<Outputs>,
    /// Those that have its token, each with whether this run has replaced its rows.
    shared_outputs: Mutex<HashMap<String, (SharedOutput, bool)>>,
    /// What the subjobs that have run name, and what those that are skipped do.
    data: Mutex<HashMap<u64, Arc<Data>>>,
    pub(super) skipped_data: Mutex<HashMap<u64, Data>>,
    pub rechecks: Rechecks,
    pub(super) trusts_outputs: bool,
    /// Whether the run has failed, and is at its end.
    is_ending: AtomicBool,
    secrets: Arc<Secrets>,
    /// The job's real folder. It is no secret, even if a password is a word in it.
    folder: String,
}

#[derive(Default)]
struct Writer {
    /// It is locked, so that a run which overlaps this one keeps out.
    file: Option<File>,
    buffer: Vec<u8>,
    bytes: u64,
    /// The subjobs whose definitions it has, and the flags.
    listed: HashSet<u64>,
    /// The latest value of each note.
    notes: HashMap<String, Json>,
    texts: RecordedTexts,
}

impl Journal {
    fn new(path: PathBuf, file: File, earlier: Earlier, frame: &Frame) -> Self {
        let writer = Mutex::new(Writer { file: Some(file), bytes: earlier.bytes, ..Writer::default() });
        let outputs = Mutex::new(Outputs::new(earlier.outputs.clone(), earlier.tables.clone()));
        let secrets = frame.session().console.secrets.clone();
        let folder = Path::new(".").join(frame.job.file.folder()).real_path().unwrap_or_default();
        let folder = folder.to_string_lossy().into();
        let (is_closed, units, lost, renewed, skipped_inputs, data) = Default::default();
        Self {
            path,
            earlier,
            writer,
            is_closed,
            units,
            lost,
            renewed,
            skipped_inputs,
            held_inputs: Mutex::default(),
            outputs,
            shared_outputs: Mutex::default(),
            data,
            skipped_data: Mutex::default(),
            rechecks: Rechecks::default(),
            trusts_outputs: false,
            is_ending: false.into(),
            secrets,
            folder,
        }
    }

    pub(super) fn trusting_outputs(self, trusts_outputs: bool) -> Self {
        let rechecks = if trusts_outputs { Rechecks::default() } else { Rechecks::of(&self.earlier) };
        Self { rechecks, trusts_outputs, ..self }
    }

    /// Takes the place of an earlier run's journal.
    pub(super) fn create(path: PathBuf, frame: &Frame) -> Result<Self> {
        private::create_folder(path.parent().unwrap_or(&path))?;
        let mut file = private::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        take_lock(&file)?;
        if file.metadata()?.len() > 0 {
            release_forgotten(&file);
            cut(&file, 0)?;
        }
        let header = Header::new(Spelling::of(&frame.job.file.path)?);
        file.write_all((serde_json::to_string(&header)? + "\n").as_bytes())?;
        Ok(Self::new(path, file, Earlier { salt: header.salt, ..Earlier::default() }, frame))
    }

    /// Goes on with the journal of a failed run, if `check` agrees.
    pub(super) fn reopen(
        path: PathBuf,
        frame: &Frame,
        check: impl FnOnce(&Earlier) -> Result<()>,
    ) -> Result<Self> {
        let file = match File::options().read(true).write(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(error!("no failed run of this job is recorded with the same values").help(
                    "look in `rowmill runs JOB` for the last run that is not `invalid`. If that failed, give the \
                     context values and `--state` that it had. If it succeeded, nothing is left to do, and a new \
                     run may repeat its rows",
                ));
            }
            opened => opened.context(|| format!("can't read {}", path.display()))?,
        };
        take_lock(&file)?;
        let mut earlier = Earlier::read(BufReader::new(&file))?;
        let booted =
            sysinfo::System::boot_time().map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        let changed = file.metadata()?.modified()?;
        if !earlier.has_ended && booted.is_ok_and(|booted| changed < booted) {
            bail!(
                "it was cut off, and the machine has restarted since, so its files may not have reached the disk"
            );
        }
        earlier.written_at = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        check(&earlier)?;
        cut(&file, earlier.bytes)?;
        let journal = Self::new(path, file, earlier, frame);
        journal.write(&Line::Resumed);
        Ok(journal)
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.earlier.runs > 0
    }

    /// Counts a unit, and gives whether the journal still takes records.
    pub(super) fn admits_unit(&self) -> bool {
        if self.units.fetch_add(1, Relaxed) == MOST_UNITS {
            self.give_up(&mut lock(&self.writer), &"it has run more than a million subjobs");
        }
        !self.is_closed.load(Relaxed)
    }

    pub(super) fn remember(&self, key: String, note: Json) {
        if self.is_ending.load(Relaxed) {
            return self.write(&Line::Note(key, note));
        }
        lock(&self.writer).notes.insert(key, note);
    }

    pub(super) fn latest_note(&self, key: &str) -> Option<Json> {
        lock(&self.writer).notes.get(key).or_else(|| Some(&self.earlier.notes.get(key)?.0)).cloned()
    }

    /// Lists what `subjob` is made of, once.
    pub(super) fn define(&self, frame: &Frame, subjob: usize) {
        let mut writer = lock(&self.writer);
        if writer.listed.insert(hash((frame.job.file.path.as_os_str(), subjob))) {
            self.append(
                &mut writer,
                &Line::Definition(Definition::of(frame, subjob, self.earlier.salt)),
                false,
            );
        }
    }

    pub(super) fn add(&self, mut record: Record, is_urgent: bool) {
        let mut writer = lock(&self.writer);
        // Parallel units reach this point in another order than that of their commits.
        for (key, note) in &mut record.notes {
            *note = writer.notes.get(key).cloned().unwrap_or_default();
        }
        writer.texts.add(&record);
        self.append(&mut writer, &Line::Done(Box::new(record)), is_urgent);
    }

    /// Lists the items that the unit with `key` stands for.
    pub(super) fn note_members(&self, key: u64, members: Vec<Member>) {
        self.write(&Line::Members(key, members));
    }

    /// Has `change` change what is known of the outputs, and records that.
    pub(super) fn change_outputs(&self, change: impl FnOnce(&mut Outputs) -> Changes) {
        let mut outputs = lock(&self.outputs);
        let changes = change(&mut outputs);
        if !changes.is_empty() {
            self.write(&Line::Outputs(changes));
        }
    }

    pub(super) fn is_output(&self, path: &Path) -> bool {
        lock(&self.outputs).contains(path)
    }

    pub(super) fn note_table(&self, table: u64) {
        if lock(&self.outputs).tables.insert(table) {
            self.write(&Line::Table(table));
        }
    }

    pub(super) fn has_table(&self, table: u64) -> bool {
        lock(&self.outputs).tables.contains(&table)
    }

    /// What the settings of `subjob` name, which `find` is asked for only once.
    pub(super) fn data_of(&self, frame: &Frame, subjob: usize, find: impl FnOnce() -> Data) -> Arc<Data> {
        let key = hash((Arc::as_ptr(&frame.job), subjob));
        lock(&self.data).entry(key).or_insert_with(|| Arc::new(find())).clone()
    }

    pub(super) fn data_so_far(&self) -> Vec<Arc<Data>> {
        lock(&self.data).values().cloned().collect()
    }

    /// Keeps any run from resuming this one.
    pub(super) fn bar(&self, reason: String) {
        self.write(&Line::Barred(self.secrets.mask(&reason)));
    }

    pub(super) fn has_secret_path(&self, line: &Line) -> bool {
        line.has_path(|path| {
            let path = path.split_once(&self.folder).map_or(path, |(_, inside)| inside);
            self.secrets.mask(path) != path
        })
    }

    /// Takes a value that has just shown itself to be a secret out of what is recorded, so that no kill leaves it there.
    pub(super) fn withhold_secret(&self, secret: &str) {
        let mut writer = lock(&self.writer);
        if writer.texts.may_hold(secret) {
            self.withhold_secrets(&mut writer);
        }
    }

    fn withhold_secrets(&self, writer: &mut Writer) {
        let Writer { file: Some(file), buffer, .. } = writer else { return };
        let flushed = file.write_all(&std::mem::take(buffer)).map_err(Into::into);
        if let Err(error) = flushed.and_then(|()| secrets::withhold(file, &self.path, self, &self.secrets)) {
            self.give_up(writer, &error);
        }
    }

    pub fn note_used_input(&self, cause: String, certainty: Certainty) {
        self.write(&match certainty {
            Certainty::Presumed => Line::PresumedUsedInput(cause),
            Certainty::Told => Line::UsedInput(cause),
        });
    }

    pub fn note_flag(&self, flag: &Path, is_wanted: bool) {
        let mut writer = lock(&self.writer);
        let key = hash(flag.as_os_str());
        if is_wanted && writer.listed.insert(key) {
            self.append(&mut writer, &Line::Flag(flag.into()), false);
        } else if !is_wanted && (writer.listed.remove(&key) || self.earlier.flags.contains(flag)) {
            self.append(&mut writer, &Line::LoweredFlag(flag.into()), false);
        }
    }

    pub fn note_shared_output(&self, name: &str, replaces: bool, writer: &str) {
        let mut outputs = lock(&self.shared_outputs);
        if outputs.get(name).is_some_and(|(_, has_replaced)| *has_replaced || !replaces) {
            return;
        }
        let output = SharedOutput::new(name, writer);
        if let Err(error) = output.claim(self.earlier.salt, replaces) {
            return self.abandon(&error);
        }
        self.write(&Line::SharedOutput(output.clone()));
        outputs.insert(name.into(), (output, replaces));
    }

    fn write(&self, line: &Line) {
        self.append(&mut lock(&self.writer), line, true);
    }

    fn append(&self, writer: &mut Writer, line: &Line, is_urgent: bool) {
        let Writer { file: Some(file), buffer, bytes, .. } = writer else { return };
        let withheld = self.has_secret_path(line).then(Line::withheld);
        let mut append = || -> Result<()> {
            serde_json::to_writer(&mut *buffer, withheld.as_ref().unwrap_or(line))?;
            buffer.push(b'\n');
            if is_urgent || buffer.len() >= BUFFER_BYTES {
                *bytes += buffer.len() as u64;
                if *bytes > MOST_BYTES {
                    bail!("its record has grown past {} MiB", MOST_BYTES >> 20);
                }
                file.write_all(buffer)?;
                buffer.clear();
            }
            Ok(())
        };
        if let Err(error) = append() {
            self.give_up(writer, &error);
        }
    }

    pub(super) fn abandon(&self, cause: &dyn std::fmt::Display) {
        self.give_up(&mut lock(&self.writer), cause);
    }

    fn give_up(&self, writer: &mut Writer, cause: &dyn std::fmt::Display) {
        if self.delete(writer) {
            tracing::warn!("this run can't be resumed if it fails: {cause}");
        }
    }

    /// Gives whether there was a file to delete.
    fn delete(&self, writer: &mut Writer) -> bool {
        self.is_closed.store(true, Relaxed);
        let Some(file) = writer.file.take() else { return false };
        if fs::remove_file(&self.path).is_err() {
            // No run resumes from an empty one.
            let _ = file.set_len(0);
        }
        true
    }

    /// Comes when the run has ended, and has stored its state if it `has_succeeded`.
    pub fn end(&self, has_succeeded: bool) {
        let tasks = std::mem::take(&mut *lock(&self.rechecks.at_failure));
        if has_succeeded {
            self.delete(&mut lock(&self.writer));
            let outputs = lock(&self.shared_outputs);
            let outputs = outputs.values().map(|(output, _)| output).chain(&self.earlier.shared_outputs);
            return outputs.for_each(|output| output.release(self.earlier.salt));
        }
        self.write(&Line::Ended);
        self.is_ending.store(true, Relaxed);
        for task in tasks.iter().filter(|_| !self.is_closed.load(Relaxed)) {
            task.run(0).unwrap_or_else(|error| tracing::debug!("an output was not measured: {error}"));
        }
        let mut writer = lock(&self.writer);
        self.withhold_secrets(&mut writer);
        writer.file = None;
        // Values such as a date make a journal for each run.
        for entry in
            self.path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten()
        {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) {
                File::open(entry.path()).iter().for_each(release_forgotten);
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    pub(super) fn lose(&self, pid: &str, name: &str) {
        lock(&self.lost).insert(lost_key(pid, name));
    }

    /// Notes that `name` has a value again.
    pub(super) fn regain(&self, pid: &str, name: &str) {
        lock(&self.lost).remove(&lost_key(pid, name));
        lock(&self.renewed).insert(lost_key(pid, name));
    }

    /// Notes that the value which `name` has just got is that of a skipped unit.
    pub(super) fn note_restored(&self, pid: &str, name: &str) {
        lock(&self.renewed).remove(&lost_key(pid, name));
    }

    pub(super) fn is_renewed(&self, pid: &str, name: &str) -> bool {
        lock(&self.renewed).contains(&lost_key(pid, name))
    }

    /// Fails if a skipped unit had left something in memory that `is_needed` now.
    pub(super) fn check_kept(&self, pid: &str, is_needed: impl Fn(&str) -> bool) -> Result<()> {
        let lost = lock(&self.lost);
        let found = lost.iter().find(|(job, name)| (job.is_empty() || job == pid) && is_needed(name));
        let Some((_, name)) = found else { return Ok(()) };
        Err(cannot_restore(&match name.split_once('.') {
            Some(("global", key)) => format!("the object or secret in the variable `{key}`"),
            Some(("shared", key)) => format!("what was kept in memory as `{key}`"),
            _ => format!("the value of `{name}`"),
        }))
    }
}

/// Whether `name` is that of a value which all the jobs of a run share.
pub(super) fn is_of_whole_run(name: &str) -> bool {
    name.starts_with("sequence.") || name.starts_with("static.")
}

fn lost_key(pid: &str, name: &str) -> (String, String) {
    (if is_of_whole_run(name) { String::new() } else { pid.into() }, name.into())
}

fn take_lock(file: &File) -> Result<()> {
    if !rowmill_sdk_os::try_lock(file)? {
        return Err(error!("a run of this job with the same values is still going")
            .help("wait for its end, and resume only if it fails"));
    }
    Ok(())
}

/// Has the next write go after the first `length` bytes. Windows can't cut a file that is opened to append.
fn cut(mut file: &File, length: u64) -> Result<()> {
    file.set_len(length)?;
    Ok(file.seek(std::io::SeekFrom::Start(length)).map(drop)?)
}

/// Takes back the tokens of a journal that no run will resume.
fn release_forgotten(journal: &File) {
    let mut lines = BufReader::new(journal).lines().map_while(|line| line.ok());
    let Some(Ok(header)) = lines.next().map(|line| serde_json::from_str::<Header>(&line)) else { return };
    for line in lines.filter(|line| line.starts_with(r#"{"shared_output""#)) {
        if let Ok(Line::SharedOutput(output)) = serde_json::from_str(&line) {
            output.release(header.salt);
        }
    }
}
