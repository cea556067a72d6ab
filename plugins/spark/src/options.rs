//! The command line.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{CommandFactory, Parser};

/// Run a job on Apache Spark
#[derive(Clone, Parser)]
#[command(
    no_binary_name = true,
    override_usage = "rowmill spark <JOB> --master <URL> [OPTIONS]",
    after_help = "It takes all the options of `rowmill run` too, which are for the driver."
)]
pub struct Options {
    /// The cluster, as in spark://host:7077 or local[4]
    #[arg(long, value_name = "URL", required_unless_present_any = ["explain", "task"])]
    pub master: Option<String>,
    /// A setting of Spark's. Its UI shows these, so give no secret here
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub conf: Vec<(String, String)>,
    /// Show each subjob's stages, and why a step is not spread out. Nothing runs
    #[arg(long)]
    pub explain: bool,
    /// With --explain, open files and connections to learn the columns of readers that have no schema
    #[arg(long, requires = "explain")]
    pub connect: bool,
    /// Write each file of lines as a folder of parts
    #[arg(long)]
    pub parts: bool,
    /// The most input for one task
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub split_size: u64,
    /// A lookup from more input than this is shuffled, and not sent whole to each task
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub broadcast: u64,
    /// How much memory each task uses before rows go to disk
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size)]
    pub task_memory: u64,
    /// Be one task, which writes to this file
    #[arg(long, hide = true)]
    pub task: Option<PathBuf>,
    /// Whether `rowmill run` is given `--verbose`.
    #[arg(skip)]
    pub verbose: bool,
}

impl Options {
    /// Its own options, and the words that are left for `rowmill run`.
    pub fn take_from(words: Vec<String>) -> Result<(Self, Vec<String>), clap::Error> {
        let (mut grammar, mut words) = (Self::command(), words.into_iter());
        let (mut own, mut others) = (Vec::new(), Vec::new());
        grammar.build();
        while let Some(word) = words.next() {
            let name = if word == "-h" { Some("help") } else { word.strip_prefix("--") };
            let name = name.and_then(|name| name.split('=').next());
            match grammar.get_arguments().find(|option| option.get_long() == name) {
                Some(option) => {
                    let has_value_next = option.get_action().takes_values() && !word.contains('=');
                    own.push(word);
                    own.extend(has_value_next.then(|| words.next()).flatten());
                }
                None => others.push(word),
            }
        }
        let verbose = others.iter().any(|word| word == "--verbose" || word == "-v");
        Ok((Self { verbose, ..Self::try_parse_from(own)? }, others))
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|size| size.0 > 0 && text.ends_with(char::is_alphabetic));
    size.map(|size| size.0).ok_or("write a size with its unit, as in 64MiB")
}
