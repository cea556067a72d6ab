//! The JARs that a job needs, and the imports that its Java relies on.

use std::path::PathBuf;

use indexmap::IndexSet;

use super::{Scope, Topic};
use crate::{components::database::vendor, java, project::Node};

/// The group under which Studio files a JAR that came from no repository. Its version is made up.
const LOCAL_GROUP: &str = "org.talend.libraries";

/// The file that Studio means by a name, a path or a Maven address, in quotes or not.
fn file_name(library: &str) -> Option<String> {
    let library = library.trim().trim_matches('"');
    let address = library.strip_prefix("mvn:").map(|address| address.rsplit('!').next().unwrap_or(address));
    let name = match address.map(|address| address.split('/').collect::<Vec<_>>()).as_deref() {
        Some([LOCAL_GROUP, artifact, version, ..]) if version.starts_with("6.") => format!("{artifact}.jar"),
        Some([_, artifact, version, _, classifier]) => format!("{artifact}-{version}-{classifier}.jar"),
        Some([_, artifact, version, ..]) => format!("{artifact}-{version}.jar"),
        _ => library.rsplit(['/', '\\', '"']).next()?.into(),
    };
    (name.ends_with(".jar") || name.ends_with(".zip")).then_some(name)
}

/// The packages whose classes come with the JDK, or whose most used parts Rowmill's Java has.
const AT_HAND: &str = "java. routines. javax.crypto. javax.net. javax.swing. javax.xml. org.w3c. org.xml. sun.misc. \
    org.apache.commons.lang org.apache.commons.io. org.apache.commons.codec. org.apache.log org.slf4j.";

/// Whether Java names a package that only a JAR can have, or loads a class by its name.
pub(super) fn names_library(java: &str) -> bool {
    let code = java::Code::new(java);
    (0..code.len()).filter(|&at| code.starts_name(at)).any(|start| {
        let is_package =
            |at: &usize| code.text(*at).starts_with(char::is_lowercase) && code.text(at + 1) == ".";
        let package: Vec<_> = (start..).step_by(2).take_while(is_package).map(|at| code.text(at)).collect();
        let is_imported =
            matches!(code.text(start.wrapping_sub(1)), "import" | "static") && !package.is_empty();
        // `row1.Name` is a column, and no package of one name is used without an import.
        let is_qualified =
            package.len() > 1 && code.text(start + 2 * package.len()).starts_with(char::is_uppercase);
        let path = package.join(".") + ".";
        (is_imported || is_qualified) && !AT_HAND.split(' ').any(|known| path.starts_with(known))
            || code.text(start) == "DriverManager"
            || code.reads(start, &["Class", ".", "forName"])
    })
}

impl Scope<'_> {
    /// Adds a library to the job's `jars`. The user must supply its file.
    pub fn need_jar(&self, library: &str) {
        if let Some(file) = self.jar_file(library) {
            self.notice(Topic::Jar, file.to_string_lossy().replace('\\', "/"));
            self.draft.borrow_mut().jars.insert(self.import.layout.relative(self.item, &file));
        }
    }

    /// Where a library's file belongs, if the user has not put it there.
    pub fn missing_jar(&self, library: &str) -> Option<String> {
        let file = self.jar_file(library).filter(|file| !(self.import.is_supplied)(file))?;
        Some(file.to_string_lossy().replace('\\', "/"))
    }

    /// Notes a library that the job's Java could use in Talend.
    pub fn offer_jar(&self, library: &str) {
        self.draft.borrow_mut().offered_jars.insert(library.into());
    }

    /// Adds the libraries that were offered, unless nothing can need them: people load many that they never use.
    pub(super) fn choose_jars(&self) {
        let offered = std::mem::take(&mut self.draft.borrow_mut().offered_jars);
        // A child job or a database component may use what the job has loaded.
        let may_use = |node: &Node| {
            node.kind == "tRunJob"
                || vendor::split(&node.kind).is_some_and(|(vendor, _)| !vendor.has_native_driver())
                || names_library(node.value("IMPORT"))
        };
        let is_needed = self.draft.borrow().names_library || self.job.nodes.iter().any(may_use);
        for library in offered {
            match self.jar_file(&library) {
                Some(file) if !is_needed && !(self.import.is_supplied)(&file) => {
                    self.notice(Topic::SpareJar, file.to_string_lossy().replace('\\', "/"));
                }
                _ => self.need_jar(&library),
            }
        }
    }

    fn jar_file(&self, library: &str) -> Option<PathBuf> {
        let name = file_name(library);
        if name.is_none() && !java::is_blank(library) {
            self.notice(Topic::Differs, format!("add the JAR that {library} names to `jars`"));
        }
        Some(self.import.layout.shared(self.item, "jars").join(name?))
    }

    /// Talend puts the imports of all components at the top of the job's one class.
    pub(super) fn imports(&self, names: &IndexSet<String>) -> IndexSet<String> {
        let mut imports = IndexSet::new();
        for node in &self.job.nodes {
            let code = java::without_comments(node.value("IMPORT"));
            let statements =
                code.split(';').map(|statement| statement.split_whitespace().collect::<Vec<_>>());
            imports.extend(statements.filter_map(|words| match words[..] {
                ["import", path] => Some(path.to_owned()),
                _ => None,
            }));
        }
        imports
            .retain(|path| path.rsplit('.').next().is_some_and(|last| last == "*" || names.contains(last)));
        imports
    }
}
