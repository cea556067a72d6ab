//! The session's time zone. ODBC's timestamps have no offset, so a moment crosses on the session's clocks.

use rowmill_sdk::{jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::{SessionClock, spell_offset, zone_name, zone_rule};

use crate::manager::Source;

/// The products whose sessions have a zone that can be set.
#[derive(Clone, Copy, PartialEq)]
enum Product {
    Postgres,
    MySql,
    Oracle,
    Snowflake,
}

/// A session that follows the job's zone.
pub struct SessionZone {
    pub clock: SessionClock,
    product: Product,
    /// What puts the session back after a statement at another offset.
    resting: String,
}

impl SessionZone {
    /// Puts the session in `zone`, or else at its present offset, if its product can. `product` is in lower case.
    pub fn set(source: &Source, product: &str, zone: TimeZone) -> Option<Self> {
        let known = [
            ("postgres", Product::Postgres),
            ("mysql", Product::MySql),
            ("mariadb", Product::MySql),
            ("oracle", Product::Oracle),
            ("snowflake", Product::Snowflake),
        ];
        let (_, product) = known.into_iter().find(|(name, _)| product.contains(name))?;
        let name = zone_name(&zone).or_else(|| zone_rule(&zone).filter(|_| product == Product::Postgres));
        let mut clock = SessionClock { zone, server_knows_zone: true };
        if let Some(resting) = name.map(|name| product.naming(&name)).filter(|sql| run(source, sql).is_ok()) {
            return Some(Self { clock, product, resting });
        }
        clock.server_knows_zone = !clock.has_changes();
        let resting = product.fixing(clock.present_offset());
        run(source, &resting).is_ok().then_some(Self { clock, product, resting })
    }

    /// Does `work` with the session at `offset`, if there is one.
    pub fn at<T>(&self, source: &Source, offset: Option<i32>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(fixing) =
            offset.map(|offset| self.product.fixing(offset)).filter(|sql| *sql != self.resting)
        else {
            return work();
        };
        run(source, &fixing)?;
        let outcome = work();
        // After a failure PostgreSQL refuses this too, but then the rollback restores the zone.
        let restored = run(source, &self.resting);
        outcome.and_then(|done| restored.map(|()| done))
    }
}

impl Product {
    fn naming(self, zone: &str) -> String {
        let zone = zone.replace('\'', "''");
        match self {
            Self::Postgres => format!("SET TIME ZONE '{zone}'"),
            Self::MySql => format!("SET time_zone = '{zone}'"),
            Self::Oracle => format!("ALTER SESSION SET TIME_ZONE = '{zone}'"),
            Self::Snowflake => format!("ALTER SESSION SET TIMEZONE = '{zone}'"),
        }
    }

    fn fixing(self, offset: i32) -> String {
        match self {
            Self::Postgres => format!("SET TIME ZONE INTERVAL '{}' HOUR TO MINUTE", spell_offset(offset)),
            // It takes only names. These count their hours westwards.
            Self::Snowflake if offset % 3600 == 0 => self.naming(&format!("Etc/GMT{:+}", -offset / 3600)),
            _ => self.naming(&spell_offset(offset)),
        }
    }
}

fn run(source: &Source, sql: &str) -> Result<()> {
    source.statement(Vec::new(), 1)?.run(sql)
}
