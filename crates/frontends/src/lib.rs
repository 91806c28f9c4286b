//! The debugger's front ends. A session runs the program and speaks of the user's files; the
//! terminal, the debug adapter and the page all sit on it.

mod breakpoints;
mod channel;
mod commands;
pub mod dap;
mod session;
mod streams;
pub mod terminal;
#[cfg(test)]
mod typescript;
pub mod web;

pub use session::Program;
