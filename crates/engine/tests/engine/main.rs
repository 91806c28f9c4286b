//! Tests of the engine alone, with no OpenCL API. `INSTA_UPDATE=always` rewrites the snapshots.

mod launches;
mod stages;
mod support;
