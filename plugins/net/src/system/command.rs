//! Commands in which a `{{ }}` value stays text.

use std::{
    cell::RefCell,
    path::{Path, absolute},
    process::Command,
};

use rowmill_sdk::{Part, Template, prelude::*};

#[cfg(not(windows))]
use super::shell::reference;

/// The program and its arguments.
pub fn arguments(items: &[Template]) -> Result<(String, Vec<String>)> {
    if let Some(position) = items.iter().position(|item| item.holes().any(Value::is_null)) {
        // With a part left out, it would be some other command.
        return Err(error!("a part of this argument is null").at(["command", &position.to_string()]));
    }
    let mut words = items.iter().flat_map(words);
    let program = words.next().ok_or_else(|| error!("the command is empty").at(["command"]))?;
    Ok((program, words.collect()))
}

/// A command with no shell. A relative path to the program starts where it is to run.
pub fn direct(items: &[Template], directory: Option<&Path>) -> Result<Command> {
    let (program, words) = arguments(items)?;
    let folder = absolute(directory.unwrap_or(&Path::new(".").join(&items[0].folder)))?;
    let mut command = match program.contains(std::path::is_separator) {
        true => Command::new(folder.join(program)),
        false => Command::new(program),
    };
    command.args(words).current_dir(folder);
    Ok(command)
}

/// The arguments that one item gives: just one, unless a raw value holds spaces.
fn words(item: &Template) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut has_raw = false;
    for part in &item.parts {
        let text = part.to_text();
        let is_raw = matches!(part, Part::Raw(_));
        let mut pieces = text.split(|letter: char| is_raw && letter.is_whitespace());
        if let (Some(word), Some(first)) = (words.last_mut(), pieces.next()) {
            word.push_str(first);
        }
        words.extend(pieces.map(String::from));
        has_raw |= is_raw;
    }
    words.retain(|word| !has_raw || !word.is_empty());
    words
}

/// A script that gets each value as a variable, whose text the shell doesn't parse, and those variables.
/// `reference` spells a variable for its place, given the script so far.
pub fn with_variables(
    script: &Template,
    reference: fn(&str, &str) -> Result<String>,
) -> Result<(String, Vec<(String, String)>)> {
    let (variables, mistakes) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let text = script.render(|before, value| {
        let name = format!("ROWMILL_VALUE_{}", variables.borrow().len() + 1);
        let reference =
            reference(&name, before).map_err(|error| mistakes.borrow_mut().push(error.at(["shell"])));
        variables.borrow_mut().push((name, value));
        reference.unwrap_or_default()
    });
    Error::all(mistakes.into_inner().into_iter().take(1))?;
    Ok((text, variables.into_inner()))
}

pub fn in_shell(script: &Template) -> Result<Command> {
    let (text, variables) = with_variables(script, reference)?;
    let mut command = shell(&text);
    command.envs(variables).current_dir(Path::new(".").join(&script.folder));
    Ok(command)
}

#[cfg(not(windows))]
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[cfg(windows)]
fn shell(script: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut command, format!("/D /V:ON /S /C \"{script}\""));
    command
}

/// `!name!` is replaced only after the line has been parsed.
#[cfg(windows)]
fn reference(name: &str, _before: &str) -> Result<String> {
    Ok(format!("!{name}!"))
}
