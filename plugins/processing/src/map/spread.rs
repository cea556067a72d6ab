//! Which lookups of a tMap can be divided by key, together with the main rows.

use std::sync::Arc;

use rowmill_sdk::{
    arrow_array::Int64Array,
    prelude::*,
    spread::{JoinKeys, Keyed, KeyerRef, Spread},
};

use super::{Mapping, join::Join, outputs::Source, run::Mapper, scope::Origin};
use crate::{keys::KeyColumns, lookup::Joiner, store::cells};

/// Those whose keys can be told from a main row alone: the first, and any that is joined by bare columns.
pub fn of(mapping: &Arc<Mapping>) -> Spread {
    if mapping.joins.iter().any(|join| join.reload.is_some()) {
        return Spread::Not("it reloads a lookup".into());
    }
    let keys = mapping.joins.iter().enumerate().filter_map(|(position, join)| {
        let of_main = match bare_key(join) {
            Some(key) => key.keyer(),
            None => {
                let mapper =
                    Some(Mapper::new(mapping)).filter(|mapper| position == 0 && mapper.can_foresee())?;
                KeyerRef::new(move |rows: Batch, run: Run| foreseen(&mapper, &rows, &run))
            }
        };
        Some(JoinKeys::new(join.input?, join.shape.keyer()?, of_main))
    });
    Spread::Joined(keys.collect())
}

fn bare_key(join: &Join) -> Option<KeyColumns> {
    let columns = join.keys.iter().map(|(source, form)| match source {
        Source::Column(Origin { table: 0, column }) => Some((*column, form.clone())),
        _ => None,
    });
    columns.collect::<Option<_>>().map(|(positions, forms)| KeyColumns { positions, forms })
}

fn foreseen(mapper: &Mapper, rows: &Batch, run: &Run) -> Result<Keyed> {
    let mut hashes = vec![None; rows.len()];
    mapper.foresee(rows, &[], run, &mut |seekers, keys| {
        for (row, &hash) in seekers.into_iter().zip(&cells::longs(&keys.shared_hashes()?)) {
            hashes[row as usize] = Some(hash);
        }
        Ok(())
    })?;
    Ok(Column::new(Type::Long, Int64Array::from(hashes))?.into())
}
