//! Facts that come from compiling a launch's code, because the real driver did not give them.

use std::collections::{BTreeSet, HashMap};

use clscope_compiler::{BuildOptions, Standard};
use clscope_ir::{FunctionId, Module, Op, Space};
use clscope_opencl_client::include_option;

use crate::{Capture, Element, Launch, Signature, Unit, Value, signature};

impl Capture {
    /// A unit's build options. The saved headers are searched before the program's own include
    /// folders.
    pub(crate) fn options(&self, unit: &Unit) -> String {
        let include = unit.include_folder.as_ref().map(|it| include_option(&self.folder.join(it)));
        format!("{} {}", include.unwrap_or_default(), unit.options)
    }

    /// A launch's code as IR. None if a source cannot be compiled on this machine.
    fn module(&self, launch: &Launch) -> Option<Module> {
        let spirv = |unit: &Unit| {
            let code = self.read(&unit.code).ok()?;
            if unit.is_spirv() {
                return Some(code);
            }
            let options = BuildOptions::parse(&self.options(unit)).ok()?;
            let compiled =
                clscope_compiler::compile(&String::from_utf8_lossy(&code), &options, &[]);
            Some(compiled.ok()?.spirv)
        };
        let objects = launch.units.iter().map(spirv).collect::<Option<Vec<_>>>()?;
        Some(signature::read(&objects.iter().map(Vec::as_slice).collect::<Vec<_>>()))
    }

    /// The element type of a buffer for which the real driver gave only a typedef's or a struct's
    /// name.
    pub(crate) fn element_in_source(&self, launch: &Launch, wanted: usize) -> Option<Element> {
        let index = launch.arguments.iter().position(|argument| match argument.value {
            Value::Object { memory } | Value::SubBuffer { memory, .. } => memory == wanted,
            _ => false,
        })?;
        let signatures = Signature::all_of(self.module(launch)?);
        let (_, signature) = signatures.into_iter().find(|it| it.0 == launch.kernel)?;
        signature.parameters.get(index)?.pointer_at(0)?.element
    }

    /// A note for each kernel that uses program-scope variables, which OpenCL gives no way to read.
    pub fn notes_on_variables(&self) -> BTreeSet<String> {
        let may_have_some = |unit: &Unit| {
            let options = BuildOptions::parse(&unit.options);
            unit.is_spirv() || options.is_ok_and(|options| options.standard >= Standard::C20)
        };
        let (mut notes, mut modules) = (BTreeSet::new(), HashMap::new());
        let launches = self.manifest.launches.iter();
        for launch in launches.filter(|launch| launch.units.iter().any(may_have_some)) {
            let code: Vec<_> = launch.units.iter().map(|it| (&it.code.path, &it.options)).collect();
            let name = &launch.name;
            let Some(module) = modules.entry(code).or_insert_with(|| self.module(launch)) else {
                notes.insert(format!(
                    "any program-scope variables of `{name}` are not in the capture; its source \
                     cannot be compiled here to name them"
                ));
                continue;
            };
            let kernel = module.kernels.iter().find(|kernel| kernel.name == launch.kernel);
            let used = kernel.map(|it| variables(module, it.function)).unwrap_or_default();
            if !used.is_empty() {
                notes.insert(format!(
                    "the capture lacks the program-scope variables that `{name}` uses, so its \
                     results may differ: `{}`",
                    Vec::from_iter(used).join("`, `")
                ));
            }
        }
        notes
    }
}

/// The names of the writable variables in global memory that a function can reach.
fn variables(module: &Module, entry: FunctionId) -> BTreeSet<&str> {
    let used = module.reachable_from(entry).into_iter().flat_map(|id| module.functions[id].insts());
    let globals = used.filter_map(|(_, inst)| match inst.op {
        Op::Global(id) => Some(&module.globals[id]),
        _ => None,
    });
    let writable = globals.filter(|it| it.space == Space::Global && !it.name.is_empty());
    writable.map(|global| global.name.as_str()).collect()
}
