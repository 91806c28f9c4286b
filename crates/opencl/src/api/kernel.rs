//! Making kernels, and asking about them.

use std::ffi::c_char;

use super::prelude::*;
use super::program::executable;
use crate::core::kernel::Kernel;
use crate::core::program::Program;

const CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: u32 = 0x410A;

pub fn clCreateKernel(program: Handle<Program>, name: In<c_char>) -> Result<Handle<Kernel>> {
    let program = program.get()?;
    let executable = executable(&program)?;
    let Some(name) = name.text() else { fail!(CL_INVALID_VALUE, "`kernel_name` is null") };
    let names = || executable.kernels().iter().map(|kernel| kernel.name.as_str());
    let Some(index) = names().position(|known| known == name) else {
        let known = names().take(20).collect::<Vec<_>>().join(", ");
        fail!(CL_INVALID_KERNEL_NAME, "the program has no kernel `{name}`; it has: {known}")
    };
    Ok(Handle::new(Kernel::new(program, executable, index)))
}

pub fn clCreateKernelsInProgram(
    program: Handle<Program>,
    room: u32,
    kernels: Out<Handle<Kernel>>,
    count: Out<u32>,
) -> Result {
    let program = program.get()?;
    let executable = executable(&program)?;
    let total = executable.kernels().len();
    if !kernels.is_null() {
        ensure!(total <= room as usize, CL_INVALID_VALUE, "{total} kernels have room for {room}");
        let create = |index| Handle::new(Kernel::new(program.clone(), executable.clone(), index));
        kernels.set_all(&(0..total).map(create).collect::<Vec<_>>());
    }
    count.set(total as u32);
    Ok(())
}

pub fn clCloneKernel(kernel: Handle<Kernel>) -> Result<Handle<Kernel>> {
    Ok(Handle::new(kernel.get()?.duplicate()))
}

object_functions!(Kernel: retain clRetainKernel, release clReleaseKernel, query clGetKernelInfo);

impl Info for Kernel {
    fn info(&self, handle: Handle<Self>, name: u32) -> Result<Answer> {
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => self.declaration().name.as_str().into(),
            CL_KERNEL_NUM_ARGS => (self.declaration().parameters.len() as u32).into(),
            CL_KERNEL_REFERENCE_COUNT => handle.references().into(),
            CL_KERNEL_CONTEXT => Handle::of(&*self.program.context).into(),
            CL_KERNEL_PROGRAM => Handle::of(&*self.program).into(),
            CL_KERNEL_ATTRIBUTES => self.declaration().attributes.as_str().into(),
            _ => unknown_query(name)?,
        })
    }
}

/// The kernel, after checking the device, which may be null if the kernel was built for only one.
fn on_device(kernel: Handle<Kernel>, device: Handle<Device>) -> Result<Arc<Kernel>> {
    let kernel = kernel.get()?;
    if !device.is_null() || kernel.program.build.lock().devices.len() > 1 {
        device.among(&kernel.program.devices, "kernel")?;
    }
    Ok(kernel)
}

fn max_group_size(kernel: &Kernel) -> u64 {
    let required = kernel.declaration().required_group_size.unwrap_or([u64::MAX, 1, 1]);
    required.into_iter().fold(1, u64::saturating_mul).min(LIMITS.max_work_group_size)
}

pub fn clGetKernelWorkGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: u32,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result {
    let kernel = on_device(kernel, device)?;
    let info = match name {
        CL_KERNEL_WORK_GROUP_SIZE => max_group_size(&kernel).into(),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Answer::list(kernel.declaration().required_group_size.unwrap_or_default())
        }
        CL_KERNEL_LOCAL_MEM_SIZE => kernel.local_bytes().into(),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => kernel.sub_group_size().into(),
        CL_KERNEL_PRIVATE_MEM_SIZE => 0u64.into(),
        _ => unknown_query(name)?,
    };
    answer(info, room, value, size)
}

pub fn clGetKernelSubGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: u32,
    input_bytes: usize,
    input: In<u64>,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result {
    let kernel = on_device(kernel, device)?;
    let width = kernel.sub_group_size();
    let input_product = || {
        let is_sizes = !input.is_null() && matches!(input_bytes, 8 | 16 | 24);
        ensure!(is_sizes, CL_INVALID_VALUE, "the input is not one, two or three sizes");
        Ok(input.to_vec(input_bytes / 8).into_iter().fold(1, u64::saturating_mul))
    };
    let info = match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => input_product().map(|_| width)?.into(),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => input_product()?.div_ceil(width).into(),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = input_product()?.saturating_mul(width);
            let sizes =
                if (1..=max_group_size(&kernel)).contains(&items) { [items, 1, 1] } else { [0; 3] };
            Answer::list(sizes.into_iter().take(if value.is_null() {
                3
            } else {
                (room / 8).max(1)
            }))
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => max_group_size(&kernel).div_ceil(width).into(),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0u64.into(),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            u64::from(kernel.declaration().required_sub_group_size.unwrap_or(0)).into()
        }
        _ => unknown_query(name)?,
    };
    answer(info, room, value, size)
}
