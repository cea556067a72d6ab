-- Format 1. Each entity adds the tables that `shelf.rs` describes.

-- Another random number after every change.
CREATE TABLE hub (revision INTEGER NOT NULL);
INSERT INTO hub VALUES (0);

-- `stamp` starts the names of the container's tables, and changes with its model.
CREATE TABLE containers (name TEXT PRIMARY KEY, xsd TEXT, stamp TEXT);
CREATE TABLE views (name TEXT PRIMARY KEY, definition TEXT NOT NULL);
CREATE TABLE users (name TEXT PRIMARY KEY, profile TEXT NOT NULL, password_hash TEXT);
CREATE TABLE counters (container TEXT, field TEXT, last INTEGER NOT NULL, PRIMARY KEY (container, field));

-- Times are milliseconds since 1970.
CREATE TABLE journal (
    time INTEGER, user TEXT, source TEXT, action TEXT, container TEXT, entity TEXT, record TEXT
);
CREATE TABLE recycle_bin (time INTEGER, user TEXT, container TEXT, staging INTEGER, entity TEXT, record TEXT);
