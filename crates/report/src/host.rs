//! What `clscope host` and the library say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Process;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostSettings {
    /// Where shared objects are written.
    pub folder: PathBuf,
    /// A socket that answers one [`PlaceQuestion`] on each connection, with as many places.
    pub locator: PathBuf,
}

/// A line and a byte column, from 1, in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Where on disk are these places of a program?
#[derive(Serialize, Deserialize)]
pub struct PlaceQuestion {
    pub process: Process,
    /// The name and the text of each source that has no file of that name.
    pub sources: Vec<(String, String)>,
    pub places: Vec<Place>,
}
