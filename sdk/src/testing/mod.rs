//! The test kit behind `rowmill pack test`: the examples in doc comments, and the trials that make up
//! the conformance check. Both go through the real kernel.

mod example;
mod feed;
mod trial;
mod validate;

pub use example::{Example, Ran, Rowmill, function_examples};
pub use trial::{Stress, Trial};
pub use validate::validate;
