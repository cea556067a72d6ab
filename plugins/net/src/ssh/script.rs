//! A command for a remote shell, in which a `{{ }}` value stays text.
//!
//! SSH carries one line of code and no arguments, and most servers refuse variables. So the values come first on
//! standard input, as one line of quoted assignments. A shell that is not a POSIX one exits before it reads them.

use rowmill_sdk::{Template, prelude::*};

use crate::{
    remote,
    system::{command, shell},
};

/// Runs the first line of standard input. That line spells a line break as `$ROWMILL_NEWLINE`.
const READ_SETUP: &str =
    "IFS= read -r ROWMILL_SETUP || exit 125\nROWMILL_NEWLINE='\n'\neval \"$ROWMILL_SETUP\" || exit 125\n";

pub struct Script {
    code: String,
    /// The commands that come ahead of the code, and hold its values.
    setup: Vec<String>,
}

/// What the server is sent.
pub struct Request {
    pub code: String,
    pub stdin: String,
}

impl Script {
    pub fn of_shell(script: &Template) -> Result<Self> {
        if script.holes().any(Value::is_null) {
            // With a part left out, it would be some other command.
            return Err(error!("a part of this script is null").at(["shell"]));
        }
        let (code, variables) = command::with_variables("shell", script, shell::reference)?;
        let setup = variables.iter().map(|(name, value)| format!("{name}={}", quoted(value))).collect();
        Ok(Self { code, setup })
    }

    pub fn of_command(items: &[Template]) -> Result<Self> {
        let (program, arguments) = command::arguments(items)?;
        let words: Vec<String> = [&program].into_iter().chain(&arguments).map(|word| quoted(word)).collect();
        Ok(Self { code: "\"$@\"".into(), setup: vec![format!("set -- {}", words.join(" "))] })
    }

    pub fn with_env(mut self, env: &IndexMap<String, String>) -> Result<Self> {
        for (name, value) in env {
            let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            if !is_name {
                return Err(error!("{name:?} is not the name of a shell variable").at(["env", name]));
            }
            self.setup.push(format!("export {name}={}", quoted(value)));
        }
        Ok(self)
    }

    pub fn in_folder(mut self, directory: Option<&Template>) -> Result<Self> {
        let Some(directory) = directory else { return Ok(self) };
        let path = remote::path(directory, "directory")?;
        // `cd` would take `-` for an option, and look for any other relative path in `CDPATH`.
        let start = if path.starts_with('/') { "" } else { "./" };
        self.setup.push(format!("cd {start}{}", quoted(&path)));
        Ok(self)
    }

    pub fn request(self, stdin: &str) -> Result<Request> {
        let setup = self.setup.join(" && ");
        if setup.contains('\0') || self.code.contains('\0') {
            bail!("a command can't hold the character U+0000");
        }
        Ok(match setup.is_empty() {
            true => Request { code: self.code, stdin: stdin.into() },
            false => {
                Request { code: format!("{READ_SETUP}{}", self.code), stdin: format!("{setup}\n{stdin}") }
            }
        })
    }
}

/// `text` as one word on one line.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', r#"'"$ROWMILL_NEWLINE"'"#))
}
