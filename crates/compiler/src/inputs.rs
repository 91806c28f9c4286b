//! Finds what a compilation depends on besides its source and options.
//!
//! The search is made afresh for every build, so a header that is new, moved or changed is always
//! seen. clang's preprocessor gives the exact answer, but takes tens of milliseconds to start.
//! So plain `#include` lines are followed here, and the preprocessor runs only in any doubt.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::clang;
use crate::error::Error;
use crate::job::Job;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inputs {
    SourceOnly,
    /// A hash of the headers' paths and contents.
    Files(blake3::Hash),
    /// The result depends on something that no hash here covers, such as the time.
    Volatile,
}

/// A backslash at the end of a line, which joins the next line to it even inside a word.
static LINE_SPLICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\\|\?\?/)[ \t]*(\r\n?|\n)"));

/// Anything that may make clang look for a file. Only a plain `#include` captures a name.
static FILE_LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:#|%:|\?\?=|\*/)\s*(?:include|import)(?:[ \t]*("[^"\n]+"|<[^>\n]+>))?|__has_inc"#)
});

static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"__(DATE|TIME|TIMESTAMP)__|__has_embed|(#|%:|\?\?=)\s*embed\b|GCC\s+dependency")
});

fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("the pattern is valid")
}

impl Inputs {
    pub fn of(job: &Job) -> Result<Inputs, Error> {
        let forced = job.options.forced_includes.iter().map(|name| format!("#include \"{name}\""));
        let options: Vec<String> = job.options.passed_on.iter().cloned().chain(forced).collect();
        let options = options.join("\n");
        let mut scan =
            Scan { job, hasher: Default::default(), seen: HashSet::new(), found: vec![] };
        if scan.run(&[options.as_bytes(), job.source.as_bytes()]).is_some() {
            let hash = scan.hasher.finalize();
            return Ok(if scan.seen.is_empty() { Inputs::SourceOnly } else { Inputs::Files(hash) });
        }
        let text = clang::inline_headers(job)?;
        let is_volatile = |text| VOLATILE.is_match(&spliced(text));
        Ok(match text.is_empty() || is_volatile(&text) || is_volatile(options.as_bytes()) {
            true => Inputs::Volatile,
            false => Inputs::Files(blake3::hash(&text)),
        })
    }
}

fn spliced(text: &[u8]) -> Cow<'_, [u8]> {
    LINE_SPLICE.replace_all(text, b"")
}

/// Hashes every file that an `#include` may mean. Conditions and comments are ignored, so these
/// are all the files that clang reads and maybe more. Each method returns `None` in any doubt.
struct Scan<'a> {
    job: &'a Job<'a>,
    hasher: blake3::Hasher,
    /// Each header's real path, and the real folder in which its own includes are looked for.
    seen: HashSet<[PathBuf; 2]>,
    /// The headers that are yet to be read.
    found: Vec<PathBuf>,
}

impl Scan<'_> {
    fn run(&mut self, texts: &[&[u8]]) -> Option<()> {
        texts.iter().try_for_each(|text| self.find_includes(text, &self.job.folder))?;
        while let Some(path) = self.found.pop() {
            let folder = path.parent()?;
            // Whether two names mean one file matters to `#pragma once`.
            let identity = [path.canonicalize().ok()?, folder.canonicalize().ok()?];
            self.hasher.update(format!("{path:?} {identity:?}").as_bytes());
            if self.seen.insert(identity) {
                let text = std::fs::read(&path).ok()?;
                self.hasher.update(blake3::hash(&text).as_bytes());
                self.find_includes(&text, folder)?;
            }
        }
        Some(())
    }

    fn find_includes(&mut self, text: &[u8], own_folder: &Path) -> Option<()> {
        let text = spliced(text);
        if VOLATILE.is_match(&text) {
            return None;
        }
        for lookup in FILE_LOOKUP.captures_iter(&text) {
            let [opening, name @ .., _] = lookup.get(1)?.as_bytes() else { return None };
            let first = (*opening == b'"').then_some(own_folder);
            let folders = first.into_iter().chain(self.job.include_folders.iter().map(|it| &**it));
            let places = folders.map(|folder| folder.join(OsStr::from_bytes(name)));
            let existing: Vec<PathBuf> = places.filter(|path| path.exists()).collect();
            // A header that is in none of these folders may be in the system's.
            if existing.is_empty() || !existing.iter().all(|path| path.is_file()) {
                return None;
            }
            self.found.extend(existing);
        }
        Some(())
    }
}
