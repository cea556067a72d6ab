//! The command line: the kernel's own commands, and those that packs offer.

mod check;
mod components;
mod eval;
mod manual;
mod reference;
pub mod run;
mod summary;

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rowmill_sdk::{Result, error, testing::Trial};

use crate::{
    console::{self, Style},
    packs::Packs,
    problem::{FAILED, INVALID, Problem},
    run::context::{Given, GivenValue},
};

/// An ETL engine that runs jobs of Talend's components
#[derive(Parser)]
#[command(name = "rowmill", version)]
struct Arguments {
    /// A folder of packs to use, besides those that are installed
    #[arg(long, global = true, value_name = "DIR")]
    packs: Vec<PathBuf>,
    /// Run under one trial of `pack test`'s conformance check
    #[arg(long, global = true, hide = true, value_parser = trial)]
    trial: Option<Trial>,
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
}

impl ContextArguments {
    fn given(&self) -> Result<Given, Vec<Problem>> {
        let param = |text: &String| {
            // The text is not shown, since it may be a secret.
            let (name, value) = text.split_once('=').ok_or_else(|| error!("`-p` takes NAME=VALUE"))?;
            Ok(GivenValue { name: name.into(), value: value.into(), folder: PathBuf::new(), at: None })
        };
        let read = || {
            let files = self.context_file.iter().map(|path| GivenValue::read_file(path));
            let weak = files.collect::<Result<Vec<_>, Problem>>()?.concat();
            let strong = self.params.iter().map(param).collect::<Result<_, Problem>>()?;
            Ok(Given { context_name: self.context.clone(), weak, strong })
        };
        read().map_err(|problem| vec![problem])
    }
}

fn trial(text: &str) -> Result<Trial, String> {
    text.parse::<Trial>().map_err(|error| error.to_string())
}

/// Gives the exit status.
pub fn main() -> u8 {
    // The packs decide what commands there are, so their folders are needed before the real parse.
    let early = Arguments::command().ignore_errors(true).disable_help_flag(true).disable_version_flag(true);
    let early = early.allow_external_subcommands(true).try_get_matches().ok();
    let named = early.iter().flat_map(|matches| matches.get_many::<PathBuf>("packs")).flatten().cloned();
    let named = named.chain(early.iter().flat_map(packs_after_command));
    let trial = early.as_ref().and_then(|matches| matches.get_one::<Trial>("trial")).cloned();
    let packs = Arc::new(Packs::find(&named.collect::<Vec<_>>(), trial));

    crate::workbench::install(packs.clone());

    let grammar = with_pack_commands(Arguments::command(), &packs);
    let matches = grammar.clone().get_matches();
    let Ok(Arguments { command, .. }) = Arguments::from_arg_matches(&matches) else {
        console::start(Style::default());
        packs.warn_of_passed_over();
        return matches.subcommand().map_or(INVALID, |(name, own)| status(pack_command(&packs, name, own)));
    };
    console::start(match &command {
        Command::Run(arguments) => arguments.style,
        Command::Check(arguments) => arguments.style,
        _ => Style::default(),
    });
    packs.warn_of_passed_over();
    match command {
        Command::Run(arguments) => run::main(arguments, packs, None),
        Command::Check(arguments) => check::main(&arguments, &packs),
        Command::Eval(arguments) => eval::main(arguments, packs),
        Command::Components(arguments) => components::main(&arguments, &packs),
        Command::Completions { shell } => status(manual::completions(shell, grammar)),
        Command::Man => status(manual::page(grammar)),
    }
}

/// What `--packs` names among the words of a pack's command, which the grammar doesn't reach.
fn packs_after_command(matches: &clap::ArgMatches) -> Vec<PathBuf> {
    let words = matches.subcommand().and_then(|(_, own)| own.try_get_many::<OsString>("").ok()?);
    let (mut words, mut folders) = (words.into_iter().flatten(), Vec::new());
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
    let pack = packs.iter().find(|pack| pack.manifest.commands.iter().any(|(own, _)| own == name));
    let arguments = matches.get_many::<String>(REST).into_iter().flatten().cloned().collect();
    let status = pack
        .ok_or_else(|| error!("there is no command `{name}`"))?
        .load()?
        .command(name.into(), arguments)?;
    Ok(u8::try_from(status).unwrap_or(FAILED))
}

/// Reports a command's failure, if it has one, and gives its exit status.
fn status(outcome: Result<u8>) -> u8 {
    outcome.unwrap_or_else(|error| {
        let problems: Vec<Problem> = error.into_each().into_iter().map(Problem::from).collect();
        problems.iter().for_each(console::report);
        problems[0].exit_status()
    })
}

/// Reports the mistakes of an invalid job or command line.
fn invalid(problems: &[Problem]) -> u8 {
    problems.iter().for_each(console::report);
    INVALID
}
