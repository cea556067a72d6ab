//! The time zone of a session whose driver is general, as with ODBC and JDBC, and sets none itself.

use jiff::tz::TimeZone;
use rowmill_sdk::Result;

use crate::{Product, SessionClock, spell_offset, zone_name, zone_rule};

/// A session that follows the job's zone.
pub struct SessionZone {
    /// Chooses the offset for each statement.
    pub clock: SessionClock,
    product: Product,
    /// What puts the session back after a statement at another offset.
    resting: String,
}

impl SessionZone {
    /// Puts the session in `zone`, or else at its present offset, if its product can. `run` runs a statement.
    pub fn set(product: &str, zone: TimeZone, run: impl Fn(&str) -> Result<()>) -> Option<Self> {
        let product = Product::of(product);
        if !matches!(product, Product::Postgres | Product::MySql | Product::Oracle | Product::Snowflake) {
            return None;
        }
        let name = zone_name(&zone).or_else(|| zone_rule(&zone).filter(|_| product == Product::Postgres));
        let mut clock = SessionClock { zone, server_knows_zone: true };
        if let Some(resting) = name.map(|name| product.naming(&name)).filter(|sql| run(sql).is_ok()) {
            return Some(Self { clock, product, resting });
        }
        clock.server_knows_zone = !clock.has_changes();
        let resting = product.fixing(clock.present_offset());
        run(&resting).is_ok().then_some(Self { clock, product, resting })
    }

    /// Does `work` with the session at `offset`, if there is one.
    pub fn at<T>(
        &self,
        offset: Option<i32>,
        run: impl Fn(&str) -> Result<()>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(fixing) =
            offset.map(|offset| self.product.fixing(offset)).filter(|sql| *sql != self.resting)
        else {
            return work();
        };
        run(&fixing)?;
        let outcome = work();
        // After a failure PostgreSQL refuses this too, but then the rollback restores the zone.
        let restored = run(&self.resting);
        outcome.and_then(|done| restored.map(|()| done))
    }
}

/// The SQL of the four products whose sessions have a zone that can be set.
impl Product {
    fn naming(self, zone: &str) -> String {
        let zone = zone.replace('\'', "''");
        match self {
            Self::Postgres => format!("SET TIME ZONE '{zone}'"),
            Self::MySql => format!("SET time_zone = '{zone}'"),
            Self::Oracle => format!("ALTER SESSION SET TIME_ZONE = '{zone}'"),
            _ => format!("ALTER SESSION SET TIMEZONE = '{zone}'"),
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
