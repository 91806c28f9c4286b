//! Why a program could not be compiled.

use std::path::Path;

/// The most bytes that a source and its embedded headers may have together.
pub const SOURCE_LIMIT: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("invalid build options: {0}")]
    InvalidOptions(String),
    /// The source has an error. The text is the compiler's log.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    NoCompiler(String),
    #[error("the source has {0} bytes, and the limit is {SOURCE_LIMIT}")]
    TooLarge(usize),
    /// A tool failed on a source that may well be right.
    #[error("{tool} could not translate this program:\n{log}")]
    Tool { tool: String, log: String },
    #[error("could not run the compiler: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Keeps the lines of a failed tool's log that tell the cause, and drops its stack dump.
    pub(crate) fn of_tool(tool: &Path, log: &str) -> Error {
        let cause = log.lines().take_while(|line| !line.starts_with("PLEASE submit")).take(10);
        let mut log: String = cause.map(|line| format!("{line:.300}\n")).collect();
        if log.is_empty() {
            log = "it crashed, as it may when an expression is nested thousands deep".into();
        }
        Error::Tool { tool: tool.display().to_string(), log }
    }
}
