//! What the caller says about one launch of a kernel.

use std::sync::Arc;

use clscope_builtins::image::ImageLayout;
use clscope_report::Site;

use crate::allocation::Allocation;
use crate::range::NdRange;

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub range: NdRange,
    /// One for each parameter, of its kind and size.
    pub arguments: &'a [Argument],
    pub addresses: &'a dyn AddressSpace,
    /// Record which bytes it touches, which is slower.
    pub wants_footprints: bool,
}

#[derive(Clone)]
pub enum Argument {
    /// A by-value argument, or the four bytes of a sampler.
    Bytes(Vec<u8>),
    /// A pointer this many bytes into a region.
    Pointer(Region, u64),
    /// Null, or an address that is in no region.
    Stray(u64),
    /// This many bytes of local memory.
    Local(u64),
    Image(Region, ImageLayout),
}

/// The part of an allocation that a pointer may reach, and how.
#[derive(Clone)]
pub struct Region {
    pub allocation: Arc<Allocation>,
    pub offset: u64,
    pub bytes: u64,
    pub readable: bool,
    pub writable: bool,
    /// Any access is a use after free; the memory itself is not touched.
    pub freed: bool,
    /// What reports call it, such as "sub-buffer" or "device allocation".
    pub noun: &'static str,
    pub host_sites: Option<Arc<dyn HostSites>>,
}

/// Where the host made and freed a region. It is asked only for a report.
pub trait HostSites: Send + Sync {
    fn sites(&self) -> Vec<Site>;
}

/// Finds the memory behind a pointer that a kernel loads, or is given inside a struct.
pub trait AddressSpace: Sync {
    /// The shared allocation, live or freed, that holds this address or ends at it.
    fn find(&self, address: u64) -> Option<Region>;
}

impl Argument {
    /// A scalar among the bytes of a by-value argument.
    pub fn field(&self, offset: u32, bytes: u64) -> u64 {
        let Argument::Bytes(all) = self else { return 0 };
        let field = all.iter().skip(offset as usize).take(bytes as usize);
        field.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

impl Region {
    pub fn address(&self) -> u64 {
        self.allocation.address() + self.offset
    }
}
