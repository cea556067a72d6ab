//! tReplace.

use std::borrow::Cow;

use regex::Regex;
use rowmill_sdk::prelude::*;

use crate::columns;

/// Finds text in string columns, and puts other text in its place.
///
/// The rules apply from first to last. Each rule works on the result of the rules before it.
///
/// ```toml
/// [components.addresses]
/// type = "tFixedFlowInput"
/// schema = { street = "string", phone = "string" }
/// rows = [["12 Stone St", "555 0100"], ["3 Mill st", "none"]]
///
/// [components.tidy]
/// type = "tReplace"
/// input = "addresses"
/// rules = [
///     { column = "street", find = "st", with = "Street", match = "word", ignore_case = true },
///     { column = "phone", find = '(\d+) (\d+)', with = "$1-$2", regex = true },
/// ]
///
/// [components.show]
/// type = "tLogRow"
/// input = "tidy"
/// ```
///
/// ```text
/// 12 Stone Street|555-0100
/// 3 Mill Street|none
/// ```
#[settings]
pub struct Replace {
    /// What to replace.
    rules: Vec<RuleSettings>,
}

#[settings]
struct RuleSettings {
    /// The string column to look in.
    column: String,
    /// The text to find. `"{{ null }}"` finds null.
    find: Value,
    /// The text to put there. `"{{ null }}"` makes the value null, and needs `match = "whole"`.
    with: Value,
    /// What `find` must cover.
    #[default(Extent::Part)]
    #[serde(rename = "match")]
    extent: Extent,
    /// Finds the text in any letter case.
    #[default]
    ignore_case: bool,
    /// Reads `find` as a regular expression. In `with`, `$1` or `${name}` is then a group, and `\$` a dollar.
    #[default]
    regex: bool,
}

#[settings]
enum Extent {
    /// Any part of the value.
    Part,
    /// Whole words.
    Word,
    /// The whole value, which is what Talend calls a whole word.
    Whole,
}

struct Rule {
    column: usize,
    /// Absent if the rule finds null.
    find: Option<Regex>,
    /// In the regex crate's spelling, unless the rule finds null. Absent if it makes null.
    with: Option<String>,
}

impl Component for Replace {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut schema = plan.input().clone();
        let rules = columns::all(
            self.rules.iter().enumerate().map(|(number, rule)| rule.compile(number, &mut schema)),
        );
        let (main, rules) = (plan.output("main", &schema), rules?);
        plan.reads_only([]);
        plan.carries_all(main);
        plan.row_wise();
        Ok(Work::each_batch(move |rows, out| {
            let mut columns = rows.columns().to_vec();
            for rule in &rules {
                columns[rule.column] =
                    Column::from_texts(columns[rule.column].texts().iter().map(|text| rule.apply(text)));
            }
            out.send(main, rows.with_columns(columns)?)
        }))
    }
}

impl RuleSettings {
    fn compile(&self, number: usize, schema: &mut Schema) -> Result<Rule> {
        let at = |setting| move |error: Error| error.at(["rules", &number.to_string(), setting]);
        let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
        let column = columns::find_string(schema, &self.column).map_err(at("column"))?;
        let Some(find) = text(&self.find) else {
            return Ok(Rule { column, find: None, with: text(&self.with) });
        };
        if self.extent != Extent::Whole && (find.is_empty() || self.with.is_null()) {
            let (what, setting) =
                if find.is_empty() { ("finding empty text", "find") } else { ("making null", "with") };
            return Err(at(setting)(error!("{what} needs `match = \"whole\"`")));
        }
        schema[column].nullable |= self.with.is_null();

        // Checked alone first, since the brackets around it could make up for its own.
        let pattern = if self.regex {
            rowmill_sdk_regex::regex(&find).map(|_| find).map_err(at("find"))?
        } else {
            regex::escape(&find)
        };
        let (start, end) = match self.extent {
            Extent::Part => ("", ""),
            Extent::Word => (r"\b{start-half}", r"\b{end-half}"),
            Extent::Whole => (r"\A", r"\z"),
        };
        let flags = if self.ignore_case { "i" } else { "" };
        let find =
            rowmill_sdk_regex::regex(&format!("{start}(?{flags}:{pattern}){end}")).map_err(at("find"))?;
        let with = text(&self.with)
            .map(|with| if self.regex { with_groups(&with, &find) } else { Ok(with.replace('$', "$$")) });
        Ok(Rule { column, with: with.transpose().map_err(at("with"))?, find: Some(find) })
    }
}

/// Respells a replacement from Java's way to the regex crate's, which takes a wrong group for nothing.
fn with_groups(with: &str, find: &Regex) -> Result<String> {
    let (mut spelled, mut letters) = (String::new(), with.chars().peekable());
    while let Some(letter) = letters.next() {
        if letter != '$' {
            let literal = if letter == '\\' { letters.next().unwrap_or(letter) } else { letter };
            spelled.extend(std::iter::repeat_n(literal, if literal == '$' { 2 } else { 1 }));
            continue;
        }
        let exists = |group: &str| {
            group.parse().is_ok_and(|number: usize| number < find.captures_len())
                || find.capture_names().any(|name| name == Some(group))
        };
        let mut group = String::from_iter(letters.next());
        if group == "{" {
            group = letters.by_ref().take_while(|&letter| letter != '}').collect();
        } else {
            while let Some(digit) =
                letters.next_if(|next| next.is_ascii_digit() && exists(&format!("{group}{next}")))
            {
                group.push(digit);
            }
        }
        if !exists(&group) {
            return Err(error!("`find` has no group `${group}`").help(r"write a dollar as `\$`"));
        }
        spelled += &format!("${{{group}}}");
    }
    Ok(spelled)
}

impl Rule {
    fn apply<'a>(&'a self, text: Option<&'a str>) -> Option<Cow<'a, str>> {
        match (&self.find, text, &self.with) {
            (None, None, with) => with.as_deref().map(Cow::from),
            (Some(find), Some(text), Some(with)) => Some(find.replace_all(text, with)),
            (Some(find), Some(text), None) if find.is_match(text) => None,
            _ => text.map(Cow::from),
        }
    }
}
