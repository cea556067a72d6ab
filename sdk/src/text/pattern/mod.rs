//! Date patterns, in the letters of Java's `SimpleDateFormat`.
