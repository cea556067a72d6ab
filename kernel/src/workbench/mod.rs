//! What a pack's command can do with jobs, and what is told of a run.

mod account;
mod offerings;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

pub use account::{account, account_of_invalid, undated_account};
pub use offerings::{describe, offerings};
use rowmill_sdk::{
    Error, JobInfo, Result, Run, error,
    language::{Compiled, ProgramSource, Routine},
    protocol::Json,
    sandbox::SandboxRef,
};
use rowmill_sdk_host::workbench::{
    Account, Bench, Call, Catalogue, DelegateRef, Engine, Message, Outline, PRESENTER, PlannedSteps,
    PresenterRef, Rehearsal, Setup,
};

use crate::{
    console::Console,
    delegate,
    job::{Common, Component, Given, GivenValue, JobFile},
    memory::{self, Memory},
    packs::Packs,
    plan::{Expressions, Runtime},
    problem::{Checked, Problem},
    run::{self, Drive, Frame, Options, Session, StateOptions},
    settings,
    threads::{self, lock},
};

/// What the workbench needs from the command line, since a delegate passes on the words that its user typed.
/// Each number that it gives is an exit status.
pub trait CommandLine: Send + Sync {
    /// Does what `rowmill run` does with these words, but leaves each subjob's rows to `delegate`.
    fn run(&self, words: Vec<String>, delegate: DelegateRef) -> u8;

    /// The same with the kernel moving the rows, and with the differences in `call`.
    fn call(&self, words: Vec<String>, call: Call) -> u8;

    /// Stops the job that is running, as a signal does.
    fn interrupt(&self);

    /// Checks the job that such words name, and shows `delegate` each subjob.
    fn preview(&self, words: Vec<String>, opens_data: bool, delegate: DelegateRef) -> u8;
}

/// The pack that makes what the command line's `option` asks for.
pub fn presenter(packs: &Packs, option: &str) -> Result<PresenterRef> {
    let missing =
        || error!("`{option}` needs a pack that offers the service `{PRESENTER}`, as the tools pack does");
    packs.service(PRESENTER)?.map(PresenterRef).ok_or_else(missing)
}

pub struct KernelBench {
    packs: Arc<Packs>,
    /// The console of the command that uses the workbench.
    console: Arc<Console>,
    command_line: Box<dyn CommandLine>,
    /// By their limits. Jobs may be on the workbench at the same time, so they share their budget.
    budgets: Mutex<HashMap<Option<usize>, Arc<Memory>>>,
}

impl KernelBench {
    pub fn new(packs: Arc<Packs>, console: Arc<Console>, command_line: Box<dyn CommandLine>) -> Self {
        Self { packs, console, command_line, budgets: Mutex::default() }
    }

    /// Checks or rehearses a job in a session of its own, which shows nothing.
    fn in_session(&self, setup: Setup, drive: Drive) -> Result<Account> {
        let limit = setup.memory.as_deref().map(memory::parse_size).transpose();
        let limit = limit.map_err(|help| error!("`--memory` is not a size").help(help))?;
        let options = Options {
            drive,
            now: setup.now.clone(),
            state: StateOptions { folder: setup.state_folder.clone(), same_source: false },
            keeps_account: true,
            has_brief_account: setup.is_brief,
            memory: Some(lock(&self.budgets).entry(limit).or_insert_with(|| Memory::new(limit)).clone()),
            ..Options::default()
        };
        let console = self.console.held(options.drive.sandbox().cloned());
        let session = Session::new(self.packs.clone(), console.clone(), options);
        // The caller's thread may have too small a stack.
        let account = threads::join(threads::spawn(move || {
            tracing::dispatcher::with_default(&session.console.dispatch(), || drive_job(&session, setup))
        })?)?;
        Ok(Account { log: console.take_held_log(), ..account })
    }
}

impl Bench for KernelBench {
    fn outline(&self, setup: Setup) -> Result<Account> {
        let opens_data = setup.connect;
        self.in_session(setup, Drive::Check { opens_data })
    }

    fn rehearse(&self, setup: Setup, rehearsal: Rehearsal) -> Result<Account> {
        self.in_session(setup, Drive::Rehearse { rehearsal: Arc::new(rehearsal), sandbox: None })
    }

    fn rehearse_in(&self, sandbox: SandboxRef, setup: Setup, rehearsal: Rehearsal) -> Result<Account> {
        self.in_session(setup, Drive::Rehearse { rehearsal: Arc::new(rehearsal), sandbox: Some(sandbox) })
    }

    fn run(&self, words: Vec<String>, delegate: DelegateRef) -> Result<i32> {
        Ok(self.command_line.run(words, delegate).into())
    }

    fn call(&self, words: Vec<String>, call: Call) -> Result<i32> {
        Ok(self.command_line.call(words, call).into())
    }

    fn interrupt(&self) -> Result<()> {
        self.command_line.interrupt();
        Ok(())
    }

    fn preview(&self, words: Vec<String>, connect: bool, delegate: DelegateRef) -> Result<i32> {
        Ok(self.command_line.preview(words, connect, delegate).into())
    }

    fn resume(&self, snapshot: Json, threads: usize, memory: usize) -> Result<(PlannedSteps, Engine)> {
        delegate::resume(&self.packs, &self.console, snapshot, threads, memory)
    }

    fn mask(&self, texts: Vec<String>) -> Result<Vec<String>> {
        Ok(texts.iter().map(|text| self.console.secrets.mask(text)).collect())
    }

    fn explain(&self, error: Error) -> Result<Message> {
        Ok(account::message(&self.console, &error.into()))
    }

    fn compile(
        &self,
        routines: Vec<Routine>,
        source: ProgramSource,
        job: JobInfo,
    ) -> Result<(Compiled, Run)> {
        let mut file = JobFile { packs: self.packs.clone(), ..JobFile::default() };
        file.components.insert("routine".into(), Component::added("routine", &[]));
        let expressions = Expressions::resumed(file, routines, vec![Arc::default()]);
        let session = Session::new(self.packs.clone(), self.console.clone(), Options::default());
        let frame = run::open_as(&session, expressions.clone(), job, &Given::default(), None)
            .map_err(|mut problems| problems.remove(0).into_error())?;
        Ok((expressions.program(0, source, &frame.run.info)?, run::Attempt::new(frame).run_of(0)))
    }

    fn catalogue(&self) -> Result<Catalogue> {
        let common = Common::schema().clone();
        let presenter = presenter(&self.packs, "catalogue")?;
        let job = presenter.job_schema(Vec::new(), common.clone(), settings::COLUMN.clone())?;
        Ok(Catalogue { offerings: offerings(&self.packs), common, job: serde_json::from_str(&job)? })
    }

    fn arrange(&self, job: Outline, sizes: Vec<(f64, f64)>) -> Result<Vec<(f64, f64)>> {
        presenter(&self.packs, "arrange")?.arrange(job, sizes)
    }
}

fn drive_job(session: &Arc<Session>, setup: Setup) -> Account {
    let started = Instant::now();
    let frame = match open(session, setup) {
        Ok(frame) => frame,
        Err(mistakes) => return account_of_invalid(&session.console, None, &mistakes, started.elapsed()),
    };
    let outcome = match session.drive {
        Drive::Check { .. } => frame.planner().check().map(|_| Ok(())),
        _ => run::run(&frame),
    };
    match outcome {
        Ok(outcome) => account(&frame, outcome.as_ref().err(), started.elapsed()),
        Err(mistakes) => account_of_invalid(&session.console, Some(&frame), &mistakes, started.elapsed()),
    }
}

fn open(session: &Arc<Session>, setup: Setup) -> Checked<Frame> {
    let job = session.read_root(&setup.path, setup.text)?;
    let files = setup.context_files.iter().map(|path| GivenValue::read_file(path));
    let weak = files.collect::<Result<Vec<_>, Problem>>().map_err(|problem| vec![problem])?.concat();
    let value = |(name, value)| GivenValue { name, value, folder: setup.context_folder.clone(), at: None };
    let strong = setup.context.into_iter().map(value).collect();
    run::open(session, job, &Given { context_name: setup.context_name, weak, strong }, None)
}
