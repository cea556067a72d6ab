//! The results as JUnit XML, which CI servers show.

use super::{Ran, case::Verdict};
use crate::words::markup;

pub fn write(results: &[Ran]) -> String {
    let mut text = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", totals(results));
    for suite in results.chunk_by(|one, other| one.job == other.job) {
        let job = markup(&suite[0].job.to_string_lossy());
        text += &format!("  <testsuite name=\"{job}\" {}>\n", totals(suite));
        for Ran { name, verdict, seconds, .. } in suite {
            let element = |tag: &str, details: &str| {
                let first = markup(details.lines().next().unwrap_or_default());
                format!("<{tag} message=\"{first}\">{}</{tag}>", markup(details))
            };
            let inside = match verdict {
                Verdict::Passed | Verdict::Updated(_) => String::new(),
                Verdict::Failed(details) => element("failure", details),
                Verdict::Invalid(details) => element("error", details),
            };
            let name = markup(name);
            text += &format!(
                "    <testcase classname=\"{job}\" name=\"{name}\" time=\"{seconds:.3}\">{inside}</testcase>\n"
            );
        }
        text += "  </testsuite>\n";
    }
    text + "</testsuites>\n"
}

fn totals(results: &[Ran]) -> String {
    let failures = results.iter().filter(|ran| matches!(ran.verdict, Verdict::Failed(_))).count();
    let errors = results.iter().filter(|ran| matches!(ran.verdict, Verdict::Invalid(_))).count();
    let seconds: f64 = results.iter().map(|ran| ran.seconds).sum();
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{:.3}\"",
        results.len(),
        seconds.abs()
    )
}
