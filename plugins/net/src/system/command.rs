//! Commands in which a `{{ }}` value stays text.

use std::{
    cell::RefCell,
    path::{Path, absolute},
    process::Command,
};

use rowmill_sdk::{Part, Template, prelude::*};
use rowmill_sdk_os as os;

use super::{cmd, shell};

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
    check_not_a_script(&program, items)?;
    let folder = absolute(directory.unwrap_or(&Path::new(".").join(&items[0].folder)))?;
    let mut command = match program.contains(std::path::is_separator) {
        true => os::command(folder.join(program)),
        false => os::command(program),
    };
    command.args(words).current_dir(folder);
    Ok(command)
}

/// Refuses a value for the shells that join their arguments again, and run them as a script.
fn check_not_a_script(program: &str, items: &[Template]) -> Result<()> {
    let has_value =
        |item: &Template| item.parts.iter().any(|part| matches!(part, Part::Value(_) | Part::Identifier(_)));
    let mut arguments = items.iter().enumerate().skip(1);
    let (setting, found) = match cmd::program_name(program).as_str() {
        "cmd" if cfg!(windows) => ("shell", arguments.find(|(_, item)| has_value(item))),
        "powershell" if cfg!(windows) => {
            let mut script = arguments.take_while(|(_, item)| !item.to_text().eq_ignore_ascii_case("-file"));
            ("powershell", script.find(|(_, item)| has_value(item)))
        }
        _ => return Ok(()),
    };
    found.map_or(Ok(()), |(position, _)| {
        let error = error!("`{program}` would read this value as code")
            .help(format!("write the script in `{setting}`"));
        Err(error.at(["command", &position.to_string()]))
    })
}

/// Refuses to start `cmd` in a folder on a share, since it would go to Windows' own folder and run the script there.
pub fn check_folder(command: &Command) -> Result<()> {
    let program = cmd::program_name(&command.get_program().to_string_lossy());
    if cfg!(windows) && (program == "cmd" || program.ends_with(".cmd") || program.ends_with(".bat")) {
        let folder = absolute(command.get_current_dir().unwrap_or(Path::new(".")))?;
        if folder.to_string_lossy().starts_with(r"\\") {
            return Err(error!("`cmd` can't work in {}, which has no drive letter", folder.display())
                .help("set `directory` to a folder on a drive, or use `powershell`"));
        }
    }
    Ok(())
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
    setting: &str,
    script: &Template,
    reference: fn(&str, &str) -> Result<String>,
) -> Result<(String, Vec<(String, String)>)> {
    let (variables, mistakes) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let text = script.render(|before, value| {
        let name = variable_name(variables.borrow().len());
        let reference =
            reference(&name, before).map_err(|error| mistakes.borrow_mut().push(error.at([setting])));
        variables.borrow_mut().push((name, value));
        reference.unwrap_or_default()
    });
    Error::all(mistakes.into_inner().into_iter().take(1))?;
    Ok((text, variables.into_inner()))
}

fn variable_name(earlier_values: usize) -> String {
    format!("ROWMILL_VALUE_{}", earlier_values + 1)
}

pub fn in_shell(script: &Template) -> Result<Command> {
    let (text, variables) = match cfg!(windows) {
        true => for_cmd(script).map_err(|error| error.at(["shell"]))?,
        false => with_variables("shell", script, shell::reference)?,
    };
    let mut command = if variables.is_empty() { os::shell(&text) } else { os::shell_with_variables(&text) };
    command.envs(variables).current_dir(Path::new(".").join(&script.folder));
    Ok(command)
}

fn for_cmd(script: &Template) -> Result<(String, Vec<(String, String)>)> {
    let (text, holes) = with_variables("shell", script, |_, _| Ok(cmd::HOLE.into()))?;
    let values: Vec<_> = holes.into_iter().map(|(_, value)| value).collect();
    let mut variables = Vec::new();
    let line = cmd::line(&text, &values, |text| {
        let name = variable_name(variables.len());
        variables.push((name.clone(), text.to_owned()));
        name
    })?;
    Ok((line, variables))
}

pub fn in_powershell(script: &Template) -> Result<Command> {
    // By default a cmdlet that fails doesn't fail the script, and Windows prints in a code page that loses letters.
    const START: &str =
        "$ErrorActionPreference = 'Stop'; [Console]::OutputEncoding = [Text.UTF8Encoding]::new();";
    let (text, variables) = with_variables("powershell", script, powershell_reference)?;
    let mut command = Command::new(if cfg!(windows) { "powershell" } else { "pwsh" });
    command.args(["-NoProfile", "-NonInteractive", "-Command", &format!("{START} {text}")]);
    command.envs(variables).current_dir(Path::new(".").join(&script.folder));
    Ok(command)
}

/// A variable is never split or run, so this only has to find the places where it would not be replaced.
fn powershell_reference(name: &str, before: &str) -> Result<String> {
    let (mut open, mut letters) = (None, before.chars());
    while let Some(letter) = letters.next() {
        match (open, letter) {
            (Some('#'), '\n') | (Some('\''), '\'') | (Some('"'), '"') => open = None,
            (None | Some('"'), '`') if letters.next().is_none() => open = Some('`'),
            (None, '#' | '\'' | '"') => open = Some(letter),
            _ => {}
        }
    }
    match open {
        Some('\'' | '`') => Err(error!("a value can't stand in single quotes, or straight after a backtick")
            .help("write it with no quotes, or in double quotes")),
        _ => Ok(format!("${{env:{name}}}")),
    }
}
