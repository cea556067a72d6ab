//! `rowmill spark`: runs a job as `rowmill run` does, with the rows of each subjob spread over a cluster.
//!
//! The [`driver`] cuts a subjob into [`stages`], and has Spark run each as a job of its own. Each of Spark's
//! tasks starts a [`task`] process, in which the job's own packs do the work. Spark sees only [`wire`] bytes.

mod driver;
mod options;
mod stages;
mod task;
mod wire;

use options::Options;
use rowmill_sdk::Result;
use rowmill_sdk_host::{workbench, workbench::DelegateRef};

rowmill_sdk::pack! {
    name: "spark",
    needs: ["instant", "delegate"],
    commands: { "spark": main => "Run a job on Apache Spark" },
}

fn main(words: Vec<String>) -> Result<i32> {
    let (options, of_run) = match Options::take_from(words) {
        Ok(parsed) => parsed,
        Err(usage) => return Ok(usage.print().map(|()| usage.exit_code())?),
    };
    if let Some(output) = &options.task {
        return task::main(output).map(|()| 0);
    }
    let (explains, connects, bench) = (options.explain, options.connect, workbench::open()?);
    let driver = std::sync::Arc::new(driver::Driver::new(options));
    let delegate = DelegateRef::sharing(driver.clone());
    let status =
        if explains { bench.preview(of_run, connects, delegate) } else { bench.run(of_run, delegate) };
    driver.stop();
    status
}
