//! Findings, the events that carry them out of a checked process, and the settings that go in.

pub mod client;
pub mod debug;
mod event;
mod finding;
mod host;
mod kind;
mod profile;
mod settings;
mod shape;

pub use event::{Event, Process, Snapshot};
pub use finding::{Finding, Frame, Identity, Severity, Site};
pub use host::{HostSettings, Place, PlaceQuestion};
pub use kind::Kind;
pub use profile::{Counts, Profile, SourceLine};
pub use settings::{Filter, Limits, Settings, wildcard_match};
pub use shape::{ArgumentShape, BufferShape, ImageFormat, LaunchShape, ProgramCode};
