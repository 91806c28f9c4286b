//! Follows Python's imports, without running any Python.

use std::collections::{HashMap, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clscope_report::Process;

use super::distinct;
use crate::file::File;

fn is_package_folder(path: &Path) -> bool {
    path.ends_with("site-packages") || path.ends_with("dist-packages")
}

pub fn is_installed(path: &Path) -> bool {
    path.ancestors().any(is_package_folder)
}

/// Where imports come from: `PYTHONPATH`, the folders of the extension modules that are loaded,
/// and those that their `.pth` files add, as an editable install does.
pub fn package_folders(processes: &[Process]) -> Vec<PathBuf> {
    let objects = processes.iter().flat_map(|process| &process.object_files);
    let installed = objects.filter_map(|object| object.ancestors().find(|p| is_package_folder(p)));
    let installed = distinct(installed.map(Path::to_owned));
    let mut folders: Vec<_> =
        env::split_paths(&env::var_os("PYTHONPATH").unwrap_or_default()).collect();
    for entry in installed.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "pth") {
            let lines = std::fs::read_to_string(entry.path()).unwrap_or_default();
            folders.extend(lines.lines().filter(|line| line.starts_with('/')).map(PathBuf::from));
        }
    }
    folders.extend(installed);
    folders
}

/// Finds modules. It lists each folder once, since a large package has many thousands of imports.
#[derive(Default)]
pub struct Modules {
    listings: HashMap<OsString, HashSet<OsString>>,
}

impl Modules {
    fn holds(&mut self, folder: &Path, name: &str) -> bool {
        let list =
            || folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect();
        self.listings.entry(folder.into()).or_insert_with(list).contains(OsStr::new(name))
    }

    /// The files that importing `a.b.c` from this folder would run.
    pub fn files(&mut self, root: &Path, module: &str) -> Vec<PathBuf> {
        let (mut folder, mut files) = (root.to_owned(), Vec::new());
        for name in module.split('.').filter(|name| !name.is_empty()) {
            let script = format!("{name}.py");
            let script = self.holds(&folder, &script).then(|| folder.join(script));
            let is_package = self.holds(&folder, name);
            folder.push(name);
            let has_start = is_package && self.holds(&folder, "__init__.py");
            files.extend(script.or_else(|| has_start.then(|| folder.join("__init__.py"))));
            if !is_package {
                break;
            }
        }
        files
    }

    pub fn imports(&mut self, file: &File, roots: &[PathBuf]) -> Vec<PathBuf> {
        let folder = file.path.parent().unwrap_or(&file.path);
        let mut files = Vec::new();
        let mut lines = file.text.all.lines().map(str::trim_start);
        let without_comment = |line: &str| line.split('#').next().unwrap_or(line).to_owned();
        while let Some(line) = lines.next() {
            let from = line.strip_prefix("from ").and_then(|rest| rest.split_once(" import"));
            let Some((package, names)) = from.or_else(|| Some(("", line.strip_prefix("import ")?)))
            else {
                continue;
            };
            let mut names = without_comment(names);
            if names.contains('(') && !names.contains(')') {
                names.extend(
                    lines.by_ref().map(without_comment).take_while(|line| !line.contains(')')),
                );
            }
            let levels = package.len() - package.trim_start_matches('.').len();
            let roots: Vec<&Path> = match levels {
                0 => roots.iter().map(PathBuf::as_path).chain([folder]).collect(),
                _ => Vec::from_iter(file.path.ancestors().nth(levels)),
            };
            for name in
                names.split([',', '(', ')', ';']).filter_map(|name| name.split_whitespace().next())
            {
                let found = roots.iter().map(|root| self.files(root, &format!("{package}.{name}")));
                files.extend(found.into_iter().find(|files| !files.is_empty()).unwrap_or_default());
            }
        }
        files
    }
}
