//! Commands in which a `{{ }}` value stays text.

use std::{
    cell::RefCell,
    path::{Path, absolute},
    process::Command,
};

use rowmill_sdk::{Part, Template, prelude::*};

/// A program and its arguments. A relative path to the program starts where it is to run.
pub fn direct(items: &[Template], directory: Option<&Path>) -> Result<Command> {
    if let Some(position) = items.iter().position(|item| item.holes().any(Value::is_null)) {
        // With a part left out, it would be some other command.
        return Err(error!("a part of this argument is null").at(["command", &position.to_string()]));
    }
    let mut words = items.iter().flat_map(words);
    let program = words.next().ok_or_else(|| error!("the command is empty").at(["command"]))?;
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
        let text = Template { parts: vec![part.clone()], folder: Default::default() }.to_text();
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

/// The shell gets each value as a variable, whose text it doesn't parse.
pub fn in_shell(script: &Template) -> Result<Command> {
    let (variables, mistakes) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let text = script.render(|before, value| {
        let name = format!("ROWMILL_VALUE_{}", variables.borrow().len() + 1);
        let reference =
            reference(&name, before).map_err(|error| mistakes.borrow_mut().push(error.at(["shell"])));
        variables.borrow_mut().push((name, value));
        reference.unwrap_or_default()
    });
    Error::all(mistakes.into_inner().into_iter().take(1))?;
    let mut command = shell(&text);
    command.envs(variables.into_inner()).current_dir(Path::new(".").join(&script.folder));
    Ok(command)
}

#[cfg(not(windows))]
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// What a place in a script is inside of.
#[cfg(not(windows))]
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    SingleQuotes,
    DoubleQuotes,
    Brackets,
    Backticks,
    Arithmetic,
}

/// A variable as one word, or as part of the quoted text that `before` has begun.
#[cfg(not(windows))]
fn reference(name: &str, before: &str) -> Result<String> {
    let refuse = |place: &str| error!("a value can't stand {place}").help("pass it through `env` or `stdin`");
    let (mut open, mut letters) = (Vec::new(), std::iter::once('\n').chain(before.chars()).peekable());
    while let Some(letter) = letters.next() {
        match (open.last().copied(), letter) {
            (Some(Inside::SingleQuotes), '\'')
            | (Some(Inside::DoubleQuotes), '"')
            | (Some(Inside::Backticks), '`') => {
                open.pop();
            }
            (Some(Inside::SingleQuotes), _) => {}
            (_, '\\') => drop(letters.next()),
            (_, '`') => open.push(Inside::Backticks),
            (_, '$') if letters.next_if_eq(&'(').is_some() => {
                open.push(if letters.peek() == Some(&'(') { Inside::Arithmetic } else { Inside::Brackets });
            }
            (Some(Inside::DoubleQuotes), _) => {}
            (_, '\'') => open.push(Inside::SingleQuotes),
            (_, '"') => open.push(Inside::DoubleQuotes),
            (_, '(') => open.push(Inside::Brackets),
            (Some(Inside::Brackets | Inside::Arithmetic), ')') => drop(open.pop()),
            (_, '<') if letters.peek() == Some(&'<') && !open.contains(&Inside::Arithmetic) => {
                return Err(refuse("in or after a here-document"));
            }
            (_, ' ' | '\t' | '\n' | ';' | '&' | '|') if letters.peek() == Some(&'#') => {
                while letters.next_if(|&next| next != '\n').is_some() {}
            }
            _ => {}
        }
    }
    // Some shells run the commands that they find in a sum's variables.
    if open.contains(&Inside::Arithmetic) {
        return Err(refuse("in `$(( ))`"));
    }
    // This is neither split nor globbed, whether double quotes are around it or not.
    let whole = format!("${{{name}+\"${name}\"}}");
    Ok(if open.last() == Some(&Inside::SingleQuotes) { format!("'{whole}'") } else { whole })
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
