//! How a script for Windows' `cmd` refers to a value.
//!
//! `!NAME!` is replaced after the line has been parsed, so `cmd` never reads the value as code. But each program
//! cuts its own arguments out of the line, so the value needs quotes, and some commands parse a line a second time.

use rowmill_sdk::prelude::*;

/// What stands for each value in a script that is being read.
pub const HOLE: char = '\0';
/// What ends a word outside quotes.
const ENDS_WORD: &str = " \t&|()<>=,;^\"";
/// These hand their line to a parser, after its variables have been replaced.
const PARSE_AGAIN: [&str; 7] = ["call", "cmd", "for", "forfiles", "powershell", "pwsh", "start"];
/// These take the rest of the line as it is.
const TAKE_TEXT: [&str; 2] = ["echo", "set"];
/// These read wildcards even inside quotes.
const TAKE_WILDCARDS: [&str; 9] =
    ["copy", "del", "erase", "move", "ren", "rename", "robocopy", "type", "xcopy"];

/// The line for `script`, which has a [`HOLE`] for each of `values`. `variable` gives a name to a text.
pub fn line(script: &str, values: &[String], mut variable: impl FnMut(&str) -> String) -> Result<String> {
    let script = script.trim();
    if script.contains('\n') {
        return Err(error!("`cmd` would run only the first line of this script")
            .help("join the lines with `&&`, or put them in a .cmd file"));
    }
    if values.is_empty() {
        return Ok(script.into());
    }
    let mut values = values.iter();
    let (mut line, mut command) = (String::new(), None::<String>);
    for piece in pieces(script) {
        let name = program_name(piece.trim_matches(['"', '@']));
        let is_word = piece.starts_with(|letter| letter == '"' || !ENDS_WORD.contains(letter));
        let is_in = |names: &[&str]| command.as_deref().is_some_and(|command| names.contains(&command));
        let (is_text, has_wildcards) = (is_in(&TAKE_TEXT), is_in(&TAKE_WILDCARDS));
        if piece == "|" || (!is_text && PARSE_AGAIN.contains(&name.as_str())) {
            return Err(error!("`cmd` would read a value as code in a script with `{piece}`")
                .help("use `command` or `powershell`, or pass the value through `stdin`"));
        }
        if ["&", "&&", "||", "("].contains(&piece) && !(is_text && piece == "(") {
            command = None;
        } else if is_word && (command.is_none() || (!is_text && TAKE_WILDCARDS.contains(&name.as_str()))) {
            command = Some(name);
        }

        let (mut word, mut plain) = (String::new(), String::new());
        for letter in piece.chars() {
            // A `!` of the script's own would start the name of a variable.
            let text = match letter {
                HOLE => values.next().map_or("", String::as_str),
                '!' => "!",
                _ => {
                    word.push(letter);
                    plain.push(letter);
                    continue;
                }
            };
            if !is_text && (text.contains(['"', '\r', '\n']) || has_wildcards && text.contains(['*', '?'])) {
                return Err(
                    error!("`cmd` can't keep this value as one plain word: {text:?}").help("use `command`")
                );
            }
            // `cmd` has no empty variables.
            word.extend((!text.is_empty()).then(|| format!("!{}!", variable(text))));
            plain.push_str(text);
        }
        let is_file = line.trim_end().ends_with(['<', '>']);
        if !piece.contains(HOLE) || (is_text && !is_file) {
            line += &word;
        } else {
            // Programs take backslashes ahead of a quote for escapes, unless they are doubled.
            let plain = plain.trim_matches('"');
            let backslashes = &plain[plain.trim_end_matches('\\').len()..];
            line += &format!("\"{}{backslashes}\"", word.trim_matches('"'));
        }
    }
    Ok(line)
}

/// A program's name in lower case, with no folder or extension.
pub fn program_name(program: &str) -> String {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_lowercase();
    name.strip_suffix(".exe").map_or(name.clone(), String::from)
}

/// Cuts a script into quoted texts, words, escaped letters, operators and single other letters.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut letters = rest.chars();
        let length = match letters.next()? {
            '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            '^' => 1 + letters.next().filter(|&letter| letter != HOLE).map_or(0, char::len_utf8),
            _ if rest.starts_with("&&") || rest.starts_with("||") || rest.starts_with(">&") => 2,
            letter if ENDS_WORD.contains(letter) => 1,
            _ => rest.find(|letter| ENDS_WORD.contains(letter)).unwrap_or(rest.len()),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        Some(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line for `script`, with `value` in place of each `$`, and each variable named `V`.
    fn with(script: &str, value: &str) -> Result<String> {
        let values = vec![value.to_owned(); script.matches('$').count()];
        line(&script.replace('$', "\0"), &values, |_| "V".into())
    }

    #[test]
    fn a_value_is_one_word_wherever_it_stands() {
        for (script, value, expected) in [
            ("load $ -x", "a & b", r#"load "!V!" -x"#),
            (r"load --to=C:\in\$.csv", "a b", r#"load --to="C:\in\!V!.csv""#),
            (r#"load "to $" && echo $"#, "a b", r#"load "to !V!" && echo !V!"#),
            ("load $", r"C:\in\", r#"load "!V!\""#),
            ("load $", "", r#"load """#),
            ("echo $! for you >$", "a b", r#"echo !V!!V! for you >"!V!""#),
            ("echo $", "\"", "echo !V!"),
            (r#"if "$"=="a" (load $) 2>&1 || exit 3"#, "a", r#"if "!V!"=="a" (load "!V!") 2>&1 || exit 3"#),
            ("dir | sort & echo done!\n", "", "dir | sort & echo done!"),
        ] {
            assert_eq!(with(script, value).unwrap(), expected);
        }
    }

    #[test]
    fn a_place_that_would_not_keep_a_value_as_text_is_refused() {
        for (script, value) in [
            ("echo $ | sort", "a"),
            ("call load $", "a"),
            (r#""C:\Windows\CMD.exe" /c load $"#, "a"),
            ("echo a & for /f %a in ('load $') do echo %a", "a"),
            ("load $", "a\" \"b"),
            ("if exist a del $", "*"),
            ("echo a\necho b", ""),
        ] {
            assert!(with(script, value).is_err(), "{script}");
        }
    }
}
