//! Rowmill's expression language: Java, with Talend's routines.
//!
//! Text goes through [`syntax`] and [`check`] to a typed [`tree`], which [`run`] evaluates and
//! [`native`] compiles once it is hot. All that code can call is in one [`table`], filled by [`operators`],
//! [`functions`], [`objects`] and [`files`].

mod check;
mod compiler;
mod components;
mod exception;
mod files;
mod functions;
mod heap;
mod jars;
mod landmarks;
mod limits;
mod native;
mod objects;
mod operators;
mod run;
mod spell;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod value;

rowmill_sdk::pack! {
    name: "java",
    needs: ["instant"],
    components: { tJava: components::Java, tJavaFlex: components::JavaFlex, tJavaRow: components::JavaRow },
    services: { "language/linker": run::linker },
    language: compiler::Java,
}
