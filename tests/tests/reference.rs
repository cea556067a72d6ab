//! The pages under `docs/components` are what the components say of themselves, and each one's
//! example runs. `UPDATE_DOCS=1 cargo test --test reference` writes the pages anew.

use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use rowmill_tests::{output, repository, rowmill, write_files};

fn main() {
    let components = |arguments: &[&str]| output(rowmill(&env::temp_dir()).arg("components").args(arguments));
    let index = components(&["--index"]);
    let names = index.lines().filter_map(|line| Some(line.strip_prefix("| [")?.split_once(']')?.0));
    let pages: Vec<_> = names.map(|name| (name.to_string(), components(&[name]))).collect();

    let mut trials = Vec::new();
    for (name, page) in pages.clone() {
        trials.push(Trial::test(format!("the example of {name} runs"), move || run_example(&page)));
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

/// A fenced block, with the file name that the line before it gives.
struct Block<'a> {
    file: Option<&'a str>,
    language: &'a str,
    text: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let pieces: Vec<_> = page.split("```").collect();
    let blocks = pieces.chunks_exact(2).filter_map(|pair| {
        let before = pair[0].trim_end().lines().last().unwrap_or_default();
        let (language, text) = pair[1].split_once('\n')?;
        let file = before
            .strip_prefix('`')
            .and_then(|line| line.strip_suffix("`:"))
            .filter(|name| !name.contains('`'));
        Some(Block { file, language, text })
    });
    blocks.collect()
}

fn run_example(page: &str) -> Result<(), Failed> {
    let (blocks, folder) = (blocks(page), tempfile::tempdir()?);
    let job = blocks
        .iter()
        .rposition(|block| block.file.is_none() && block.language == "toml")
        .ok_or("it has no example")?;
    let (given, expected) = blocks.split_at(job + 1);
    let files = given.iter().filter_map(|block| Some((block.file?, block.text)));
    write_files(folder.path(), files.chain([("job.toml", blocks[job].text)]))?;
    for command in given.iter().filter(|block| block.language == "sh").flat_map(|block| block.text.lines()) {
        output(rowmill(folder.path()).args(command.split_whitespace().skip(1)));
    }

    let run = rowmill(folder.path()).args(["run", "job.toml"]).output()?;
    let (printed, log) = (String::from_utf8(run.stdout)?, String::from_utf8(run.stderr)?);
    let status = page
        .split_once("exits with ")
        .and_then(|(_, rest)| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok());
    if run.status.code() != Some(status.unwrap_or(0)) {
        return Err(format!("it ended with {}:\n{log}", run.status).into());
    }
    if expected.is_empty() {
        return Err("its example shows no result".into());
    }
    for block in expected {
        let found =
            block.file.map_or(Ok(printed.clone()), |name| fs::read_to_string(folder.path().join(name)))?;
        if found.trim_end() != block.text.trim_end() {
            return Err(format!("expected:\n{}\nfound:\n{found}\n{log}", block.text).into());
        }
    }
    Ok(())
}
