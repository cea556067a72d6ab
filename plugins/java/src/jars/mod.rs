//! Classes that this Java lacks, which another pack runs in a JVM. The JVM starts when code first names one.
//!
//! Such a class is a [`Ty::Own`], whose lineage has the full names of its ancestors and interfaces.

mod call;
mod columns;
mod object;
mod values;

use std::sync::{Arc, Mutex, OnceLock, RwLock};

pub use call::{Purity, Site, Step};
pub use columns::{Claims, from_column, put_in_column};
use foldhash::HashMap;
pub use object::{JvmObject, becomes, copied, last_thrown};
use rowmill_sdk::{JobInfo, Result, error, language::NamesRef, language::ServicesRef};
use rowmill_sdk_java::jvm::{ClassPathRef, JVM, JvmRef, Member};
pub use values::{can_pass, stands_for};

use crate::{exception, types::Ty};

/// One job's way to the JVM.
#[derive(Default)]
pub struct Jars {
    services: OnceLock<Result<ServicesRef>>,
    classes: OnceLock<Result<Arc<Classes>>>,
}

impl Jars {
    /// A routine is checked with no names at hand, so the first code that has some leaves the services here.
    pub fn connect(&self, names: &NamesRef) {
        self.services.get_or_init(|| names.services());
    }

    pub fn is_connected(&self) -> bool {
        self.services.get().is_some()
    }

    pub fn classes(&self, job: &JobInfo) -> Result<Arc<Classes>> {
        let services = self.services.get().ok_or_else(|| error!("no JVM can be used here"))?;
        let open = || {
            let service = services.clone()?.service(JVM.into())?;
            let jvm = service.ok_or_else(|| error!("this needs the `jvm` pack, which is not installed"))?;
            Ok(Arc::new(Classes {
                path: JvmRef(jvm).class_path(job.clone())?,
                numbers: Mutex::default(),
                types: RwLock::default(),
                members: Mutex::default(),
            }))
        };
        self.classes.get_or_init(open).clone()
    }
}

/// The classes of the JDK and of a job's `jars`, with what is known of them so far.
pub struct Classes {
    pub path: ClassPathRef,
    numbers: Mutex<HashMap<String, Option<i32>>>,
    types: RwLock<HashMap<i32, Ty>>,
    members: Mutex<HashMap<i32, Arc<[Member]>>>,
}

impl Classes {
    fn number(&self, name: &str) -> Result<Option<i32>> {
        let mut numbers = self.numbers.lock()?;
        if !numbers.contains_key(name) {
            numbers.insert(name.into(), self.path.class(name.into())?);
        }
        Ok(numbers[name])
    }

    /// The type of the class that has this full name. It is one of ours if its objects cross as copies.
    pub fn named(&self, name: &str) -> Result<Option<Ty>> {
        match values::own_type(name) {
            Some(ty) => Ok(Some(ty)),
            None => self.number(name)?.map(|number| self.numbered(number)).transpose(),
        }
    }

    fn numbered(&self, class: i32) -> Result<Ty> {
        if let Some(known) = self.types.read()?.get(&class) {
            return Ok(*known);
        }
        let (ours, mut lineage): (Vec<_>, Vec<_>) =
            self.path.lineage(class)?.into_iter().partition(|name| exception::with_full_name(name).is_some());
        let base = ours.first().and_then(|name| exception::with_full_name(name)).unwrap_or("Object");
        let is_ours = base != "Object" && lineage.first().is_none_or(|name| name == "java.io.Serializable");
        lineage.push(base.into());
        let ty = if is_ours { Ty::Class(base, &[]) } else { Ty::own(&lineage) };
        self.types.write()?.insert(class, ty);
        Ok(ty)
    }

    pub fn members(&self, class: Ty) -> Result<Arc<[Member]>> {
        let Some(number) = self.number(class.class())? else { return Ok(Arc::default()) };
        let mut members = self.members.lock()?;
        if let Some(known) = members.get(&number) {
            return Ok(known.clone());
        }
        Ok(members.entry(number).insert_entry(self.path.members(number)?.into()).get().clone())
    }
}

/// Whether this is the type of a class in the JVM.
pub fn is_jvm(ty: Ty) -> bool {
    matches!(ty, Ty::Own(..)) && !ty.class().starts_with("routines.")
}
