//! What a pack's command can do with jobs, and what is told of a run.

mod account;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

pub use account::{account, account_of_invalid};
use rowmill_sdk::{
    Error, Result, error,
    protocol::Json,
    workbench::{
        Account, Bench, DelegateRef, Engine, Message, PRESENTER, PresenterRef, Rehearsal, Setup, Steps,
        Workbench,
    },
};

use crate::{
    cli,
    console::{self, secrets},
    delegate,
    memory::{self, Memory},
    packs::Packs,
    plan::check,
    problem::{Checked, Problem},
    run::{
        self, Frame, Options, Session, StateOptions,
        context::{Given, GivenValue},
    },
    threads::{self, lock},
};

static WORKBENCH: OnceLock<Workbench> = OnceLock::new();

/// Makes the workbench, once the packs have been found.
pub fn install(packs: Arc<Packs>) {
    WORKBENCH.get_or_init(|| Workbench::new(Kernel { packs, budgets: Mutex::default() }));
}

pub fn get() -> Result<Workbench> {
    WORKBENCH.get().cloned().ok_or_else(|| error!("the workbench is not ready"))
}

/// The pack that makes what the command line's `option` asks for.
pub fn presenter(packs: &Packs, option: &str) -> Result<PresenterRef> {
    let missing = || error!("`{option}` needs a pack that offers the service `{PRESENTER}`");
    packs.service(PRESENTER)?.map(PresenterRef).ok_or_else(missing)
}

struct Kernel {
    packs: Arc<Packs>,
    /// By their limits. Jobs may be on the workbench at the same time, so they share their budget.
    budgets: Mutex<HashMap<Option<usize>, Arc<Memory>>>,
}

impl Kernel {
    /// Works on a thread of the kernel's own, since the caller's may have too small a stack.
    fn attend(&self, setup: Setup, rehearsal: Option<Rehearsal>) -> Result<Account> {
        let limit = setup.memory.as_deref().map(memory::parse_size).transpose();
        let limit = limit.map_err(|help| error!("`--memory` is not a size").help(help))?;
        let memory = lock(&self.budgets).entry(limit).or_insert_with(|| Memory::new(limit)).clone();
        let packs = self.packs.clone();
        threads::join(threads::spawn(move || {
            let (account, log) = console::holding(|| attend(packs, memory, setup, rehearsal));
            Account { log, ..account }
        })?)
    }
}

impl Bench for Kernel {
    fn outline(&self, setup: Setup) -> Result<Account> {
        self.attend(setup, None)
    }

    fn rehearse(&self, setup: Setup, rehearsal: Rehearsal) -> Result<Account> {
        self.attend(setup, Some(rehearsal))
    }

    fn run(&self, words: Vec<String>, delegate: DelegateRef) -> Result<i32> {
        Ok(cli::run::with_words(words, |given| cli::run::main(given, self.packs.clone(), Some(delegate)))
            .into())
    }

    fn preview(&self, words: Vec<String>, connect: bool, delegate: DelegateRef) -> Result<i32> {
        Ok(cli::run::with_words(words, |given| {
            cli::run::preview(given, self.packs.clone(), connect, &delegate)
        })
        .into())
    }

    fn resume(&self, snapshot: Json, threads: usize, memory: usize) -> Result<(Steps, Engine)> {
        delegate::resume(&self.packs, snapshot, threads, memory)
    }

    fn mask(&self, texts: Vec<String>) -> Result<Vec<String>> {
        Ok(texts.iter().map(|text| secrets::mask(text)).collect())
    }

    fn explain(&self, error: Error) -> Result<Message> {
        Ok(account::message(&error.into()))
    }
}

fn attend(packs: Arc<Packs>, memory: Arc<Memory>, setup: Setup, rehearsal: Option<Rehearsal>) -> Account {
    let started = Instant::now();
    let options = Options {
        now: setup.now.clone(),
        state: StateOptions { folder: setup.state_folder.clone(), same_source: false },
        checks_with_data: setup.connect,
        keeps_account: true,
        memory: Some(memory),
        rehearsal,
        ..Options::default()
    };
    let session = Session::new(packs, options);
    let frame = match open(&session, setup) {
        Ok(frame) => frame,
        Err(mistakes) => return account_of_invalid(None, &mistakes, started.elapsed()),
    };
    let outcome = match session.rehearsal {
        Some(_) => run::run(&frame),
        None => check::job(&frame).map(|_| Ok(())),
    };
    match outcome {
        Ok(outcome) => account(&frame, outcome.as_ref().err(), started.elapsed()),
        Err(mistakes) => account_of_invalid(Some(&frame), &mistakes, started.elapsed()),
    }
}

fn open(session: &Arc<Session>, setup: Setup) -> Checked<Frame> {
    let scope = session.read_root(&setup.path, setup.text)?;
    let files = setup.context_files.iter().map(|path| GivenValue::read_file(path));
    let weak = files.collect::<Result<Vec<_>, Problem>>().map_err(|problem| vec![problem])?.concat();
    let value = |(name, value)| GivenValue { name, value, folder: setup.context_folder.clone(), at: None };
    let strong = setup.context.into_iter().map(value).collect();
    run::open(session, scope, &Given { context_name: setup.context_name, weak, strong }, None)
}
