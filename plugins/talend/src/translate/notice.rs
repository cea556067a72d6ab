//! What a user should know of a job, though it runs.

use serde::Serialize;

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Notice {
    pub topic: Topic,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// A setting that is as lenient as Talend.
    Lossy,
    /// A `{{ raw(x) }}`.
    Raw,
    Differs,
    LeftOut,
    /// A joblet whose components stay in the job.
    Copied,
    /// One that was typed into Java, a command, SQL, a URL or a header.
    Password,
    Secret,
    /// A file that the job's `jars` name.
    Jar,
    /// One that the job loaded, and that its Java seems not to need.
    SpareJar,
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Lossy => "Settings that can lose data, as they did in Talend",
            Self::Raw => "Values that go in as code, with raw()",
            Self::Differs => "Not quite as in Talend",
            Self::LeftOut => "Left out, since Talend did not run them",
            Self::Copied => "Joblets that are copied into a job, and not shared",
            Self::Password => "Passwords that were typed into the jobs",
            Self::Secret => "Secrets to set in the environment",
            Self::Jar => "JARs to supply, under the output folder",
            Self::SpareJar => {
                "JARs that seem unneeded. If a class or a method is missing, supply them and import again"
            }
        }
    }
}
