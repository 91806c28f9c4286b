//! Hooks that track each program's code, options and headers, and the code that saves them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use clscope_capture::{Signature, Unit, Writer};
use opencl_sys::*;

use super::STATE;
use super::includes::Headers;
use crate::hook::{Handle, Hook, Notify, after, hook, list, string};

/// This build option makes drivers give the names and types of arguments.
const ARGUMENT_INFO: &str = " -cl-kernel-arg-info";

#[derive(Clone, Default)]
pub struct Program {
    /// The program's translation units. The list is empty if any of them was loaded as a binary.
    parts: Vec<Part>,
    signatures: OnceLock<HashMap<String, Signature>>,
}

#[derive(Clone, Default)]
struct Part {
    code: Arc<[u8]>,
    is_spirv: bool,
    options: String,
    headers: Arc<Headers>,
    specializations: BTreeMap<u32, Vec<u8>>,
}

macro_rules! loads_spirv {
    ($kind:ident $name:ident) => {
        after!($kind $name(context, module: *const c_void, size: usize, code: *mut cl_int) -> Handle,
        |_, program| if !program.is_null() {
            let code = list(module.cast::<u8>(), size).into();
            replace(program, vec![Part { code, is_spirv: true, ..Part::default() }]);
        })
    };
}

pub fn hooks() -> Vec<Hook> {
    type Text = *const c_char;
    type Handles = *const Handle;
    type Code = *mut cl_int;
    vec![
        after!(core clCreateProgramWithSource(context, count: u32, texts: *mut Text,
            lengths: *const usize, code: Code) -> Handle,
        |_, program| if !program.is_null() {
            let lengths = list(lengths, count as usize).iter().copied().chain(std::iter::repeat(0));
            let piece = |(&text, length): (&Text, usize)| match length {
                0 => CStr::from_ptr(text).to_bytes(),
                _ => list(text.cast::<u8>(), length),
            };
            let pieces = list(texts, count as usize).iter().zip(lengths).flat_map(piece);
            let code = pieces.copied().filter(|&byte| byte != 0).collect();
            replace(program, vec![Part { code, ..Part::default() }]);
        }),
        loads_spirv!(core clCreateProgramWithIL),
        loads_spirv!(extension clCreateProgramWithILKHR),
        after!(core clCreateProgramWithBinary(context, count: u32, devices: Handles,
            lengths: *const usize, binaries: *mut *const u8, statuses: Code, code: Code) -> Handle,
            |_, program| replace(program, Vec::new())),
        after!(core clCreateProgramWithBuiltInKernels(context, count: u32, devices: Handles, names: Text,
            code: Code) -> Handle, |_, program| replace(program, Vec::new())),
        after!(core clSetProgramSpecializationConstant(program, id: u32, size: usize,
            value: *const c_void) -> cl_int,
        |_, code| if code == CL_SUCCESS {
            change(program, |part| _ = part.specializations.insert(id, list(value.cast(), size).to_vec()));
        }),
        hook!(core clBuildProgram(program, count: u32, devices: Handles, options: Text, notify: Notify,
            data: Handle) -> cl_int,
        |_, real| {
            let ours = prepare(program, string(options), Vec::new());
            real(program, count, devices, ours.as_deref().map_or(options, CStr::as_ptr), notify, data)
        }),
        hook!(core clCompileProgram(program, count: u32, devices: Handles, options: Text, included: u32,
            headers: Handles, names: *mut Text, notify: Notify, data: Handle) -> cl_int,
        |_, real| {
            let given = list(names, included as usize).iter().zip(list(headers, included as usize));
            let text = |(&name, &header)| Some((string(name), parts_of(header).pop()?.code));
            let ours = prepare(program, string(options), given.filter_map(text).collect());
            let options = ours.as_deref().map_or(options, CStr::as_ptr);
            real(program, count, devices, options, included, headers, names, notify, data)
        }),
        after!(core clLinkProgram(context, count: u32, devices: Handles, options: Text, linked: u32,
            programs: Handles, notify: Notify, data: Handle, code: Code) -> Handle,
        |_, program| if !program.is_null() {
            let inputs: Vec<_> = list(programs, linked as usize).iter().map(|&it| parts_of(it)).collect();
            replace(program, if inputs.iter().any(Vec::is_empty) { Vec::new() } else { inputs.concat() });
        }),
    ]
}

fn parts_of(program: cl_program) -> Vec<Part> {
    STATE.lock().programs.get(&(program as usize)).map(|it| it.parts.clone()).unwrap_or_default()
}

fn replace(program: cl_program, parts: Vec<Part>) {
    let new = Arc::new(Program { parts, signatures: OnceLock::new() });
    STATE.lock().programs.insert(program as usize, new);
}

fn change(program: cl_program, change: impl FnMut(&mut Part)) {
    let mut parts = parts_of(program);
    parts.iter_mut().for_each(change);
    replace(program, parts);
}

/// Records a build's options, and reads its headers now, since the program may delete them. Returns
/// the options for the driver, if they differ from the program's.
fn prepare(
    program: cl_program,
    options: String,
    given: Vec<(String, Arc<[u8]>)>,
) -> Option<CString> {
    let mut is_source = false;
    change(program, |part| {
        (part.options, is_source) = (options.clone(), !part.is_spirv);
        if is_source {
            part.headers = Arc::new(Headers::find(&part.code, &options, &given));
        }
    });
    CString::new(options + ARGUMENT_INFO).ok().filter(|_| is_source)
}

impl Program {
    /// A kernel's signature. For a program built from source, only the name is known.
    pub fn signature(&self, symbol: &str) -> Signature {
        let all = self.signatures.get_or_init(|| {
            let modules = self.parts.iter().filter(|part| part.is_spirv).map(|part| &*part.code);
            Signature::all_in(&modules.collect::<Vec<_>>()).into_iter().collect()
        });
        let bare =
            || Signature { name: clscope_spirv::kernel_name(symbol), parameters: Vec::new() };
        all.get(symbol).cloned().unwrap_or_else(bare)
    }

    pub fn save(&self, writer: &mut Writer) -> Result<Vec<Unit>> {
        let binary =
            "its program was loaded as a binary; if that is a cache, clear it or turn it off";
        ensure!(!self.parts.is_empty(), binary);
        let save = |part: &Part| {
            let hash = &blake3::hash(&part.code).to_hex()[..8];
            let path = if part.is_spirv {
                format!("module-{hash}.spv")
            } else {
                format!("source-{hash}.cl")
            };
            let (include_folder, headers) = part.headers.save(writer)?;
            Ok(Unit {
                code: writer.file(path, &part.code)?,
                options: part.options.clone(),
                specializations: part.specializations.clone().into_iter().collect(),
                headers,
                include_folder,
            })
        };
        self.parts.iter().map(save).collect()
    }
}
