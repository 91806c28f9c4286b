//! Lists the files in which a program's text may be, the likeliest first.

pub mod binary;
mod data;
mod python;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clscope_report::Process;
use memchr::memchr2_iter;
use walkdir::{DirEntry, WalkDir};

use crate::file::Files;

/// The most files and bytes that one stage reads.
const MAX_FILES: usize = 2000;
const MAX_BYTES: usize = 64 << 20;
/// The bounds on the walk of one folder.
const MAX_DEPTH: usize = 6;
const MAX_ENTRIES: usize = 20_000;
const MAX_REPLACED: usize = 64;

const KERNEL_EXTENSIONS: &str = "cl clh clcpp ocl opencl inc inl in mako j2";
const LONGEST_EXTENSION: usize = 6;
const HOST_EXTENSIONS: &str = "py pyx c h cc cpp cxx hh hpp hxx rs java cs go jl js";
const SKIPPED_FOLDERS: [&str; 5] =
    ["node_modules", "target", "site-packages", "__pycache__", "CMakeFiles"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Evidence {
    /// The file is near the program, or in a package that the program imports.
    Nearby,
    /// The program contains the file's name, but not its folder.
    Mentioned,
    /// The program runs the file, imports it, contains its path or was compiled from it.
    Named,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Candidate {
    pub path: PathBuf,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Files on the command line, and what they import or name.
    Arguments,
    /// Files that the executable and its libraries name, debug information included.
    Binaries,
    Nearby,
    InstalledPackages,
    /// The folders that the program is installed with, or that the environment points it to.
    Data,
}

#[derive(Default)]
pub struct Search {
    /// Identifies this search among those of the run.
    pub number: usize,
    processes: Vec<Process>,
    known_files: Vec<PathBuf>,
    stages: HashMap<Stage, Rc<[Candidate]>>,
    /// File names that the earlier stages came across. This and the next two fields guide the later
    /// stages.
    mentioned: HashSet<OsString>,
    roots: Vec<PathBuf>,
    installed: Vec<PathBuf>,
    modules: python::Modules,
    /// The literals that the program's own files give to `replace`.
    pub replaced: Vec<String>,
}

impl Search {
    pub const STAGES: [Stage; 5] =
        [Stage::Arguments, Stage::Binaries, Stage::Nearby, Stage::InstalledPackages, Stage::Data];

    /// The last process is the one that built the program. If there are `known_files`, they are
    /// used in place of the command line.
    pub fn new(number: usize, processes: Vec<Process>, known_files: Vec<PathBuf>) -> Search {
        Search { number, processes, known_files, ..Search::default() }
    }

    /// The files to try in a stage. The stages must be asked for in order.
    pub fn candidates(&mut self, stage: Stage, files: &mut Files) -> Rc<[Candidate]> {
        if !self.stages.contains_key(&stage) {
            let candidates = match stage {
                Stage::Arguments => {
                    let paths = self.arguments();
                    self.follow(paths, false, files)
                }
                Stage::Binaries => {
                    let paths = self.named_by_binaries(files);
                    self.follow(paths, false, files)
                }
                Stage::Nearby => self.below(self.folders().into_iter().chain(self.roots.clone())),
                Stage::InstalledPackages => self.follow(self.installed.clone(), true, files),
                Stage::Data => {
                    let shared = self.processes.iter().flat_map(data::shared_folders);
                    let mut found = self.below(shared.chain(data::named_by_environment()));
                    found.retain(|it| has_extension(&it.path.to_string_lossy(), KERNEL_EXTENSIONS));
                    found
                }
            };
            self.stages.insert(stage, candidates.into());
        }
        self.stages[&stage].clone()
    }

    fn folders(&self) -> Vec<PathBuf> {
        distinct(self.processes.iter().rev().map(|process| process.folder.clone()))
    }

    /// The files that the command lines name. clscope's own folder is tried last, for a program
    /// that has changed its working folder.
    fn arguments(&mut self) -> Vec<PathBuf> {
        if !self.known_files.is_empty() {
            return self.known_files.clone();
        }
        let packages = python::package_folders(&self.processes);
        let mut paths = Vec::new();
        for Process { folder, arguments, .. } in self.processes.iter().rev() {
            for argument in arguments.iter().skip(1) {
                let value = argument.split_once('=').map_or(&**argument, |(_, value)| value);
                let value = value.split("::").next().unwrap_or(value);
                let places = [folder.join(value), PathBuf::from(value)];
                paths.extend(places.into_iter().find(|path| path.exists()));
            }
            for pair in arguments.windows(2).filter(|pair| pair[0] == "-m") {
                let main = format!("{}.__main__", pair[1]);
                let roots = [folder].into_iter().chain(&packages);
                paths.extend(roots.flat_map(|root| self.modules.files(root, &main)));
            }
        }
        paths
    }

    fn named_by_binaries(&mut self, files: &mut Files) -> Vec<PathBuf> {
        let working = self.folders();
        let mut paths = Vec::new();
        for binary in distinct(self.processes.iter().flat_map(|p| p.object_files.clone())) {
            let embedded_paths = files.embedded_paths(&binary);
            if embedded_paths.names.is_empty() {
                continue;
            }
            let beside = binary.parent().map(Path::to_owned);
            let folders: Vec<_> =
                working.iter().chain(&beside).chain(&embedded_paths.folders).collect();
            for name in &embedded_paths.names {
                self.mentioned.extend(name.file_name().map(OsString::from));
                paths
                    .extend(folders.iter().map(|folder| folder.join(name)).filter(|p| p.is_file()));
            }
            // Sources are often beside the build folder.
            self.roots.extend(binary.ancestors().skip(1).take(2).map(Path::to_owned));
            self.roots.extend(embedded_paths.folders.iter().cloned());
        }
        paths.retain(|path| !is_system(path));
        paths
    }

    /// The files in `start`, and those that they import or name, breadth first.
    fn follow(
        &mut self,
        start: Vec<PathBuf>,
        enters_packages: bool,
        files: &mut Files,
    ) -> Vec<Candidate> {
        let working = self.folders();
        let scripts = start.iter().filter_map(|path| Some(path.parent()?.to_owned()));
        let packages = python::package_folders(&self.processes);
        let import_roots = distinct(scripts.chain(working.clone()).chain(packages));
        let (mut queue, mut seen, mut read) =
            (VecDeque::from(start), HashSet::new(), HashSet::new());
        let (mut candidates, mut bytes) = (Vec::new(), 0);
        while candidates.len() < MAX_FILES && bytes < MAX_BYTES {
            let Some(path) = queue.pop_front() else { break };
            if !seen.insert(path.clone()) {
                continue;
            }
            if path.is_dir() {
                self.roots.push(path);
                continue;
            }
            if python::is_installed(&path) && !enters_packages {
                self.installed.push(path);
                continue;
            }
            let Some(file) = files.get(&path).filter(|file| read.insert(file.path.clone())) else {
                continue;
            };
            let (text, folder) = (&file.text.all, file.path.parent().unwrap_or(&file.path));
            bytes += text.len();
            let evidence = if enters_packages { Evidence::Nearby } else { Evidence::Named };
            candidates.push(Candidate { path: file.path.clone(), evidence });
            if !enters_packages {
                self.roots.push(folder.to_owned());
                self.replaced.extend(file.replaced().map(String::from));
                self.replaced.truncate(MAX_REPLACED);
            }
            // Most of a package's files name no kernel file, and finding their literals is slow.
            let literals =
                if enters_packages && !names_kernel_file(text) { &[] } else { file.literals() };
            let names = literals.iter().map(|piece| &text[piece.parts[0].range.clone()]);
            let is_folder =
                |name: &&str| name.len() > 1 && name.starts_with('/') && Path::new(name).is_dir();
            let folders = names.clone().filter(|_| !enters_packages).filter(is_folder);
            self.roots.extend(folders.map(PathBuf::from));
            for name in names.filter(|name| is_source_name(name)) {
                self.mentioned.extend(Path::new(name).file_name().map(OsString::from));
                let places =
                    working.iter().map(|folder| folder.join(name)).chain([folder.join(name)]);
                queue.extend(places.filter(|path| path.is_file()));
            }
            if file.is_python() {
                queue.extend(self.modules.imports(&file, &import_roots));
            }
        }
        candidates
    }

    /// The source files in some folders and their subfolders.
    fn below(&self, roots: impl Iterator<Item = PathBuf>) -> Vec<Candidate> {
        let roots = distinct(roots.filter_map(|root| root.canonicalize().ok()));
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&&*name)
        };
        let mut found = Vec::new();
        for root in roots.iter().filter(|root| !is_system(root)).take(16) {
            // A top-level folder such as `/tmp` holds unrelated files, so it is not walked deeply.
            let is_shared = root.parent().is_none_or(|parent| parent.parent().is_none());
            let walk = WalkDir::new(root).max_depth(if is_shared { 2 } else { MAX_DEPTH });
            let walk = walk.sort_by_key(|entry| entry.file_type().is_dir()).into_iter();
            found.extend(walk.filter_entry(is_wanted).take(MAX_ENTRIES).flatten().filter(
                |entry| {
                    !entry.file_type().is_dir()
                        && is_source_name(&entry.file_name().to_string_lossy())
                },
            ));
        }
        let is_mentioned = |entry: &DirEntry| self.mentioned.contains(entry.file_name());
        found.sort_by_cached_key(|entry| {
            let is_kernel = has_extension(&entry.file_name().to_string_lossy(), KERNEL_EXTENSIONS);
            (!is_mentioned(entry), !is_kernel, entry.depth())
        });
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        found.retain(|entry| seen.insert(entry.path().to_owned()));
        let within_bounds = found.iter().take(MAX_FILES).take_while(|entry| {
            bytes += entry.metadata().map_or(0, |data| data.len() as usize);
            bytes < MAX_BYTES
        });
        let candidate = |entry: &DirEntry| Candidate {
            path: entry.path().to_owned(),
            evidence: if is_mentioned(entry) { Evidence::Mentioned } else { Evidence::Nearby },
        };
        within_bounds.map(candidate).collect()
    }
}

fn has_extension(name: &str, extensions: &str) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return false };
    extensions.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

fn names_kernel_file(text: &str) -> bool {
    memchr2_iter(b'"', b'\'', text.as_bytes()).any(|quote| {
        let end = text.get(quote.saturating_sub(LONGEST_EXTENSION + 1)..quote);
        end.is_some_and(|end| has_extension(end, KERNEL_EXTENSIONS))
    })
}

fn is_source_name(name: &str) -> bool {
    name.len() < 1024
        && !name.contains('\n')
        && (has_extension(name, KERNEL_EXTENSIONS) || has_extension(name, HOST_EXTENSIONS))
}

/// Whether a path is among the system's own programs, libraries and headers.
pub fn is_system(path: &Path) -> bool {
    let folders = ["/usr/include", "/usr/lib", "/usr/bin", "/lib", "/bin", "/proc", "/sys", "/dev"];
    path == Path::new("/usr") || folders.iter().any(|folder| path.starts_with(folder))
}

fn distinct(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    paths.filter(|path| seen.insert(path.clone())).collect()
}
