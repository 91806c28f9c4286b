//! What `verify` does around the verifier: finding the launches, reproducing bugs, and reporting.

mod file;
mod premises;
mod prove;
mod replay;
mod results;
mod run;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clscope_ir::{Kernel, Module, ParameterKind};
use clscope_report::{ArgumentShape, LaunchShape, Process, ProgramCode};
use clscope_sources::Sources;
use clscope_verifier::{Expression, Precondition};

use crate::report::Report;
pub use file::{Sizes, is_kernel_file, study_file};
pub use prove::{Plan, prove};
pub use replay::Replayer;
pub use run::study_run;

/// All that is to be verified.
pub struct Study {
    subjects: Vec<Subject>,
    sources: Sources,
    /// Of the run that gave the launches. It is empty for a kernel file.
    pub run: Report,
}

struct Program {
    code: ProgramCode,
    module: Module,
    /// The process that built it.
    process: Process,
    /// A file that holds just this program.
    file: Option<PathBuf>,
}

/// A kernel, and each distinct launch of it.
struct Subject {
    program: Arc<Program>,
    index: usize,
    launches: Vec<LaunchShape>,
    preconditions: Vec<Precondition>,
}

impl Program {
    fn read(code: ProgramCode, process: Process, file: Option<PathBuf>) -> Result<Arc<Program>> {
        let objects: Vec<&[u8]> = code.objects.iter().map(Vec::as_slice).collect();
        let (specializations, optimised) = (code.specializations.clone(), code.may_be_optimised);
        let options = clscope_spirv::Options { specializations, optimised, numeric: false };
        let module = clscope_spirv::read(&objects, &options)?;
        Ok(Arc::new(Program { code, module, process, file }))
    }
}

impl Subject {
    fn kernel(&self) -> &Kernel {
        &self.program.module.kernels[self.index]
    }
}

impl Study {
    pub fn free(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let mut is_found = self.subjects.is_empty();
            for Subject { program, index, launches, .. } in &mut self.subjects {
                for (at, parameter) in program.module.kernels[*index].parameters.iter().enumerate()
                {
                    if parameter.name != *name
                        || !matches!(parameter.kind, ParameterKind::Value { .. })
                    {
                        continue;
                    }
                    is_found = true;
                    for launch in &mut *launches {
                        if let ArgumentShape::Value { bytes, .. } = &mut launch.arguments[at] {
                            *bytes = None;
                        }
                    }
                }
                let mut seen = std::collections::HashSet::new();
                launches.retain(|launch| seen.insert(launch.clone()));
            }
            ensure!(is_found, "--free: no kernel has a scalar argument called `{name}`");
        }
        Ok(())
    }

    /// An expression holds for each kernel that has all the arguments that it names.
    pub fn assume(&mut self, expressions: &[Expression]) -> Result<()> {
        for expression in expressions {
            let (text, mut is_found) = (&expression.text, self.subjects.is_empty());
            for subject in &mut self.subjects {
                let about = expression.about(&subject.program.module, subject.kernel());
                let about = about.map_err(|cause| anyhow!("--assume '{text}': {cause}"))?;
                is_found |= about.is_some();
                subject.preconditions.extend(about);
            }
            ensure!(is_found, "--assume '{text}': no kernel has all the arguments that it names");
        }
        Ok(())
    }
}
