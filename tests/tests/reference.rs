//! The pages under `docs/components` are what the components say of themselves, and each one's
//! example runs. `UPDATE_DOCS=1 cargo test --test reference` writes the pages anew.

use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use rowmill_sdk::testing::Example;
use rowmill_tests::{output, repository, rowmill, write_files};

fn main() {
    let components = |arguments: &[&str]| output(rowmill(&env::temp_dir()).arg("components").args(arguments));
    let index = components(&["--index"]);
    let names = index.lines().filter_map(|line| Some(line.strip_prefix("| [")?.split_once(']')?.0));
    let pages: Vec<_> = names.map(|name| (name.to_string(), components(&[name]))).collect();

    let mut trials = Vec::new();
    for (name, page) in pages.clone() {
        trials.push(Trial::ignorable_test(format!("the example of {name} runs"), move || run_example(&page)));
    }
    let pages =
        pages.into_iter().chain([("README".into(), index)]).map(|(name, page)| (format!("{name}.md"), page));
    let pages: Vec<_> = pages.collect();
    trials.push(Trial::test("the pages are current", move || compare(&pages)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn compare(pages: &[(String, String)]) -> Result<(), Failed> {
    let folder = repository().join("docs/components");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::create_dir_all(&folder).and_then(|()| fs::remove_dir_all(&folder))?;
        write_files(&folder, pages.iter().map(|(name, page)| (name.as_str(), page.as_str())))?;
    }
    let is_stale =
        |(name, page): &&(String, String)| fs::read_to_string(folder.join(name)).ok().as_ref() != Some(page);
    let stale: Vec<_> = pages.iter().filter(is_stale).map(|(name, _)| name).collect();
    if !stale.is_empty() || fs::read_dir(&folder)?.count() != pages.len() {
        return Err(
            format!("these pages are stale, or others are left over: {stale:?}; set UPDATE_DOCS=1").into()
        );
    }
    Ok(())
}

fn run_example(page: &str) -> Result<Completion, Failed> {
    // An example finds its server through the variables that `net-servers.sh` sets.
    if page.contains("env = \"EXAMPLE_") && env::var_os("ROWMILL_TEST_NET").is_none() {
        return Ok(Completion::ignored_with("it needs the servers of tests/net-servers.sh"));
    }
    Example::read(page).and_then(|example| example.compare(&example.run(&rowmill, &[])?))?;
    Ok(Completion::Completed)
}
