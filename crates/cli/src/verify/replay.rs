//! Writes the solver's input as a launch file, runs it under `check`, and keeps it if that finds
//! the bug.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result};
use clscope_report::{
    ArgumentShape, BufferShape, Finding, Kind, LaunchShape, Limits, Settings, Severity,
};
use clscope_verifier::{Background, Input, Witness, is_about_assumption, is_annotated};

use super::Subject;
use crate::report::Report;

const SECONDS_FOR_ONE: &str = "10";
const LONGEST_NAME: usize = 64;

pub struct Replayer {
    folder: PathBuf,
    limits: Limits,
    has_build_options: bool,
    uniform_writes: bool,
    names: Mutex<HashSet<String>>,
}

pub struct Counterexample {
    pub findings: Vec<Finding>,
    /// The arguments of `check` that show them.
    pub flags: Vec<String>,
    pub file: PathBuf,
}

/// Whether a finding is one of those that a proof rules out.
pub fn is_covered(finding: &Finding) -> bool {
    let kinds = [Kind::OutOfBounds, Kind::DataRace, Kind::BarrierDivergence, Kind::Assertion];
    finding.severity == Severity::Error && kinds.contains(&finding.kind)
}

impl Replayer {
    pub fn new(settings: &Settings, folder: PathBuf) -> Replayer {
        let has_build_options = !settings.build_options.is_empty();
        Replayer {
            folder,
            limits: settings.limits.clone(),
            uniform_writes: settings.uniform_writes,
            has_build_options,
            names: Mutex::default(),
        }
    }

    /// Returns the bugs that `check` finds, or else why it could not run.
    pub(super) fn run(
        &self,
        subject: &Subject,
        launch: &LaunchShape,
        witness: &Witness,
    ) -> Result<Result<Vec<Finding>, String>> {
        let code = &subject.program.code;
        if code.objects.len() != 1 || !code.specializations.is_empty() {
            return Ok(Err(
                "a launch file cannot link programs or set specialization constants".into()
            ));
        }
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
        let (file, json) = (
            self.write(scratch.path(), "input", subject, launch, witness)?,
            scratch.path().join("json"),
        );
        let mut check = Command::new(std::env::current_exe()?);
        check
            .args(["check", "--timeout", SECONDS_FOR_ONE, "--json"])
            .arg(json.to_string_lossy().replace('%', "%%"));
        check.args(self.flags(launch)).arg(file).stdin(Stdio::null());
        let output = check.output().context("cannot run `clscope check`")?;
        let report = Report::read(&json).unwrap_or_default();
        if report.launches.is_empty() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Ok(Err(log
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("clscope: ")
                .to_owned()));
        }
        let mut findings: Vec<_> =
            report.findings.into_iter().map(|entry| entry.finding).filter(is_covered).collect();
        if findings.iter().any(|finding| is_about_assumption(&finding.message)) {
            return Ok(Ok(Vec::new()));
        }
        // A size that we made up is no bound.
        for (parameter, argument) in subject.kernel().parameters.iter().zip(&launch.arguments) {
            if matches!(
                argument,
                ArgumentShape::Local(None) | ArgumentShape::Buffer(BufferShape { bytes: None, .. })
            ) {
                let is_other = |name: &String| *name != parameter.name;
                findings.retain(|it| {
                    it.kind != Kind::OutOfBounds || it.object.as_ref().is_none_or(is_other)
                });
            }
        }
        Ok(Ok(findings))
    }

    pub(super) fn save(
        &self,
        subject: &Subject,
        launch: &LaunchShape,
        witness: &Witness,
        findings: Vec<Finding>,
    ) -> Result<Counterexample> {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let stem: String =
            subject.kernel().display_name.chars().map(plain).take(LONGEST_NAME).collect();
        let mut taken = self.names.lock().expect("nothing panics with it");
        let mut names =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = names.find(|name| taken.insert(name.clone())).expect("they never end");
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let file = self.write(&self.folder, &name, subject, launch, witness)?;
            if let ([text], None) = (&subject.program.code.sources[..], self.own_file(subject)) {
                fs::write(self.folder.join(format!("{name}.spv.cl")), text)?;
            }
            anyhow::Ok(file)
        };
        let file = write().with_context(|| {
            format!("cannot save a counterexample in {}", self.folder.display())
        })?;
        Ok(Counterexample { findings, flags: self.flags(launch), file })
    }

    /// The user's file, if it builds as it is. The input then serves to test a fix too.
    fn own_file(&self, subject: &Subject) -> Option<String> {
        let is_plain = !self.has_build_options
            && !subject.program.code.sources.iter().any(|text| is_annotated(text));
        let path = std::path::absolute(subject.program.file.as_ref().filter(|_| is_plain)?).ok()?;
        path.to_str().filter(|path| !path.contains(['"', '\n', '\r'])).map(String::from)
    }

    fn flags(&self, launch: &LaunchShape) -> Vec<String> {
        let (limits, usual) = (&self.limits, Limits::default());
        let group =
            launch.local.into_iter().fold(1, u64::saturating_mul).min(Limits::LARGEST_WORK_GROUP);
        let flags = [
            ("--max-wgsize", limits.max_work_group_size.max(group), usual.max_work_group_size),
            ("--local-mem-size", limits.local_mem_size, usual.local_mem_size),
            ("--constant-mem-size", limits.constant_mem_size, usual.constant_mem_size),
            ("--global-mem-size", limits.global_mem_size, usual.global_mem_size),
            ("--sub-group-size", limits.sub_group_size.into(), usual.sub_group_size.into()),
        ];
        let unusual = flags.into_iter().filter(|(_, value, usual)| value != usual);
        let words = unusual.flat_map(|(flag, value, _)| [flag.to_owned(), value.to_string()]);
        words.chain(self.uniform_writes.then(|| "--uniform-writes".to_owned())).collect()
    }

    fn write(
        &self,
        folder: &Path,
        name: &str,
        subject: &Subject,
        launch: &LaunchShape,
        witness: &Witness,
    ) -> Result<PathBuf> {
        let program = match self.own_file(subject) {
            Some(path) => path,
            None => {
                fs::write(folder.join(format!("{name}.spv")), &subject.program.code.objects[0])?;
                format!("{name}.spv")
            }
        };
        let kernel = subject.kernel();
        let [global, local] = [launch.global, launch.local].map(|[x, y, z]| format!("{x} {y} {z}"));
        let mut text = format!("\"{program}\"\n\"{}\"\n{global}\n{local}\n", kernel.name);
        writeln!(text, "dimensions={}\n", launch.dimensions)?;
        for (parameter, input) in kernel.parameters.iter().zip(&witness.0) {
            writeln!(text, "{}  # {}", argument(input), parameter.name.escape_debug())?;
        }
        let file = folder.join(format!("{name}.sim"));
        fs::write(&file, text)?;
        Ok(file)
    }
}

fn argument(input: &Input) -> String {
    let type_of = |unit: u64| ["uchar", "ushort", "uint", "ulong"][unit.trailing_zeros() as usize];
    match *input {
        Input::Null => "<null>".into(),
        Input::Local(bytes) => format!("<size={bytes}>"),
        Input::Same(index) => format!("<same={index}>"),
        Input::Value(ref bytes) => {
            let unit = 1 << bytes.len().trailing_zeros().min(3);
            let number = |part: &[u8]| format!(" {}", super::premises::little_endian(part));
            format!(
                "<size={} {}>{}",
                bytes.len(),
                type_of(unit as u64),
                bytes.chunks(unit).map(number).collect::<String>()
            )
        }
        Input::Buffer { bytes, unit, background, ref cells } => {
            let background = match background {
                Background::Every(value) => format!("fill={value}"),
                Background::Counting(from) => {
                    format!("range={from}:1:{}", (from + bytes / unit).saturating_sub(1))
                }
            };
            let cells: String =
                cells.iter().map(|(index, value)| format!(" {index}={value}")).collect();
            format!("<size={bytes} {} {background}>{cells}", type_of(unit))
        }
    }
}
