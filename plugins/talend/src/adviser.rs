//! What to write for one of Talend's names that Rowmill doesn't have.

use rowmill_sdk::{Handle, Result};
use rowmill_sdk_host::manage::{Adviser, AdviserRef};

use crate::components::database::vendor::{self, Vendor};

pub fn offer() -> Handle {
    AdviserRef::new(VendorNames).0
}

struct VendorNames;

impl Adviser for VendorNames {
    fn instead_of(&self, component: String) -> Result<Option<String>> {
        let Some((vendor, role)) = vendor::split(&component) else { return Ok(None) };
        let url = match vendor {
            Vendor::Postgres => "postgres://HOST/DATABASE",
            Vendor::MySql => "mysql://HOST/DATABASE",
            Vendor::SqlServer => "mssql://HOST/DATABASE",
            Vendor::Oracle => "oracle://HOST/SERVICE",
            Vendor::Db2 => "db2://HOST/DATABASE",
            Vendor::Snowflake => "snowflake://HOST/DATABASE",
            Vendor::Sqlite => "sqlite:FILE",
            _ => "odbc:DSN=NAME",
        };
        let with_url = |role| format!("`type = \"tDB{role}\"`, with `url = \"{url}\"`");
        let settings = match role {
            "Input" | "Output" | "Row" | "SP" | "SCD" | "Connection" => with_url(role),
            "OutputBulkExec" | "BulkExec" | "OutputBulk" => with_url("Output"),
            "Commit" | "Rollback" | "Close" => format!("`type = \"tDB{role}\"`"),
            _ => return Ok(None),
        };
        Ok(Some(format!("one component serves all databases: write {settings}")))
    }
}
