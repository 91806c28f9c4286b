//! The exit statuses that are clscope's own.

/// An error was found.
pub const FOUND_ERROR: u8 = 1;
/// clscope could not do its job.
pub const FAILED: u8 = 2;
