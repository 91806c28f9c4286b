//! Findings and the events that carry them out of a checked process.

mod finding;

pub use finding::{Finding, Frame, Kind, Severity, Site};
