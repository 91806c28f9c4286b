//! Findings, the events that carry them out of a checked process, and the settings that go in.

pub mod client;
mod event;
mod finding;
mod profile;
mod host;
mod settings;

pub use event::{Event, Process, Snapshot};
pub use finding::{Finding, Frame, Identity, Kind, Severity, Site};
pub use profile::{Counts, Profile, SourceLine};
pub use host::{HostSettings, Place, PlaceQuestion};
pub use settings::{Limits, Settings, wildcard_match};
