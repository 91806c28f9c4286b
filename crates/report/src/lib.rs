//! Findings and the events that carry them out of a checked process.
