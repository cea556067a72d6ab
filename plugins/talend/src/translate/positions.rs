//! Where the components stood on Talend's canvas, in the file that Rowmill Studio keeps beside a job.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::project::Job;

/// Studio's boxes are wider and higher than Talend's icons, so the gaps grow by these factors.
const STRETCH: (f64, f64) = (1.75, 1.25);

/// The name and the text of the file for the job in `job_file`, if any component has a position.
pub fn file(job_file: &Path, job: &Job) -> Option<(PathBuf, String)> {
    let lines = job.nodes.iter().filter_map(|node| {
        let (x, y) = node.position?;
        Some(format!(
            "  {}: [{:.0}, {:.0}]",
            json!(node.name),
            f64::from(x) * STRETCH.0,
            f64::from(y) * STRETCH.1
        ))
    });
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty())
        .then(|| (job_file.with_extension("layout.json"), format!("{{\n{}\n}}\n", lines.join(",\n"))))
}
