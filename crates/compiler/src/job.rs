//! One compilation: what goes in and what comes out.

use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::cache_folder::{cache_folder, write_unless_held};
use crate::error::{Error, SOURCE_LIMIT};
use crate::options::BuildOptions;
use crate::toolchain::Toolchain;

/// The start of every [`source_name`].
pub const SOURCE_PREFIX: &str = "/clscope-source/";

/// A header that is given as text, as in `clCompileProgram`.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub spirv: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
}

/// The file name that a source has in logs and debug information. No such file exists.
pub fn source_name(source: &str) -> String {
    format!("{SOURCE_PREFIX}{}.cl", &blake3::hash(source.as_bytes()).to_hex()[..12])
}

/// Saves a source that is in no file, so that an editor can open it.
pub fn save_source(source: &str) -> std::io::Result<PathBuf> {
    let path = cache_folder().join("sources").join(&source_name(source)[SOURCE_PREFIX.len()..]);
    write_unless_held(&path, source.as_bytes()).map(|()| path)
}

pub struct Job<'a> {
    pub tools: &'static Toolchain,
    pub source: &'a str,
    pub options: &'a BuildOptions,
    /// The working folder when the build was asked for.
    pub folder: PathBuf,
    /// The folder of the embedded headers, if there are any, and then those of `-I`.
    pub include_folders: Vec<PathBuf>,
    /// Holds the embedded headers when the cache folder can't be written.
    _temporary: Option<TempDir>,
}

impl<'a> Job<'a> {
    pub fn new(
        source: &'a str,
        options: &'a BuildOptions,
        headers: &[Header],
    ) -> Result<Self, Error> {
        let bytes = source.len() + headers.iter().map(|header| header.text.len()).sum::<usize>();
        if bytes > SOURCE_LIMIT {
            return Err(Error::TooLarge(bytes));
        }
        let tools = Toolchain::find()?;
        let folder = std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let (embedded, _temporary) = save_headers(headers)?;
        let named = options.include_folders.iter().map(|name| folder.join(name));
        let include_folders = embedded.into_iter().chain(named).collect();
        Ok(Job { tools, source, options, folder, include_folders, _temporary })
    }
}

/// Writes embedded headers into the cache, where a report can quote them later.
fn save_headers(headers: &[Header]) -> Result<(Option<PathBuf>, Option<TempDir>), Error> {
    if headers.is_empty() {
        return Ok((None, None));
    }
    let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if let Some(Header { name, .. }) =
        headers.iter().find(|header| !Path::new(header.name).components().all(stays_inside))
    {
        return Err(Error::Rejected(format!("error: header name `{name}` leaves its folder")));
    }
    // Of two headers with one name the first counts. Writing the second even for a moment would
    // mislead another process that is compiling the same program.
    let write_into = |folder: &Path| {
        let mut written = std::collections::HashSet::new();
        let mut firsts = headers.iter().filter(|header| written.insert(folder.join(header.name)));
        firsts.try_for_each(|it| write_unless_held(&folder.join(it.name), it.text.as_bytes()))
    };
    let key = blake3::hash(format!("{headers:?}").as_bytes()).to_hex();
    let cached = cache_folder().join("headers").join(&key[..20]);
    if write_into(&cached).is_ok() {
        return Ok((Some(cached), None));
    }
    let temporary = tempfile::tempdir()?;
    write_into(temporary.path())?;
    Ok((Some(temporary.path().to_owned()), Some(temporary)))
}
