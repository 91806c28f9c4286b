//! Source to LLVM's text, a few changes to that, then bitcode and SPIR-V.

use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::cache::Inputs;
use crate::cache_folder::{cache_folder, write_whole};
use crate::device::{EXTENSIONS, FEATURES};
use crate::error::{Error, tool_error};
use crate::job::{Compiled, Job, source_name};
use crate::options::Standard;
use crate::{process, rewrite, translate, unfold};

const CLANG_FLAGS: &[&str] = &[
    "-target",
    "spir64",
    "-O0",
    "-g",
    "-emit-llvm",
    "-S",
    "-fno-discard-value-names",
    "-fno-color-diagnostics",
    "-fno-crash-diagnostics",
    "-cl-kernel-arg-info",
    "-ffp-contract=off",
    // This gives lifetime markers, so that a variable is undefined again on each pass of a loop.
    "-Xclang",
    "-fsanitize-address-use-after-scope",
    // Vendors' compilers are older than these errors.
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
    "-Wno-error=implicit-int",
    // With this defined, clang's header would announce every vendor's extensions.
    "-U__SPIR__",
    "-D__OPENCL_VERSION__=300",
    "-D__IMAGE_SUPPORT__=1",
];

pub fn run(job: &Job) -> Result<(Compiled, Inputs), Error> {
    let scratch = tempfile::tempdir()?;
    let dependencies = scratch.path().join("dependencies");
    let mut folders: Vec<PathBuf> = embed_headers(job, scratch.path())?.into_iter().collect();
    folders.extend(job.options.include_folders.iter().map(|folder| job.folder.join(folder)));
    let started = SystemTime::now();

    let mut clang = clang_command(job, job.tools.version()?);
    for folder in &folders {
        clang.arg("-I").arg(folder);
    }
    clang.arg("-MMD").arg("-MF").arg(&dependencies).args(["-MT", "all"]);
    let text = job.source.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let input = format!("#line 1 \"{}\"\n{text}\n", source_name(job.source));
    let front = process::run(clang.args(["-o", "-", "-"]), input.as_bytes())?;
    if front.output.is_empty() {
        return Err(if front.log.contains("error: ") && !front.log.contains("Stack dump") {
            Error::Rejected(front.log)
        } else {
            tool_error(&job.tools.clang, &front.log)
        });
    }

    let module = rewrite::for_translator(&unfold::restore(
        &String::from_utf8_lossy(&front.output),
        job.options.standard.is_cpp(),
    ));
    let spirv = translate::to_spirv(job, &module)?;

    folders.push(job.folder.clone());
    let files = watched_files(&std::fs::read_to_string(dependencies)?, &job.folder, &folders);
    let log = if job.options.hide_warnings { String::new() } else { front.log };
    Ok((Compiled { spirv, log }, Inputs { files, started }))
}

impl Job<'_> {
    /// Whether the working folder can matter.
    pub(crate) fn may_include(&self) -> bool {
        self.source.contains("include") || self.options.passed_on.iter().any(|f| f == "-include")
    }
}

fn clang_command(job: &Job, version: u32) -> Command {
    let standard = job.options.standard;
    let mut clang = Command::new(&job.tools.clang);
    if job.folder.is_dir() {
        clang.current_dir(&job.folder);
    }
    clang.args(CLANG_FLAGS).args(unfold::CLANG_FLAGS).arg(format!("-cl-std={}", standard.name()));
    if !job.may_include() {
        clang.arg("-fdebug-compilation-dir=/");
    }
    if version < 20 {
        clang.args(["-Xclang", "-fpreserve-vec3-type"]);
    }
    if standard.is_cpp() {
        clang.args(["-x", "clcpp", "-fno-c++-static-destructors", "-fstandalone-debug"]);
    } else {
        clang.args(["-x", "cl"]);
        // A plain `inline` function has no body in C99, and an `extern inline` one none in C89.
        if !job.source.contains("extern inline") {
            clang.arg("-fgnu89-inline");
        }
    }

    let has_features = matches!(standard, Standard::C30 | Standard::Cpp2021);
    let is_offered = |name: &&&str| match standard {
        _ if has_features => true,
        Standard::C20 | Standard::Cpp10 => !name.starts_with("__") || name.contains("_ext_"),
        _ => !name.starts_with("__") && !name.contains("float_atomics"),
    };
    let all = || EXTENSIONS.iter().chain(FEATURES);
    let enabled: String = all().map(|name| format!(",+{name}")).collect();
    clang.arg("-Xclang").arg(format!("-cl-ext=-all{enabled}"));
    clang.args(all().filter(is_offered).map(|name| format!("-D{name}=1")));
    clang.args(&job.options.passed_on);
    clang
}

/// Writes the headers into the cache, where a report can quote them later.
fn embed_headers(job: &Job, scratch: &Path) -> Result<Option<PathBuf>, Error> {
    if job.headers.is_empty() {
        return Ok(None);
    }
    let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if let Some(header) =
        job.headers.iter().find(|header| !Path::new(header.name).components().all(stays_inside))
    {
        let name = header.name;
        return Err(Error::Rejected(format!("error: header name `{name}` leaves its folder")));
    }
    // Of two headers with one name the first counts.
    let write_into = |folder: PathBuf| {
        for header in job.headers.iter().rev() {
            let path = folder.join(header.name);
            if std::fs::read(&path).ok().as_deref() != Some(header.text.as_bytes()) {
                write_whole(&path, header.text.as_bytes())?;
            }
        }
        Ok::<_, std::io::Error>(folder)
    };
    let key = blake3::hash(format!("{:?}", job.headers).as_bytes()).to_hex();
    let kept = write_into(cache_folder().join("headers").join(&key[..20]));
    Ok(Some(kept.or_else(|_| write_into(scratch.join("headers")))?))
}

/// The headers in a Make rule, and the places where a new file would hide one of them.
fn watched_files(rule: &str, working: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#");
    let mut files = Vec::new();
    for word in rule.replace("$$", "$").split_whitespace().skip(1) {
        let header = working.join(word.replace('\0', " "));
        for name in folders.iter().filter_map(|folder| header.strip_prefix(folder).ok()) {
            files.extend(folders.iter().map(|folder| folder.join(name)));
        }
        files.push(header);
    }
    files.sort();
    files.dedup();
    files
}
