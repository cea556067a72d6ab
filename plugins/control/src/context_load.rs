//! tContextLoad.

use std::collections::HashMap;

use rowmill_sdk::{control::Loaded, indexmap::IndexSet, prelude::*, tracing};

use crate::context_dump::STARS;

/// Sets context variables from rows, whose first column is the name and whose second is the value.
///
/// Names are trimmed, and one that is empty or starts with `#` or `!` is a comment. If two rows have the
/// same name, the later row counts. A value given with `-p` or by a parent job overrides both. A value that
/// is not of the variable's type is a bad row.
///
/// `settings.txt`:
///
/// ```text
/// region;us
/// limit;20
/// ```
///
/// ```toml
/// [context]
/// region = "eu"
/// limit = 0
///
/// [components.settings]
/// type = "tFileInputDelimited"
/// file = "settings.txt"
/// header = false
/// schema = { key = "string", value = "string" }
///
/// [components.load]
/// type = "tContextLoad"
/// input = "settings"
///
/// [components.show]
/// type = "tJava"
/// on_subjob_ok = "settings"
/// code = 'System.out.println(context.region + " " + (context.limit + 1));'
/// ```
///
/// ```text
/// us 21
/// ```
#[settings]
#[derive(Clone, Copy)]
pub struct ContextLoad {
    /// Writes each name and value to the log, with secrets starred out.
    #[default]
    print_operations: bool,
    /// What to do about names that the job doesn't declare.
    #[default(Reaction::Warn)]
    unknown: Reaction,
    /// What to do about variables that no row names.
    #[default(Reaction::Ignore)]
    not_loaded: Reaction,
}

#[settings]
enum Reaction {
    /// Say so in the log.
    Warn,
    /// Fail the subjob.
    Error,
    /// Go on in silence.
    Ignore,
}

impl Component for ContextLoad {
    fn describe() -> Descriptor {
        Descriptor::transform()
            .reach(Reach::Nothing)
            .rejects()
            .sets_context()
            .sets(
                "KEY_NOT_INCONTEXT",
                Type::String,
                "The names that the job doesn't declare, joined by `, `.",
            )
            .sets("KEY_NOT_LOADED", Type::String, "The variables that no row named, joined by `, `.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        if plan.input().len() < 2 {
            return Err(error!("its input needs two columns, a name and a value").at(["input"]));
        }
        plan.effects(|effects| effects.writes.push("context.*".into()));
        Ok(Work::transform(move |run| {
            let declared = run.context()?.into_iter().map(|entry| (entry.name, entry.secret));
            let (name, confidential) = (run.component()?, declared.collect());
            Ok(Loader { settings: self, name, confidential, named: Ordered::default(), main })
        }))
    }
}

struct Loader {
    settings: ContextLoad,
    name: String,
    /// For each declared variable, whether its value must not be shown.
    confidential: HashMap<String, bool>,
    /// The names that rows have given so far.
    named: Ordered<IndexSet<String>>,
    main: Port,
}

impl Loader {
    fn load(&self, key: &str, value: Value, run: &Run) -> Result<()> {
        let loaded = run.load_context(key.into(), value.clone())?;
        if self.settings.print_operations {
            let name = &self.name;
            let shown =
                if self.confidential.get(key) == Some(&false) { value.to_string() } else { STARS.into() };
            match loaded {
                Loaded::Set => tracing::info!("{name} set key \"{key}\" with value \"{shown}\""),
                Loaded::Overridden => tracing::info!("{name} left key \"{key}\" as the caller set it"),
                Loaded::Unknown => tracing::info!("{name} passed over the unknown key \"{key}\""),
            }
        }
        Ok(())
    }

    fn react(&self, reaction: Reaction, problem: Error) -> Result<()> {
        match (reaction, &problem.help) {
            (Reaction::Error, _) => return Err(problem),
            (Reaction::Warn, Some(help)) => tracing::warn!("{}: {problem}; {help}", self.name),
            (Reaction::Warn, None) => tracing::warn!("{}: {problem}", self.name),
            (Reaction::Ignore, _) => {}
        }
        Ok(())
    }
}

impl Transform for Loader {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut bad = Vec::new();
        for (row, (key, value)) in rows.column(0).values().zip(rows.column(1).values()).enumerate() {
            let key = key.to_string();
            let key = key.trim();
            if key.is_empty() || key.starts_with(['#', '!']) {
                continue;
            }
            // A whole `name=value` line comes as the name if the reader expects another separator.
            let starred = key.split_once('=').map(|(name, _)| format!("{name}={STARS}"));
            let key = starred.as_deref().unwrap_or(key);
            self.named.lock()?.insert(key.into());
            if let Err(error) = self.load(key, value, out) {
                bad.push(BadRow::new(row, error));
                if out.stops_at_bad_row() {
                    break;
                }
            }
        }
        let good = out.reject(rows, bad)?;
        out.deliver(self.main, good)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let named = self.named.lock()?;
        let declared: Vec<String> = run.context()?.into_iter().map(|entry| entry.name).collect();
        let unknown: Vec<_> =
            named.iter().filter(|key| !self.confidential.contains_key(*key)).cloned().collect();
        let not_loaded: Vec<_> = declared.iter().filter(|name| !named.contains(*name)).cloned().collect();
        run.set_own("KEY_NOT_INCONTEXT", unknown.join(", "))?;
        run.set_own("KEY_NOT_LOADED", not_loaded.join(", "))?;
        if let Some(first) = unknown.first() {
            let problem = error!("the job's context has no `{}`", unknown.join("`, `"));
            self.react(self.settings.unknown, problem.suggest(first, &declared))?;
        }
        if !not_loaded.is_empty() {
            self.react(self.settings.not_loaded, error!("no row sets `{}`", not_loaded.join("`, `")))?;
        }
        Ok(None)
    }
}
