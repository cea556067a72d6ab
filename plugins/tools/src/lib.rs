//! The commands for seeing and trusting a job. They run jobs on the kernel's workbench, and read data
//! through the same components that a job would.

mod call;
mod command;
mod composites;
mod diff;
mod editor;
mod infer;
mod json;
mod parts;
mod picture;
mod preview;
mod reader;
mod reference;
mod runs;
mod stream;
mod table;
mod test;
mod verify;
mod words;

use rowmill_sdk::{Descriptor, Result, serde_json::Value as Json};
use rowmill_sdk_host::workbench::{Account, Offering, Outline, Presenter, PresenterRef};

rowmill_sdk::pack! {
    name: "tools",
    needs: ["instant", "workbench"],
    commands: {
        "test": |words| command::run(words, test::main) => "Run the tests in jobs",
        "preview": |words| command::run(words, preview::main) => "Show the first rows at a port, and write nothing",
        "infer": |words| command::run(words, infer::main) => "Print a reader and its schema for a file or a query",
        "diff": |words| command::run(words, diff::main) => "Compare the rows of two files, folders, tables or ports",
        "verify": |words| command::run(words, verify::main) => "Compare all that a job writes with what Talend's job writes",
        "runs": |words| command::run(words, runs::main) => "List earlier runs, or show one",
        "graph": |words| command::run(words, picture::main) => "Draw a job",
        "call": |words| command::run(words, call::main) => "Run a job for the Python package",
    },
    services: { "presenter": || PresenterRef::new(Tools).0 },
}

struct Tools;

impl Presenter for Tools {
    fn report(&self, run: Account) -> Result<String> {
        picture::report(&run)
    }

    fn reference_page(&self, offering: Offering, common: Json) -> Result<String> {
        Ok(reference::pages(&offering, &common))
    }

    fn reference_list(&self, offerings: Vec<Offering>, as_index: bool) -> Result<String> {
        Ok(if as_index { reference::index(&offerings) } else { reference::list(&offerings) })
    }

    fn job_schema(
        &self,
        components: Vec<(String, Descriptor)>,
        common: Json,
        column: Json,
    ) -> Result<String> {
        editor::job_schema(&components, &common, &column)
    }

    fn arrange(&self, job: Outline, sizes: Vec<(f64, f64)>) -> Result<Vec<(f64, f64)>> {
        picture::canvas::arrange(job, &sizes)
    }
}
