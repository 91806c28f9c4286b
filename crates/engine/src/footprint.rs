//! The bytes that a launch touched, for finding races between commands.

use std::ops::Range;
use std::sync::Arc;

use clscope_report::Site;

use crate::Allocation;

pub struct Footprint {
    pub allocation: Arc<Allocation>,
    /// In order, and without overlap.
    pub touches: Vec<Touch>,
}

/// Neighbouring bytes of an allocation that one place in the source touched.
pub struct Touch {
    pub bytes: Range<u64>,
    pub writes: bool,
    pub atomic: bool,
}

impl Footprint {
    /// Who touched the byte at `offset`, and where.
    pub fn site(&self, _touch: &Touch, _offset: u64) -> Site {
        Site::default()
    }

    /// The kernel's name for the memory, such as `data`.
    pub fn name(&self) -> String {
        String::new()
    }

    /// The kernel's name for the byte at `offset`, such as `data[3]`.
    pub fn element(&self, _offset: u64) -> String {
        String::new()
    }
}
