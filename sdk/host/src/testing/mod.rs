//! Running the examples in doc comments through the real kernel, as `rowmill pack test` does.

mod example;

pub use example::{Example, Ran, Rowmill, function_examples};
