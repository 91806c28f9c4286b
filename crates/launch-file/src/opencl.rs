//! The few OpenCL calls that a launch file needs. They go straight to the library's dispatch
//! table, so no loader need be installed. The process is short-lived and releases nothing.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::Context;
use opencl_sys::cl_icd::_cl_icd_dispatch;
use opencl_sys::*;

use crate::argument::{Parameter, Space};
use crate::parse::Access;

#[derive(Debug, thiserror::Error)]
#[error("{function} returned {code}")]
pub struct Failure {
    function: &'static str,
    code: cl_int,
}

type Result<T> = std::result::Result<T, Failure>;

fn check(function: &'static str, code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Failure { function, code }) }
}

/// Calls a function that returns an error code.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        check(stringify!($function), $api.$function.map_or(CL_INVALID_OPERATION, |function| {
            // SAFETY: handles are never released, and each pointer comes with its own length.
            unsafe { function($($argument),*) }
        }))
    };
}

/// Calls a function that returns a handle, and takes a place for the error code last.
macro_rules! create {
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let mut code = CL_INVALID_OPERATION;
        let handle = $api.$function.map_or(null_mut(), |function| {
            // SAFETY: as in `call`.
            unsafe { function($($argument),*, &mut code) }
        });
        check(stringify!($function), code).map(|()| handle)
    }};
}

/// Asks a `clGet*Info` function for its answer's size, and then for the answer.
macro_rules! query {
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let mut size = 0;
        call!($api, $function($($argument),*, 0, null_mut(), &mut size))?;
        let mut bytes = vec![0u8; size];
        call!($api, $function($($argument),*, size, bytes.as_mut_ptr().cast(), null_mut()))?;
        bytes
    }};
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
}

fn number(bytes: Vec<u8>) -> u32 {
    bytes.try_into().map_or(0, u32::from_ne_bytes)
}

pub struct Device {
    api: &'static _cl_icd_dispatch,
    context: cl_context,
    queue: cl_command_queue,
}

pub struct Program<'a>(&'a Device, cl_program);
pub struct Kernel<'a>(&'a Device, cl_kernel);
pub struct Buffer<'a>(&'a Device, cl_mem, usize);

impl Device {
    pub fn open(library: &Path) -> anyhow::Result<Device> {
        let (platform, api) =
            platform(library).with_context(|| format!("cannot load {}", library.display()))?;
        let mut device = null_mut();
        call!(api, clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &mut device, null_mut()))?;
        let context = create!(api, clCreateContext(null(), 1, &device, None, null_mut()))?;
        let queue = create!(api, clCreateCommandQueue(context, device, 0))?;
        Ok(Device { api, context, queue })
    }

    pub fn program_from_source(&self, source: &[u8]) -> Result<Program<'_>> {
        // A length of zero means that the text ends at a zero byte.
        let (text, length) = ([source, b"\0"].concat(), source.len());
        let mut start = text.as_ptr().cast();
        create!(self.api, clCreateProgramWithSource(self.context, 1, &raw mut start, &length))
            .map(|program| Program(self, program))
    }

    pub fn program_from_spirv(&self, module: &[u8]) -> Result<Program<'_>> {
        create!(self.api, clCreateProgramWithIL(self.context, module.as_ptr().cast(), module.len()))
            .map(|program| Program(self, program))
    }

    pub fn buffer(
        &self,
        size: usize,
        contents: Option<&[u8]>,
        access: Option<Access>,
    ) -> Result<Buffer<'_>> {
        let mut flags = match access {
            None => CL_MEM_READ_WRITE,
            Some(Access::ReadOnly) => CL_MEM_READ_ONLY,
            Some(Access::WriteOnly) => CL_MEM_WRITE_ONLY,
        };
        let mut source = null_mut();
        if let Some(contents) = contents {
            flags |= CL_MEM_COPY_HOST_PTR;
            source = contents[..size].as_ptr().cast_mut().cast();
        }
        create!(self.api, clCreateBuffer(self.context, flags, size, source))
            .map(|buffer| Buffer(self, buffer, size))
    }
}

fn platform(library: &Path) -> anyhow::Result<(cl_platform_id, &'static _cl_icd_dispatch)> {
    type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    const NAME: &str = "clIcdGetPlatformIDsKHR";
    let mut platform = null_mut();
    // SAFETY: the library is an ICD, so it has this function, and its handles start with a pointer
    // to its dispatch table. It is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library)?));
        check(NAME, library.get::<GetPlatforms>(NAME.as_bytes())?(1, &mut platform, null_mut()))?;
        Ok((platform, &**platform.cast::<*const _cl_icd_dispatch>()))
    }
}

impl<'a> Program<'a> {
    pub fn build(&self, options: &str) -> Result<()> {
        let options = CString::new(options).unwrap_or_default();
        call!(self.0.api, clBuildProgram(self.1, 0, null(), options.as_ptr(), None, null_mut()))
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names = text(query!(self.0.api, clGetProgramInfo(self.1, CL_PROGRAM_KERNEL_NAMES)));
        Ok(names.split_terminator(';').map(String::from).collect())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel<'a>> {
        let name = CString::new(name).unwrap_or_default();
        create!(self.0.api, clCreateKernel(self.1, name.as_ptr()))
            .map(|kernel| Kernel(self.0, kernel))
    }
}

impl Kernel<'_> {
    pub fn parameters(&self) -> Result<Vec<Parameter>> {
        let count = number(query!(self.0.api, clGetKernelInfo(self.1, CL_KERNEL_NUM_ARGS)));
        let parameter = |index| {
            let info = |name| Ok(query!(self.0.api, clGetKernelArgInfo(self.1, index, name)));
            let space = match number(info(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?) {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => Space::Global,
                CL_KERNEL_ARG_ADDRESS_CONSTANT => Space::Constant,
                CL_KERNEL_ARG_ADDRESS_LOCAL => Space::Local,
                _ => Space::Private,
            };
            // SPIR-V need not carry names.
            let name = info(CL_KERNEL_ARG_NAME).map_or_else(|_| format!("arg{index}"), text);
            let type_name = info(CL_KERNEL_ARG_TYPE_NAME).map(text).unwrap_or_default();
            Ok(Parameter { name, type_name, space })
        };
        (0..count).map(parameter).collect()
    }

    pub fn set_bytes(&self, index: u32, bytes: &[u8]) -> Result<()> {
        call!(self.0.api, clSetKernelArg(self.1, index, bytes.len(), bytes.as_ptr().cast()))
    }

    pub fn set_local(&self, index: u32, size: usize) -> Result<()> {
        call!(self.0.api, clSetKernelArg(self.1, index, size, null()))
    }

    pub fn set_buffer(&self, index: u32, buffer: Option<&Buffer>) -> Result<()> {
        let handle = buffer.map_or(null_mut::<c_void>(), |buffer| buffer.1);
        self.set_bytes(index, &handle.expose_provenance().to_ne_bytes())
    }

    /// Returns whether the launch, once accepted, ran to its end.
    pub fn run(&self, count: u32, global: [usize; 3], local: [usize; 3]) -> Result<bool> {
        let Device { api, queue, .. } = *self.0;
        let (global, local, mut event) = (global.as_ptr(), local.as_ptr(), null_mut());
        call!(
            api,
            clEnqueueNDRangeKernel(
                queue,
                self.1,
                count,
                null(),
                global,
                local,
                0,
                null(),
                &mut event
            )
        )?;
        Ok(call!(api, clWaitForEvents(1, &event)).is_ok())
    }
}

impl Buffer<'_> {
    pub fn read(&self) -> Result<Vec<u8>> {
        let Buffer(&Device { api, queue, .. }, buffer, size) = *self;
        let mut bytes = vec![0u8; size];
        let into = bytes.as_mut_ptr().cast();
        call!(
            api,
            clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, into, 0, null(), null_mut())
        )?;
        Ok(bytes)
    }
}
