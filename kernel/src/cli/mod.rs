//! The command line: the kernel's own commands, and those that packs offer. It is the only place with
//! state that is the whole process's: the terminal, the log's destination and the signals.

mod call;
mod check;
mod components;
mod eval;
mod follow;
mod history;
mod manual;
mod overlap;
mod recorder;
mod run;
mod signals;
mod summary;

use std::{
    ffi::OsString,
    io::IsTerminal,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rowmill::{
    console::{Console, LogFormat, Style},
    job::{Given, GivenValue},
    packs::{Embedder, Packs},
    problem::{FAILED, INVALID, Problem},
    run::{Drive, Options, Session},
    threads::Cancel,
    workbench::KernelBench,
};
use rowmill_sdk::{Result, Value, error};
use rowmill_sdk_host::workbench::Workbench;
use tracing::Level;

/// An ETL engine that runs jobs of Talend's components
#[derive(Parser)]
#[command(name = "rowmill", version)]
struct Arguments {
    /// A folder of packs to use, besides those that are installed
    #[arg(long, global = true, value_name = "DIR")]
    packs: Vec<PathBuf>,
    /// Run under one trial of `pack test`'s conformance check
    #[arg(long, global = true, hide = true)]
    trial: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job
    Run(run::Arguments),
    /// Find every mistake in jobs that needs no data and no credentials
    Check(check::Arguments),
    /// Print the value of an expression
    Eval(eval::Arguments),
    /// List the components, or show one's settings and example
    Components(components::Arguments),
    /// Print the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

/// The ways to give a job its context.
#[derive(clap::Args)]
struct ContextArguments {
    /// The named context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// A context value, which wins over all others
    #[arg(short = 'p', long = "param", alias = "context_param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// A file of context values: TOML, or lines of name=value
    #[arg(long, value_name = "FILE")]
    context_file: Vec<PathBuf>,
    /// As `params`, from a pack's command.
    #[arg(skip)]
    values: Vec<(String, Value)>,
}

impl ContextArguments {
    fn given(&self) -> Result<Given, Vec<Problem>> {
        let param = |text: &String| {
            // The text is not shown, since it may be a secret.
            let (name, value) = text.split_once('=').ok_or_else(|| error!("`-p` takes NAME=VALUE"))?;
            Ok((name.into(), value.into()))
        };
        let given = |(name, value)| GivenValue { name, value, folder: PathBuf::new(), at: None };
        let read = || {
            let files = self.context_file.iter().map(|path| GivenValue::read_file(path));
            let weak = files.collect::<Result<Vec<_>, Problem>>()?.concat();
            let params = self.params.iter().map(param).collect::<Result<Vec<_>, Problem>>()?;
            let strong = params.into_iter().chain(self.values.clone()).map(given).collect();
            Ok(Given { context_name: self.context.clone(), weak, strong })
        };
        read().map_err(|problem| vec![problem])
    }
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormatChoice {
    /// Lines for people
    #[default]
    Text,
    /// One JSON object on each line
    Json,
}

/// The ways to choose how much is logged, and how.
#[derive(Clone, Copy, Default, clap::Args)]
struct LogArguments {
    /// How to write the log on standard error
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormatChoice,
    /// Show only warnings and errors
    #[arg(long, short)]
    quiet: bool,
    /// Show debugging messages too
    #[arg(long, short, conflicts_with = "quiet")]
    verbose: bool,
}

impl LogArguments {
    fn style(self) -> Style {
        let format = match self.log_format {
            LogFormatChoice::Text => LogFormat::Text,
            LogFormatChoice::Json => LogFormat::Json,
        };
        let level = match self {
            Self { quiet: true, .. } => Level::WARN,
            Self { verbose: true, .. } => Level::TRACE,
            _ => Level::INFO,
        };
        Style { format, level, has_times: false }
    }

    /// The style of a run, whose log is read later unless it goes to a terminal.
    fn style_of_run(self) -> Style {
        let has_times = match std::env::var("ROWMILL_LOG_TIMES").as_deref() {
            Ok("0") => false,
            Ok("1") => true,
            _ => !std::io::stderr().is_terminal(),
        };
        Style { has_times, ..self.style() }
    }
}

/// What every command works with.
#[derive(Clone)]
struct Cli {
    packs: Arc<Packs>,
    console: Arc<Console>,
    /// Stops the one job that the process runs.
    cancel: Cancel,
}

/// The workbench needs the packs, and the packs need a way to it, so it is filled in once they are found.
#[derive(Default)]
struct LateWorkbench(OnceLock<Workbench>);

impl Embedder for LateWorkbench {
    fn workbench(&self) -> Result<Workbench> {
        self.0.get().cloned().ok_or_else(|| error!("the workbench is not ready"))
    }
}

/// Gives the exit status.
pub fn main() -> u8 {
    let console = Arc::new(Console::default());
    // A pack's own threads log through this too.
    let _ = tracing::dispatcher::set_global_default(console.dispatch());
    Cli::new(console).main()
}

impl Cli {
    fn new(console: Arc<Console>) -> Self {
        // The packs decide what commands there are, so their folders are needed before the real parse.
        let early =
            Arguments::command().ignore_errors(true).disable_help_flag(true).disable_version_flag(true);
        let early = early.allow_external_subcommands(true).try_get_matches().ok();
        let folders =
            early.iter().flat_map(|matches| matches.get_many::<PathBuf>("packs")).flatten().cloned();
        let folders: Vec<_> = folders.chain(early.iter().flat_map(packs_after_command)).collect();

        let workbench = Arc::new(LateWorkbench::default());
        let cli = Self {
            packs: Arc::new(Packs::find(&folders, workbench.clone())),
            console,
            cancel: Cancel::default(),
        };
        let bench = KernelBench::new(cli.packs.clone(), cli.console.clone(), Box::new(cli.clone()));
        workbench.0.get_or_init(|| Workbench::new(bench));
        cli
    }

    fn main(&self) -> u8 {
        let grammar = with_pack_commands(Arguments::command(), &self.packs);
        let matches = grammar.clone().get_matches();
        let Ok(Arguments { command, trial, .. }) = Arguments::from_arg_matches(&matches) else {
            self.packs.warn_of_passed_over();
            let run = |(name, words)| self.status(pack_command(&self.packs, name, words));
            return matches.subcommand().map_or(INVALID, run);
        };
        match &command {
            Command::Run(arguments) => self.console.set_style(arguments.log.style_of_run()),
            Command::Check(arguments) => self.console.set_style(arguments.log.style()),
            _ => {}
        }
        self.packs.warn_of_passed_over();
        if let Some(Err(error)) = trial.map(|trial| self.packs.start_trial(trial)) {
            return self.invalid(&[error.into()]);
        }
        let print =
            |text: Result<Vec<u8>>| self.status(text.and_then(|text| self.console.print(&text)).map(|()| 0));
        match command {
            Command::Run(arguments) => self.run_job(arguments, Drive::Run),
            Command::Check(arguments) => self.check(&arguments),
            Command::Eval(arguments) => self.eval(arguments),
            Command::Components(arguments) => self.components(&arguments),
            Command::Completions { shell } => print(Ok(manual::completions(shell, grammar))),
            Command::Man => print(manual::page(grammar)),
        }
    }

    fn session(&self, options: Options) -> Arc<Session> {
        Session::new(self.packs.clone(), self.console.clone(), options)
    }

    /// Reports a command's failure, if it has one, and gives its exit status.
    fn status(&self, outcome: Result<u8>) -> u8 {
        outcome.unwrap_or_else(|error| {
            let problems: Vec<Problem> = error.into_each().into_iter().map(Problem::from).collect();
            problems.iter().for_each(|problem| self.console.report(problem));
            problems[0].exit_status()
        })
    }

    /// Reports the mistakes of an invalid job or command line, and gives the exit status for that.
    fn invalid(&self, problems: &[Problem]) -> u8 {
        problems.iter().for_each(|problem| self.console.report(problem));
        INVALID
    }
}

/// What `--packs` names among the words of a pack's command, which the grammar doesn't reach.
fn packs_after_command(matches: &clap::ArgMatches) -> Vec<PathBuf> {
    let words = matches.subcommand().and_then(|(_, words)| words.try_get_many::<OsString>("").ok()?);
    let mut words = words.into_iter().flatten();
    let mut folders = Vec::new();
    while let Some(word) = words.next() {
        match word.to_str().and_then(|word| word.strip_prefix("--packs")) {
            Some("") => folders.extend(words.next().map(PathBuf::from)),
            rest => folders.extend(rest.and_then(|rest| rest.strip_prefix('=')).map(PathBuf::from)),
        }
    }
    folders
}

const REST: &str = "arguments";

fn with_pack_commands(command: clap::Command, packs: &Packs) -> clap::Command {
    packs.iter().flat_map(|pack| &pack.manifest.commands).fold(command, |command, (name, about)| {
        if command.find_subcommand(name).is_some() {
            return command;
        }
        let rest = clap::Arg::new(REST).num_args(..).trailing_var_arg(true).allow_hyphen_values(true);
        command.subcommand(
            clap::Command::new(name.clone()).about(about.clone()).disable_help_flag(true).arg(rest),
        )
    })
}

fn pack_command(packs: &Packs, name: &str, matches: &clap::ArgMatches) -> Result<u8> {
    let pack = packs.iter().find(|pack| pack.manifest.commands.iter().any(|(offered, _)| offered == name));
    let arguments = matches.get_many::<String>(REST).into_iter().flatten().cloned().collect();
    let status = pack
        .ok_or_else(|| error!("there is no command `{name}`"))?
        .load()?
        .command(name.into(), arguments)?;
    Ok(u8::try_from(status).unwrap_or(FAILED))
}
