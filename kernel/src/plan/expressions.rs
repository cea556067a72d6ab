//! One job file's expressions: its compiler, the names in scope, and what has been compiled.

use std::{
    collections::HashMap,
    fs,
    hash::Hash,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use indexmap::IndexMap;
use rowmill_sdk::{
    Context, Error, Expression, Inputs, JobInfo, Result, Type, Variable, error,
    language::{
        Compiled, CompiledScalar, CompilerRef, Function, Named, Names, NamesRef, Owned, ProgramSource,
        Routine,
    },
};

use crate::{
    job::{JobFile, context::Flavour},
    threads::lock,
};

pub struct Expressions {
    pub file: Arc<JobFile>,
    routines: OnceLock<Result<Vec<Routine>>>,
    /// In a task, `file` has only some of the job's components. These are the names of the whole job.
    given_names: Option<IndexMap<String, Owned>>,
    compiler: OnceLock<Result<CompilerRef>>,
    /// The columns of each current row, such as a tFlowToIterate's, once its component is planned.
    rows: Mutex<HashMap<String, Vec<(String, Type)>>>,
    scalars: Mutex<HashMap<Expression, CompiledScalar>>,
    /// Compiled programs by component and source, so that a loop compiles nothing twice.
    programs: Mutex<HashMap<(usize, String), Compiled>>,
}

impl Expressions {
    pub fn new(file: JobFile) -> Arc<Self> {
        Self::with(file, OnceLock::new(), None)
    }

    pub fn resumed(file: JobFile, routines: Vec<Routine>, names: IndexMap<String, Owned>) -> Arc<Self> {
        Self::with(file, Ok(routines).into(), Some(names))
    }

    fn with(
        file: JobFile,
        routines: OnceLock<Result<Vec<Routine>>>,
        given_names: Option<IndexMap<String, Owned>>,
    ) -> Arc<Self> {
        let (compiler, rows, scalars, programs) = Default::default();
        Arc::new(Self { file: Arc::new(file), routines, given_names, compiler, rows, scalars, programs })
    }

    pub fn routines(&self) -> Result<Vec<Routine>> {
        let read_all = || {
            let all: Vec<_> = self.file.routines.iter().map(read_routine).collect();
            Error::all(all.iter().filter_map(|routine| routine.as_ref().err().cloned()))?;
            all.into_iter().collect()
        };
        self.routines.get_or_init(read_all).clone()
    }

    pub fn all_names(&self) -> Result<IndexMap<String, Owned>> {
        let of_owner = |owner: String| Ok((owner.clone(), self.variables(owner)?.unwrap_or_default()));
        self.owners()?.into_iter().map(of_owner).collect()
    }

    /// The language is loaded only when a job first needs it.
    pub fn compiler(&self, job: &JobInfo) -> Result<CompilerRef> {
        self.compiler
            .get_or_init(|| self.file.packs.language(job)?.open(job.clone(), self.routines()?))
            .clone()
    }

    pub fn names(self: &Arc<Self>) -> NamesRef {
        NamesRef::sharing(self.clone())
    }

    pub fn scalar(self: &Arc<Self>, expression: &Expression, job: &JobInfo) -> Result<CompiledScalar> {
        cached(&self.scalars, expression, || {
            self.compiler(job)?.compile_scalar(expression.clone(), self.names())
        })
    }

    pub fn program(
        self: &Arc<Self>,
        component: usize,
        source: ProgramSource,
        job: &JobInfo,
    ) -> Result<Compiled> {
        let mut formulas = source.sections.iter().flat_map(|section| &section.formulas);
        if let Some(formula) = formulas.find(|formula| formula.kind == Some(Type::Instant))
            && let language = &self.file.packs.language_pack()?.manifest
            && !language.knows_instants
        {
            let error = error!("the pack `{}` is too old to compute an `instant`", language.name);
            return Err(error.help("upgrade that pack").at(&formula.expression.setting));
        }
        let key = (component, serde_json::to_string(&source)?);
        cached(&self.programs, &key, || self.compiler(job)?.compile(source, self.names()))
    }

    /// Notes the columns of an iterator's current row. What was compiled against other columns is forgotten.
    pub fn declare_row(&self, component: &str, columns: &[(String, Type)]) {
        let earlier = lock(&self.rows).insert(component.into(), columns.to_vec());
        if earlier.is_some_and(|earlier| earlier != columns) {
            lock(&self.scalars).clear();
            lock(&self.programs).clear();
        }
    }
}

fn read_routine(path: &PathBuf) -> Result<Routine> {
    let bytes = fs::read(path).context(|| format!("can't read the routine {}", path.display()))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| error!("the routine {} is not UTF-8", path.display()).help("save it as UTF-8"))?;
    Ok(Routine { path: path.clone(), text })
}

fn cached<K: Clone + Eq + Hash, V: Clone>(
    cache: &Mutex<HashMap<K, V>>,
    key: &K,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    if let Some(known) = lock(cache).get(key) {
        return Ok(known.clone());
    }
    let made = make()?;
    lock(cache).insert(key.clone(), made.clone());
    Ok(made)
}

impl Names for Expressions {
    fn functions(&self) -> Result<Vec<String>> {
        Ok(self.file.packs.iter().flat_map(|pack| pack.manifest.functions.clone()).collect())
    }

    fn function(&self, name: String) -> Result<Option<Function>> {
        self.file.packs.function(&name)
    }

    fn owners(&self) -> Result<Vec<String>> {
        if let Some(names) = &self.given_names {
            return Ok(names.keys().cloned().collect());
        }
        Ok(["context".into()].into_iter().chain(self.file.components.keys().cloned()).collect())
    }

    fn variables(&self, owner: String) -> Result<Option<Owned>> {
        if let Some(names) = &self.given_names {
            return Ok(names.get(&owner).cloned());
        }
        let named = |name: &str, variable, kind| Named { name: name.into(), variable, kind };
        if owner == "context" {
            let declared = self.file.context.iter();
            let variables = declared.map(|(name, declared)| {
                let kind = (declared.flavour != Flavour::Object).then_some(declared.field.kind);
                named(name, Variable::Context(name.clone()), kind)
            });
            return Ok(Some(Owned { variables: variables.collect(), open: false }));
        }
        let Some(component) = self.file.components.get(&owner) else { return Ok(None) };
        let descriptor = component.descriptor();
        let declared = descriptor
            .iter()
            .flat_map(|descriptor| &descriptor.variables)
            .map(|variable| (variable.name.as_str(), variable.kind));
        let universal = [("NB_LINE", Some(Type::Int)), ("ERROR_MESSAGE", Some(Type::String))];
        let row = lock(&self.rows).get(&owner).cloned();
        let of_row =
            row.iter().flatten().map(|(name, kind)| named(name, Variable::of_row(&owner, name), Some(*kind)));
        let of_component =
            declared.chain(universal).map(|(name, kind)| named(name, Variable::of(&owner, name), kind));
        let awaits_row = descriptor
            .is_none_or(|descriptor| descriptor.iterates && descriptor.inputs != Inputs::None)
            && row.is_none();
        Ok(Some(Owned { variables: of_row.chain(of_component).collect(), open: awaits_row }))
    }
}
