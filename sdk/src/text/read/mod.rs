//! Text as values.
