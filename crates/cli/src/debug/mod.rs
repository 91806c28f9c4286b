//! The debugger's front ends. A session runs the program and speaks of the user's files; the
//! terminal and the debug adapter both sit on it, and share its commands.

mod breakpoints;
mod commands;
pub mod dap;
mod session;
pub mod terminal;

pub use session::Program;
