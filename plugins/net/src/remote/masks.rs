//! Choosing files by name.

use glob::{MatchOptions, Pattern};
use regex::{Regex, RegexBuilder};
use rowmill_sdk::{Template, prelude::*};

use super::{empty_value, is_empty_value};

#[settings]
pub struct MaskSettings {
    /// The names to take, as globs such as `*.csv`. A `{{ }}` value is literal, unless it is `raw`. With
    /// none, all are taken. A name that starts with a dot needs a mask that does.
    #[default]
    masks: Vec<Template>,
    /// The names to leave out, written as the masks are.
    #[default]
    exclude: Vec<Template>,
    /// Reads the masks as regular expressions, which match whole names.
    #[default]
    regex: bool,
    /// Whether `*.csv` passes over `ORDERS.CSV`.
    #[default(true)]
    case_sensitive: bool,
}

pub struct Masks {
    wanted: Vec<Mask>,
    unwanted: Vec<Mask>,
    options: MatchOptions,
}

struct Mask {
    text: String,
    test: Test,
}

enum Test {
    Glob(Pattern),
    Regex(Regex),
}

impl MaskSettings {
    pub fn is_empty(&self) -> bool {
        self.masks.is_empty()
    }

    /// For a component that takes files away, where `{{ x }}*` with an empty value would take them all.
    pub fn plan_strictly(&self, plan: &Plan) -> Masks {
        for (position, mask) in self.masks.iter().enumerate() {
            if mask.parts.len() > 1 && mask.parts.iter().any(is_empty_value) {
                let error = empty_value("a value in this mask is empty, so the mask would match other files");
                plan.report(Err::<(), _>(error.at(["masks", &position.to_string()])));
            }
        }
        self.plan(plan)
    }

    pub fn plan(&self, plan: &Plan) -> Masks {
        let compile = |setting: &str, masks: &[Template]| {
            let mask = |(position, mask): (usize, _)| {
                plan.report(self.compile(mask).map_err(|error| error.at([setting, &position.to_string()])))
            };
            masks.iter().enumerate().filter_map(mask).collect()
        };
        let options = MatchOptions {
            case_sensitive: self.case_sensitive,
            require_literal_separator: false,
            require_literal_leading_dot: true,
        };
        Masks { wanted: compile("masks", &self.masks), unwanted: compile("exclude", &self.exclude), options }
    }

    fn compile(&self, mask: &Template) -> Result<Mask> {
        if mask.holes().any(Value::is_null) {
            bail!("a part of this mask is null");
        }
        let text = mask.to_text();
        let test = if self.regex {
            let whole = format!(r"\A(?:{})\z", mask.render(|_, value| regex::escape(&value)));
            Test::Regex(RegexBuilder::new(&whole).case_insensitive(!self.case_sensitive).build()?)
        } else if text.contains('/') {
            bail!("a mask matches a name, so it can't hold a `/`");
        } else {
            let glob = mask.render(|_, value| Pattern::escape(&value));
            Test::Glob(glob.parse().context(|| format!("{text:?} is not a glob"))?)
        };
        Ok(Mask { text, test })
    }
}

impl Masks {
    pub fn take(&self, name: &str) -> bool {
        let any = |masks: &[Mask], options| masks.iter().any(|mask| mask.matches(name, options));
        let is_wanted =
            if self.wanted.is_empty() { !name.starts_with('.') } else { any(&self.wanted, self.options) };
        is_wanted && !any(&self.unwanted, MatchOptions { require_literal_leading_dot: false, ..self.options })
    }

    /// The first mask that matches none of `names`.
    pub fn unmatched(&self, names: &[String]) -> Option<&str> {
        let finds = |mask: &&Mask| names.iter().any(|name| mask.matches(name, self.options));
        let all = (self.wanted.is_empty() && names.is_empty()).then_some("*");
        self.wanted.iter().find(|mask| !finds(mask)).map(|mask| mask.text.as_str()).or(all)
    }
}

impl Mask {
    fn matches(&self, name: &str, options: MatchOptions) -> bool {
        match &self.test {
            // A name such as `sales [1].csv` is itself before it is a glob.
            Test::Glob(glob) => name == self.text || glob.matches_with(name, options),
            Test::Regex(regex) => {
                let is_hidden = options.require_literal_leading_dot && name.starts_with('.');
                (!is_hidden || self.text.starts_with(r"\.")) && regex.is_match(name)
            }
        }
    }
}
