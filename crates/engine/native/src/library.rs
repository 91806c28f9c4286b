//! A program's shared object, which is written to the cache folder and loaded with `dlopen`.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Range;
use std::path::PathBuf;
use std::slice;
use std::sync::OnceLock;

use clscope_base::{Error, without_panic};
use clscope_compiler::write_unless_held;
use clscope_elf::{ADDRESSES_SYMBOL, CODE_SYMBOL, Contents, WorkItemLayout};
use clscope_ir::{FunctionId, GlobalId, Module, Op};

use crate::abi::{Item, SHOWN};
use crate::compile::{self, Compiled, Tables};
use crate::{Locate, NativeDevice, linux};

/// The stack that one call needs for its return address, frame pointer and results.
const CALL_BYTES: u64 = 256;
const LONGEST_NAME: usize = 32;

/// A program's shared objects, each made when a launch first needs it. The second is for lock step,
/// which then costs other launches nothing.
#[derive(Default)]
pub struct Libraries([OnceLock<Result<Library, Error>>; 2]);

pub(crate) struct Library {
    pub(crate) code: Range<u64>,
    pub(crate) tables: Tables,
    /// The start and length of the array of addresses that debuggers read.
    addresses: (u64, usize),
}

/// The stack and the variables that a kernel needs, including those of the functions that it calls.
pub(crate) struct Needs {
    pub stack_bytes: u64,
    pub globals: BTreeSet<GlobalId>,
}

impl Libraries {
    pub(crate) fn load(
        &self,
        module: &Module,
        device: &NativeDevice,
        in_lockstep: bool,
        locate: Locate,
    ) -> Result<&Library, Error> {
        let load = || without_panic(|| Library::new(module, device, in_lockstep, locate));
        self.0[usize::from(in_lockstep)].get_or_init(load).as_ref().map_err(Error::clone)
    }
}

impl Library {
    /// Compiles and loads a module. The library is never unloaded, since tools may need its
    /// symbols.
    fn new(
        module: &Module,
        device: &NativeDevice,
        in_lockstep: bool,
        locate: Locate,
    ) -> Result<Self, Error> {
        let Compiled { code, routines, tables } =
            compile::compile(module, in_lockstep).map_err(Error::Internal)?;
        let isa = compile::isa().map_err(Error::Internal)?;
        let addresses = (device.threads > 1).then_some(offset_of!(Item, addresses));
        let contents = Contents {
            module,
            code: &code,
            routines: &routines,
            common_unwinding: isa.create_systemv_cie().expect("the system is Linux"),
            work_item: WorkItemLayout { ids: &SHOWN, addresses },
            is_for_lldb: linux::tracer().is_some_and(|name| name.starts_with("lldb")),
            locate,
        };
        let file = clscope_elf::write(&contents).map_err(|it| Error::Internal(it.to_string()))?;
        let path = device.folder.join(file_name(module, &file));
        let refused = |what: &str, error: &dyn std::error::Error| {
            let why = error.source().unwrap_or(error);
            let path = path.display();
            Error::System(format!("cannot {what} {path} ({why}); set CLSCOPE_CACHE"))
        };
        write_unless_held(&path, &file).map_err(|error| refused("write", &error))?;
        // SAFETY: the file has no initialisers, and the symbols are taken as plain addresses.
        let load = || unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(&path)?);
            let address =
                |name: &str| library.get::<*const u8>(name.as_bytes()).map(|it| *it as u64);
            Ok::<_, libloading::Error>((address(CODE_SYMBOL)?, address(ADDRESSES_SYMBOL)?))
        };
        let (start, addresses) = load().map_err(|error| refused("load", &error))?;
        let addresses = (addresses, module.globals.len());
        Ok(Library { code: start..start + code.len() as u64, tables, addresses })
    }

    pub(crate) fn needs(&self, module: &Module, entry: FunctionId) -> Needs {
        let mut needs = Needs { stack_bytes: 0, globals: BTreeSet::new() };
        for id in module.reachable_from(entry) {
            needs.stack_bytes += self.tables.frame_bytes[id] + CALL_BYTES;
            for (_, inst) in module.functions[id].insts() {
                if let Op::Global(global) = inst.op {
                    needs.globals.insert(global);
                }
            }
        }
        needs
    }

    /// Tells debuggers where the module's variables are.
    ///
    /// # Safety
    /// No other thread may call this at the same time.
    pub(crate) unsafe fn show_addresses(&self, addresses: &[u64]) {
        let (start, count) = self.addresses;
        // SAFETY: the array has `count` elements, and generated code never reads it.
        let shown = unsafe { slice::from_raw_parts_mut(start as *mut u64, count) };
        // A needless write would trigger a debugger's watchpoint.
        if *shown != addresses[..count] {
            shown.copy_from_slice(&addresses[..count]);
        }
    }
}

/// The shared object's file name. Profilers show it, so it starts with the name of a kernel.
fn file_name(module: &Module, file: &[u8]) -> PathBuf {
    let kernel = module.kernels.first().map_or("", |kernel| &kernel.display_name);
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let kernel: String = kernel.chars().take(LONGEST_NAME).map(plain).collect();
    format!("{kernel}-{}.so", &blake3::hash(file).to_hex()[..16]).into()
}
