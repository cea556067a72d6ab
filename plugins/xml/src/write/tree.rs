//! The elements that some paths describe.

use rowmill_sdk::prelude::*;

const MAX_DEPTH: usize = 200;

/// What an element or an attribute holds.
#[derive(Clone)]
pub enum Held {
    Text(String),
    /// The value with this number.
    Value(usize),
}

/// An element, or at the top, the document around the root element.
#[derive(Default)]
pub struct Element {
    pub name: String,
    pub attributes: IndexMap<String, Held>,
    pub held: Option<Held>,
    /// By their steps, such as `line[2]`.
    pub children: IndexMap<String, Element>,
    /// Whether it is the loop or a group.
    pub repeats: bool,
}

/// The steps of `path` from the top, where a relative one starts at `base`.
pub fn steps<'p>(path: &'p str, base: &[&'p str]) -> Result<Vec<&'p str>> {
    let path = path.trim();
    let mut steps = if path.starts_with('/') { Vec::new() } else { base.to_vec() };
    for step in path.split('/').filter(|step| !["", "."].contains(step)) {
        match step {
            ".." => drop(steps.pop().ok_or_else(|| error!("this path leads above the document"))?),
            _ => steps.push(step.strip_suffix("[1]").unwrap_or(step)),
        }
    }
    if steps.len() > MAX_DEPTH {
        bail!("elements may nest {MAX_DEPTH} deep");
    }
    Ok(steps)
}

impl Element {
    /// The element at `steps`, which is made if need be.
    pub fn reach(&mut self, steps: &[&str]) -> Result<&mut Self> {
        let Some((&step, rest)) = steps.split_first() else { return Ok(self) };
        let numbered = step.strip_suffix(']').and_then(|step| step.split_once('['));
        let name =
            numbered.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(step, |(name, _)| name);
        check_name(name)?;
        let other_root = self.children.keys().find(|root| self.name.is_empty() && *root != step);
        if let Some(root) = other_root {
            bail!("a document has one root element, but there are both `{root}` and `{step}`");
        }
        self.children
            .entry(step.into())
            .or_insert_with(|| Self { name: name.into(), ..Self::default() })
            .reach(rest)
    }

    /// Fills the element or the attribute at `steps`.
    pub fn put(&mut self, steps: &[&str], held: Held) -> Result<()> {
        let old = match steps.split_last() {
            Some((last, above @ [_, ..])) if let Some(name) = last.strip_prefix('@') => {
                check_name(name)?;
                self.reach(above)?.attributes.insert(name.into(), held)
            }
            _ => self.reach(steps)?.held.replace(held),
        };
        old.map_or(Ok(()), |_| Err(error!("another value has this place")))
    }

    /// Fails if a prefix is used here or below that no element declares. `outer` are declared already.
    pub fn check_prefixes(&self, outer: &[&str]) -> Result<()> {
        let own = self.attributes.keys().filter_map(|name| name.strip_prefix("xmlns:"));
        let declared: Vec<_> = outer.iter().copied().chain(own).collect();
        for name in self.attributes.keys().chain([&self.name]) {
            if let Some((prefix, _)) = name.split_once(':').filter(|(prefix, _)| !declared.contains(prefix)) {
                return Err(error!("the prefix of `{name}` has no namespace")
                    .help(format!("add `namespaces.{prefix} = \"URI\"`")));
            }
        }
        self.children.values().try_for_each(|child| child.check_prefixes(&declared))
    }

    /// Whether all that is in it may be left out for a row's nulls. `loops_may_go` if a loop may have no elements.
    pub fn may_be_empty(&self, loops_may_go: bool) -> bool {
        let is_filled =
            matches!(self.held, Some(Held::Text(_))) || self.held.is_none() && self.children.is_empty();
        let may_go =
            |child: &Self| if child.repeats { loops_may_go } else { child.may_be_empty(loops_may_go) };
        !is_filled && self.attributes.is_empty() && self.children.values().all(may_go)
    }

    /// The position of each of `steps` among its parent's children, by which elements sort as the document has them.
    pub fn positions(&self, steps: &[&str]) -> Vec<usize> {
        let step_down = |parent: &mut &Self, step: &&str| {
            let (position, _, child) = parent.children.get_full(*step)?;
            *parent = child;
            Some(position)
        };
        steps.iter().scan(self, step_down).collect()
    }

    /// Its own names and all those below it, as one text.
    pub fn names(&self) -> String {
        let own = self.attributes.keys().chain([&self.name]).cloned();
        own.chain(self.children.values().map(Self::names)).collect()
    }
}

/// The rule of XML 1.0, with at most one colon.
pub fn check_name(name: &str) -> Result<()> {
    let may_start = |letter: char| {
        matches!(letter, 'A'..='Z' | '_' | 'a'..='z' | '\u{C0}'..='\u{2FF}' | '\u{370}'..='\u{1FFF}')
            && !matches!(letter, '×' | '÷' | '\u{37E}')
            || matches!(letter, '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}' | '\u{3001}'..='\u{D7FF}')
            || matches!(letter, '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}' | '\u{10000}'..='\u{EFFFF}')
    };
    let may_follow =
        |letter| may_start(letter) || matches!(letter, '-' | '.' | '0'..='9' | '·' | '\u{300}'..='\u{36F}');
    if !name.splitn(2, ':').all(|part| part.starts_with(may_start) && part.chars().all(may_follow)) {
        return Err(error!("{name:?} can't be a name in XML")
            .help("a name starts with a letter or `_`, and goes on with those, digits, `-` or `.`"));
    }
    Ok(())
}
