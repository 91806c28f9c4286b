//! The calls that enqueue work, and what each one moves.

use std::ffi::c_void;

use clscope_opencl_client::query;
use opencl_sys::*;

use super::{Enqueue, kernels};
use crate::Work;
use crate::hook::{Handle, Hook, hook, list};
use crate::vendor::Vendor;

const TO_HOST: &str = "device to host";
const TO_DEVICE: &str = "host to device";
const ON_DEVICE: &str = "device to device";

type Sizes = *const usize;
type Data = *const c_void;

/// A hook for a function that enqueues a command. It is given the parameters between the queue and
/// the wait list. `waits` names the blocking flag, and `then` a last parameter for the error code.
macro_rules! command {
    ($kind:ident $name:ident($($parameter:ident: $ty:ty),*) $(then $code:ident)? -> $result:ty,
        $(waits $blocking:ident,)? |$vendor:pat_param, $queue:pat_param| $work:expr) => {
        hook!($kind $name(queue $(, $parameter: $ty)*, count: u32, events: *const Handle,
            event: *mut Handle $(, $code: *mut cl_int)?) -> $result,
        |vendor, real| {
            let is_blocking = false $(|| $blocking != CL_FALSE)?;
            let call = |event| real(queue $(, $parameter)*, count, events, event $(, $code)?);
            let ($vendor, $queue) = (vendor, queue);
            Enqueue { name: stringify!($name), vendor, queue, is_blocking }.run(event, call, || $work)
        })
    };
}

fn moves(kind: &'static str, bytes: usize) -> Work {
    Work::Transfer { kind: kind.into(), bytes: Some(bytes) }
}

fn other(kind: &'static str) -> Work {
    Work::Transfer { kind: kind.into(), bytes: None }
}

fn launch(vendor: &Vendor, kernel: cl_kernel, global: &[usize], local: &[usize]) -> Work {
    let [global, local] = [global, local].map(|it| [0, 1, 2].map(|axis| it.get(axis).copied()));
    Work::Kernel { kernel: kernels::number(vendor, kernel), global, local }
}

/// # Safety
/// The region must be one that the driver has accepted.
unsafe fn volume(region: Sizes) -> usize {
    // SAFETY: a region has three sizes.
    unsafe { list(region, 3) }.iter().product()
}

fn texel(vendor: &Vendor, image: cl_mem) -> usize {
    query!(vendor.api, clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE) as usize).unwrap_or(0)
}

/// The direction of a USM copy. Shared allocations count as device memory.
fn direction(vendor: &Vendor, queue: cl_command_queue, to: Data, from: Data) -> &'static str {
    type GetInfo = unsafe extern "C" fn(Handle, Data, u32, usize, *mut u32, *mut usize) -> cl_int;
    let context = query!(vendor.api, clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT) as Handle);
    let (context, get) =
        (context.unwrap_or_default(), vendor.own_function("clGetMemAllocInfoINTEL"));
    let is_on_device = |pointer| {
        let mut kind = 0;
        // SAFETY: the function has this type, takes any pointer, and writes one integer.
        unsafe {
            let get = std::mem::transmute::<Handle, Option<GetInfo>>(get);
            get.map(|get| get(context, pointer, CL_MEM_ALLOC_TYPE_INTEL, 4, &mut kind, &mut 0));
        }
        matches!(kind, CL_MEM_TYPE_DEVICE_INTEL | CL_MEM_TYPE_SHARED_INTEL)
    };
    match (is_on_device(from), is_on_device(to)) {
        (true, true) => ON_DEVICE,
        (true, false) => TO_HOST,
        (false, true) => TO_DEVICE,
        (false, false) => "host to host",
    }
}

pub fn hooks() -> Vec<Hook> {
    vec![
        command!(core clEnqueueNDRangeKernel(kernel: Handle, axes: u32, offset: Sizes, global: Sizes,
            local: Sizes) -> cl_int,
            |vendor, _| launch(vendor, kernel, list(global, axes as usize), list(local, axes as usize))),
        command!(core clEnqueueTask(kernel: Handle) -> cl_int,
            |vendor, _| launch(vendor, kernel, &[1], &[1])),
        command!(core clEnqueueReadBuffer(buffer: Handle, wait: u32, at: usize, size: usize, to: Handle)
            -> cl_int, waits wait, |_, _| moves(TO_HOST, size)),
        command!(core clEnqueueWriteBuffer(buffer: Handle, wait: u32, at: usize, size: usize, from: Data)
            -> cl_int, waits wait, |_, _| moves(TO_DEVICE, size)),
        command!(core clEnqueueCopyBuffer(from: Handle, to: Handle, from_at: usize, to_at: usize,
            size: usize) -> cl_int, |_, _| moves(ON_DEVICE, size)),
        command!(core clEnqueueFillBuffer(buffer: Handle, pattern: Data, width: usize, at: usize,
            size: usize) -> cl_int, |_, _| moves("fill", size)),
        command!(core clEnqueueReadBufferRect(buffer: Handle, wait: u32, at: Sizes, host_at: Sizes,
            region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, to: Handle)
            -> cl_int, waits wait, |_, _| moves(TO_HOST, volume(region))),
        command!(core clEnqueueWriteBufferRect(buffer: Handle, wait: u32, at: Sizes, host_at: Sizes,
            region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, from: Data)
            -> cl_int, waits wait, |_, _| moves(TO_DEVICE, volume(region))),
        command!(core clEnqueueCopyBufferRect(from: Handle, to: Handle, from_at: Sizes, to_at: Sizes,
            region: Sizes, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize)
            -> cl_int, |_, _| moves(ON_DEVICE, volume(region))),
        command!(core clEnqueueReadImage(image: Handle, wait: u32, at: Sizes, region: Sizes, row: usize,
            slice: usize, to: Handle) -> cl_int, waits wait,
            |vendor, _| moves(TO_HOST, volume(region) * texel(vendor, image))),
        command!(core clEnqueueWriteImage(image: Handle, wait: u32, at: Sizes, region: Sizes, row: usize,
            slice: usize, from: Data) -> cl_int, waits wait,
            |vendor, _| moves(TO_DEVICE, volume(region) * texel(vendor, image))),
        command!(core clEnqueueCopyImage(from: Handle, to: Handle, from_at: Sizes, to_at: Sizes,
            region: Sizes) -> cl_int, |vendor, _| moves(ON_DEVICE, volume(region) * texel(vendor, to))),
        command!(core clEnqueueCopyImageToBuffer(from: Handle, to: Handle, from_at: Sizes, region: Sizes,
            to_at: usize) -> cl_int, |vendor, _| moves(ON_DEVICE, volume(region) * texel(vendor, from))),
        command!(core clEnqueueCopyBufferToImage(from: Handle, to: Handle, from_at: usize, to_at: Sizes,
            region: Sizes) -> cl_int, |vendor, _| moves(ON_DEVICE, volume(region) * texel(vendor, to))),
        command!(core clEnqueueFillImage(image: Handle, colour: Data, at: Sizes, region: Sizes)
            -> cl_int, |vendor, _| moves("fill", volume(region) * texel(vendor, image))),
        command!(core clEnqueueMapBuffer(buffer: Handle, wait: u32, flags: u64, at: usize, size: usize)
            then code -> Handle, waits wait, |_, _| moves("map", size)),
        command!(core clEnqueueMapImage(image: Handle, wait: u32, flags: u64, at: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize) then code -> Handle, waits wait,
            |vendor, _| moves("map", volume(region) * texel(vendor, image))),
        command!(core clEnqueueUnmapMemObject(object: Handle, mapped: Handle) -> cl_int,
            |_, _| other("unmap")),
        command!(core clEnqueueMigrateMemObjects(moved: u32, objects: *const Handle, flags: u64)
            -> cl_int, |_, _| other("migrate")),
        command!(core clEnqueueSVMMemcpy(wait: u32, to: Handle, from: Data, size: usize) -> cl_int,
            waits wait, |_, _| moves("SVM copy", size)),
        command!(core clEnqueueSVMMemFill(to: Handle, pattern: Data, width: usize, size: usize)
            -> cl_int, |_, _| moves("fill", size)),
        command!(core clEnqueueSVMMap(wait: u32, flags: u64, at: Handle, size: usize) -> cl_int,
            waits wait, |_, _| moves("map", size)),
        command!(core clEnqueueSVMUnmap(at: Handle) -> cl_int, |_, _| other("unmap")),
        command!(core clEnqueueSVMMigrateMem(moved: u32, pointers: *mut Data, sizes: Sizes, flags: u64)
            -> cl_int, |_, _| other("migrate")),
        command!(extension clEnqueueMemcpyINTEL(wait: u32, to: Handle, from: Data, size: usize)
            -> cl_int, waits wait, |vendor, queue| moves(direction(vendor, queue, to, from), size)),
        command!(extension clEnqueueMemFillINTEL(to: Handle, pattern: Data, width: usize, size: usize)
            -> cl_int, |_, _| moves("fill", size)),
        command!(extension clEnqueueMemsetINTEL(to: Handle, value: i32, size: usize) -> cl_int,
            |_, _| moves("fill", size)),
        command!(extension clEnqueueMigrateMemINTEL(at: Data, size: usize, flags: u64) -> cl_int,
            |_, _| other("migrate")),
    ]
}
