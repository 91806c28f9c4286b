//! Reads SPIR-V and its debug information into the IR.

use clscope_ir::Module;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The id and the bytes of each specialization constant that the host has set.
    pub specializations: Vec<(u32, Vec<u8>)>,
    /// An optimiser may have been over the code.
    pub optimised: bool,
    /// Also check for overflow, new NaNs and new infinities.
    pub numeric: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("malformed SPIR-V: {0}")]
    Malformed(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A symbol that is missing or defined twice.
    #[error("{0}")]
    Link(String),
    #[error("`{0}` calls itself, and a kernel may not recurse")]
    Recursion(String),
}

/// A specialization constant that the host may set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Specialization {
    pub id: u32,
    pub bytes: usize,
}

/// Links objects into one module, which holds only what its kernels can reach.
pub fn read(_objects: &[&[u8]], _options: &Options) -> Result<Module, Error> {
    Err(Error::Unsupported("SPIR-V".into()))
}

/// Lists an object's specialization constants. It fails on bytes that aren't SPIR-V.
pub fn specializations(_object: &[u8]) -> Result<Vec<Specialization>, Error> {
    Err(Error::Unsupported("SPIR-V".into()))
}
