//! Telling what is a secret although nobody has declared it one. The kernel and the packs share these
//! rules, so that a name which `import` takes for a secret is one in a run too.

use std::ops::Range;

/// What is shown in place of a secret.
pub const STARS: &str = "******";

/// How the names of secrets end, in lower case and with no punctuation.
const SECRET_ENDINGS: [&str; 18] = [
    "accesskey",
    "accountkey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "mdp",
    "motdepasse",
    "pass",
    "passphrase",
    "passwd",
    "pw",
    "pwd",
    "secret",
    "secretkey",
    "senha",
    "token",
];

/// Ordinary words that happen to end like a secret's name.
const ORDINARY_ENDINGS: [&str; 2] = ["bypass", "compass"];

/// Names that stand for a secret in a URL's query, though not elsewhere.
const SECRET_IN_QUERY: [&str; 5] = ["auth", "key", "sig", "signature", "x-amz-signature"];

/// Whether a variable, a setting or a header sounds as if it held a secret.
///
/// ```
/// use rowmill_sdk::secrets::is_secret_name;
///
/// assert!(["db_pwd", "apiToken2", "X-Api-Key", "PASSWORD_OLD"].into_iter().all(is_secret_name));
/// assert!(!["key", "bypass", "tokens"].into_iter().any(is_secret_name));
/// ```
pub fn is_secret_name(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| letters.ends_with(ending));
    letters.contains("password") || (ends_with_any(&SECRET_ENDINGS) && !ends_with_any(&ORDINARY_ENDINGS))
}

/// The bytes of each password in a text that holds URLs or connection strings, in order. A password
/// that is still a `{{ }}` is not among them.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let logins = text.match_indices("://").filter_map(|(at, _)| url_password(text, at));
    let options = text.match_indices('=').filter_map(|(at, _)| option_password(text, at));
    let mut found: Vec<_> = logins.chain(oracle_password(text)).chain(options).collect();
    found.retain(|range| !range.is_empty() && !text[range.clone()].contains("{{"));
    found.sort_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    found
}

/// `text` with stars in place of each of its [`passwords`].
///
/// ```
/// use rowmill_sdk::secrets::without_passwords;
///
/// for (text, shown) in [
///     ("postgres://ada:p@ss/w@db/shop", "postgres://ada:******@db/shop"),
///     ("postgres://ada:1/pw@db/shop", "postgres://ada:******@db/shop"),
///     ("jdbc:postgresql://db:5432/x?user=a@b&password=p;w&ssl=1", "jdbc:postgresql://db:5432/x?user=a@b&password=******&ssl=1"),
///     ("jdbc:sqlserver://db;password={p;w};user=a", "jdbc:sqlserver://db;password=******;user=a"),
///     ("odbc:PWD=p &w;UID=a", "odbc:PWD=******;UID=a"),
///     ("host=db password='p w' user=a", "host=db password='******' user=a"),
///     ("jdbc:oracle:thin:ada/pw@db:1521:xe", "jdbc:oracle:thin:ada/******@db:1521:xe"),
///     ("https://shop:8443/users/ada@example.org?key=k1", "https://shop:8443/users/ada@example.org?key=******"),
///     ("jdbc:oracle:thin:@//db:1521/xe", "jdbc:oracle:thin:@//db:1521/xe"),
/// ] {
///     assert_eq!(without_passwords(text), shown);
/// }
/// ```
pub fn without_passwords(text: &str) -> String {
    let mut shown = text.to_owned();
    for password in passwords(text).into_iter().rev() {
        shown.replace_range(password, STARS);
    }
    shown
}

/// Whether a letter ends a URL that stands among other text.
fn ends_url(letter: char) -> bool {
    letter.is_whitespace() || letter == '"'
}

/// The password of `scheme://user:password@host`, whose `://` is at `mark`. People don't escape a
/// password, so it may hold `/` and `@`.
fn url_password(text: &str, mark: usize) -> Option<Range<usize>> {
    let start = mark + "://".len();
    let rest = &text[start..];
    let colon = rest.find([':', '/', '?', ';', '"', '[', '\n']).filter(|&at| rest[at..].starts_with(':'))?;
    let password = &rest[colon + 1..];
    let authority = password.split(['/', '?', '"', '\n']).next()?;
    let after_digits = password.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let may_be_port = after_digits.len() < password.len() && after_digits.starts_with(['/', '?', ';']);
    let is_web = text[..mark].ends_with("http") || text[..mark].ends_with("https");
    let length = match (may_be_port, is_web) {
        (true, true) => None,
        // What follows a real port has an `@` only among its options.
        (true, false) => {
            password.split(|letter| ends_url(letter) || "?;".contains(letter)).next()?.rfind('@')
        }
        (false, _) => {
            let url = password.split(ends_url).next()?;
            // Only an `=` tells a query from a password that holds a `?`.
            let query = url
                .find('?')
                .filter(|&at| url[at..].split('@').next().is_some_and(|start| start.contains('=')));
            let before_query = &url[..query.unwrap_or(url.len())];
            let in_web_authority = authority.rfind('@').filter(|_| is_web);
            in_web_authority.or(before_query.rfind('@')).or(authority.rfind('@')).or(url.find('@'))
        }
    }?;
    Some(start + colon + 1..start + colon + 1 + length)
}

/// The password of `jdbc:oracle:thin:user/password@host`.
fn oracle_password(text: &str) -> Option<Range<usize>> {
    let start = text.find("jdbc:oracle:")?;
    let url = text[start..].split(char::is_whitespace).next()?;
    let slash = url.find('/').filter(|&slash| !url[..slash].contains('@'))?;
    Some(start + slash + 1..start + url.rfind('@').filter(|&at| at > slash)?)
}

/// The value of `name=value`, whose `=` is at `equals`, if the name is a secret's.
fn option_password(text: &str, equals: usize) -> Option<Range<usize>> {
    let before_name = text[..equals]
        .trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
    let name = &text[before_name.len()..equals];
    let is_in_query = before_name.ends_with(['?', '&']);
    let is_secret_here = is_in_query && SECRET_IN_QUERY.iter().any(|known| known.eq_ignore_ascii_case(name));
    if !is_secret_name(name) && !is_secret_here {
        return None;
    }
    let start = equals + 1;
    let value = &text[start..];
    let up_to = |ends: &[char]| start..start + value.find(ends).unwrap_or(value.len());
    Some(match value.chars().next()? {
        '=' => return None,
        quote @ ('\'' | '"') => start + 1..start + 1 + value[1..].find(quote).unwrap_or(value.len() - 1),
        '{' => start..start + value.find("};").map_or(value.len(), |brace| brace + 1),
        _ if is_in_query => up_to(&['&', '"', '\n']),
        _ if before_name.trim_end().ends_with(';') || value.contains(';') => up_to(&[';', '"', '\n']),
        _ => up_to(&[' ', '\t', '"', '\n']),
    })
}
