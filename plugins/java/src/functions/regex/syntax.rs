//! Java's regular expressions in Rust's syntax. Most of it is the same.

use std::fmt::Write;

/// The classes that mean less in Java, or that Rust lacks. A capital letter is the opposite.
const CLASSES: [(char, &str); 5] = [
    ('d', "0-9"),
    ('w', "0-9A-Za-z_"),
    ('s', r"\t-\r\x20"),
    ('h', r"\t\x20\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}"),
    ('v', r"\n-\r\x85\x{2028}\x{2029}"),
];
const POSIX: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space",
    "Upper", "XDigit",
];
const NOT_A_LINE_END: &str = r"[^\n\r\x85\x{2028}\x{2029}]";
/// The end, or just ahead of a last line break.
const END: &str = r"(?=(?:\r\n|[\n\r])?\z)";

pub struct Translated {
    pub pattern: String,
    /// Whether it has a repeat such as `a*+`.
    pub is_possessive: bool,
}

/// Unless the text `ends_in_break`, `$` is simply its end.
pub fn translate(pattern: &str, ends_in_break: bool) -> Translated {
    let has_flag = |flag| {
        pattern
            .split("(?")
            .skip(1)
            .any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|own| own == flag))
    };
    let (mut out, mut rest, mut depth) = (String::new(), pattern, 0);
    let mut is_possessive = false;
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        match (letter, depth) {
            ('\\', _) => rest = escape(rest, &mut out),
            ('.', 0) if !has_flag('s') => out.push_str(NOT_A_LINE_END),
            ('$', 0) if !has_flag('m') => out.push_str(if ends_in_break { END } else { r"\z" }),
            ('*' | '+' | '?' | '}', 0) => {
                is_possessive |= rest.starts_with('+');
                out.push(letter);
            }
            ('[', _) => {
                // Straight after the bracket, a `]` is a member.
                let opening =
                    ["^]", "]", "^"].into_iter().find(|own| rest.starts_with(own)).unwrap_or_default();
                out.extend(["[", &opening.replace(']', r"\]")]);
                (rest, depth) = (&rest[opening.len()..], depth + 1);
            }
            (']', 1..) => {
                out.push(']');
                depth -= 1;
            }
            // Doubled, these are operators in a class of Rust's.
            ('~', 1..) => literal('~', &mut out),
            ('-', 1..) if out.ends_with('-') => literal('-', &mut out),
            _ => out.push(letter),
        }
    }
    Translated { pattern: out, is_possessive }
}

fn literal(letter: char, out: &mut String) {
    let _ = write!(out, r"\x{{{:X}}}", u32::from(letter));
}

/// Translates what follows a backslash, and gives the rest.
fn escape<'a>(text: &'a str, out: &mut String) -> &'a str {
    let mut letters = text.chars();
    let (letter, rest) = (letters.next(), letters.as_str());
    let not = if letter.is_some_and(|letter| letter.is_ascii_uppercase()) { "^" } else { "" };
    match letter {
        Some(letter)
            if let Some((_, class)) = CLASSES.iter().find(|(own, _)| own.eq_ignore_ascii_case(&letter)) =>
        {
            out.extend(["[", not, class, "]"]);
        }
        Some('Q') => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|letter| literal(letter, out));
            return rest;
        }
        Some('p' | 'P')
            if let Some((name, rest)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) =>
        {
            let class = match name {
                _ if POSIX.contains(&name) => format!("[:{}:]", name.to_lowercase()),
                "InCombiningDiacriticalMarks" | "InCOMBINING_DIACRITICAL_MARKS" => r"\x{300}-\x{36F}".into(),
                _ => format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
            };
            out.extend(["[", not, &class, "]"]);
            return rest;
        }
        Some('0') => {
            let digits = rest.bytes().take(3).take_while(|digit| (b'0'..b'8').contains(digit)).count();
            literal(u8::from_str_radix(&rest[..digits], 8).unwrap_or_default().into(), out);
            return &rest[digits..];
        }
        Some('Z') => out.push_str(END),
        // In Java any mark may be escaped, while `\<` means something in Rust.
        Some(mark) if !mark.is_ascii_alphanumeric() => literal(mark, out),
        _ => out.extend(['\\'].into_iter().chain(letter)),
    }
    rest
}
