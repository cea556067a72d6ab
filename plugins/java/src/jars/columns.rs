//! The JVM's objects that have been put in columns. A column holds only a key, so each object is kept here until its
//! rows have left the subjob. Where a step may keep the key for later, the object stays until the run ends.

use std::{
    collections::hash_map::Entry,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::HashMap;
use rowmill_sdk::{Handle, Lifetime, Result, Run};

use super::JvmObject;
use crate::{heap::share_all, run::Env, value::Val};

/// Each object by its key, with the number of claims on it.
type Objects = Mutex<HashMap<u128, (Val, usize)>>;

fn objects(env: &Env) -> Result<Arc<Objects>> {
    env.run()?.shared(Lifetime::RootJob, "java.jvm-objects")
}

/// The objects that the code has put in columns for one batch.
pub struct Claims {
    objects: Arc<Objects>,
    keys: Vec<u128>,
}

/// Gives up the claims that it has when it is dropped.
#[derive(Default)]
struct Release(Mutex<Option<Claims>>);

impl Claims {
    pub fn end_with_rows(self, run: &Run) -> Result<()> {
        let handle = Handle::new(Release::default());
        if run.hold_with_rows(handle.clone())?
            && let Some(release) = handle.open::<Release>()
        {
            *release.0.lock()? = Some(self);
        }
        Ok(())
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let Ok(Some(claims)) = self.0.get_mut() else { return };
        let mut objects = claims.objects.lock().unwrap_or_else(PoisonError::into_inner);
        for &key in &claims.keys {
            if let Entry::Occupied(mut entry) = objects.entry(key) {
                entry.get_mut().1 -= 1;
                if entry.get().1 == 0 {
                    entry.remove();
                }
            }
        }
    }
}

/// Keeps `value`, which is `object`, and gives its key.
pub fn put_in_column(object: &JvmObject, value: &Val) -> Result<u128> {
    let (env, key) = (Env::current(), object.key()?);
    let mut claims = env.in_columns.borrow_mut();
    let claims = match &mut *claims {
        Some(claims) => claims,
        none => none.insert(Claims { objects: objects(&env)?, keys: Vec::new() }),
    };
    share_all();
    claims.objects.lock()?.entry(key).or_insert_with(|| (value.clone(), 0)).1 += 1;
    claims.keys.push(key);
    Ok(key)
}

pub fn from_column(key: u128) -> Option<Val> {
    Some(objects(&Env::current()).ok()?.lock().ok()?.get(&key)?.0.clone())
}
