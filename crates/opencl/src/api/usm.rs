//! Intel's unified shared memory and access to program-scope variables, which SYCL needs.

use std::ffi::c_char;

use super::context::check_same;
use super::copy::{check_migration_flags, pattern};
use super::enqueue::{Enqueue, Events, NewEvent};
use super::entry::current_function;
use super::prelude::*;
use super::{arguments, pointer, svm};
use crate::core::host::Stack;
use crate::core::kernel::Kernel;
use crate::core::program::Program;
use crate::core::schedule::{self, Work};
use crate::core::shared::{self, Request, SharedKind};
use crate::core::storage::{Storage, StorageKind};
use crate::core::transfer::Place;

const CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL: u32 = 0x418E;
const CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL: u32 = 0x418F;

fn allocate(
    kind: SharedKind,
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    bytes: u64,
    alignment: u32,
) -> Result<Address> {
    let context = context.get()?;
    let has_device = kind == SharedKind::DeviceUsm || !device.is_null();
    let device = has_device.then(|| device.among(&context.devices, "context")).transpose()?;
    let mut hints = 0;
    for (name, value) in pointer::pairs(&properties.properties()) {
        ensure!(name == CL_MEM_ALLOC_FLAGS_INTEL, CL_INVALID_PROPERTY, "{name:#x} is no property");
        hints = value;
    }
    svm::allocate(Request { device, hints, ..svm::request(&context, kind, bytes, alignment)? })
}

pub fn clHostMemAllocINTEL(
    context: Handle<Context>,
    properties: In<u64>,
    bytes: u64,
    alignment: u32,
) -> Result<Address> {
    allocate(SharedKind::HostUsm, context, Handle::NULL, properties, bytes, alignment)
}

pub fn clDeviceMemAllocINTEL(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    bytes: u64,
    alignment: u32,
) -> Result<Address> {
    allocate(SharedKind::DeviceUsm, context, device, properties, bytes, alignment)
}

pub fn clSharedMemAllocINTEL(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    bytes: u64,
    alignment: u32,
) -> Result<Address> {
    allocate(SharedKind::SharedUsm, context, device, properties, bytes, alignment)
}

pub fn clMemFreeINTEL(context: Handle<Context>, pointer: Address) -> Result {
    svm::clSVMFree(context, pointer)
}

pub fn clMemBlockingFreeINTEL(context: Handle<Context>, pointer: Address) -> Result {
    context.get()?;
    svm::free(current_function(), pointer, &Stack::here(), |shared| {
        schedule::wait_for_users(&shared.storage)
    })
}

pub fn clGetMemAllocInfoINTEL(
    context: Handle<Context>,
    pointer: Address,
    name: u32,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result {
    let context = context.get()?;
    let shared = shared::find(pointer.0).filter(|shared| {
        let is_own = shared.request.context.as_ptr() == Arc::as_ptr(&context);
        is_own && pointer.0 < shared.end() && !shared.is_freed()
    });
    let request = shared.as_ref().map(|shared| &shared.request);
    let info = match name {
        CL_MEM_ALLOC_TYPE_INTEL => match request.map(|request| request.kind) {
            Some(SharedKind::HostUsm) => CL_MEM_TYPE_HOST_INTEL.into(),
            Some(SharedKind::DeviceUsm) => CL_MEM_TYPE_DEVICE_INTEL.into(),
            Some(SharedKind::SharedUsm) => CL_MEM_TYPE_SHARED_INTEL.into(),
            _ => CL_MEM_TYPE_UNKNOWN_INTEL.into(),
        },
        CL_MEM_ALLOC_BASE_PTR_INTEL => shared.as_ref().map_or(0, |shared| shared.address).into(),
        CL_MEM_ALLOC_SIZE_INTEL => request.map_or(0, |request| request.bytes).into(),
        CL_MEM_ALLOC_DEVICE_INTEL => {
            request.and_then(|request| request.device).map_or(Handle::NULL, Device::handle).into()
        }
        _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
            request.map_or(0, |request| request.hints).into()
        }
        _ => unknown_query(name)?,
    };
    answer(info, room, value, size)
}

pub fn clSetKernelArgMemPointerINTEL(
    kernel: Handle<Kernel>,
    index: u32,
    pointer: Address,
) -> Result {
    arguments::clSetKernelArgSVMPointer(kernel, index, pointer)
}

pub fn clEnqueueMemcpyINTEL(
    queue: Handle<Queue>,
    blocking: cl_bool,
    to: Address,
    from: Address,
    bytes: u64,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?.blocking(blocking);
    command.copy_addresses(CL_COMMAND_MEMCPY_INTEL, to, from, bytes)
}

pub fn clEnqueueMemFillINTEL(
    queue: Handle<Queue>,
    to: Address,
    value: In<u8>,
    value_bytes: u64,
    bytes: u64,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    // SYCL fills with any type, whose alignment may be less than its size.
    command.fill_address(
        CL_COMMAND_MEMFILL_INTEL,
        to,
        pattern(value, value_bytes, 0, bytes)?,
        bytes,
    )
}

pub fn clEnqueueMemsetINTEL(
    queue: Handle<Queue>,
    to: Address,
    value: cl_int,
    bytes: u64,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    command.fill_address(CL_COMMAND_MEMFILL_INTEL, to, vec![value as u8], bytes)
}

pub fn clEnqueueMigrateMemINTEL(
    queue: Handle<Queue>,
    _pointer: Address,
    _bytes: u64,
    flags: u64,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    check_migration_flags(flags)?;
    command.submit(CL_COMMAND_MIGRATEMEM_INTEL, Work::Nothing)
}

pub fn clEnqueueMemAdviseINTEL(
    queue: Handle<Queue>,
    _pointer: Address,
    _bytes: u64,
    _advice: u32,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    Enqueue::new(queue, count, events, event)?.submit(CL_COMMAND_MEMADVISE_INTEL, Work::Nothing)
}

fn variable(
    command: &Enqueue,
    program: Handle<Program>,
    name: In<c_char>,
    offset: u64,
    bytes: u64,
) -> Result<Place> {
    let program = program.get()?;
    check_same(&command.queue.context, &program.context, "the program")?;
    let name = name.text().unwrap_or_default();
    let Some(allocation) = super::program::executable(&program)?.code.variable(&name) else {
        fail!(CL_INVALID_ARG_VALUE, "the program has no variable `{name}`")
    };
    let size = allocation.bytes();
    let fits = offset.saturating_add(bytes) <= size;
    ensure!(
        fits,
        CL_INVALID_VALUE,
        "{bytes} bytes at offset {offset} leave the {size} of `{name}`"
    );
    let address = allocation.address() + offset;
    let storage = Some(Arc::new(Storage::around(allocation, StorageKind::Variable)));
    Ok(Place { address, pitches: [0; 2], storage, owner: None })
}

pub fn clEnqueueReadGlobalVariableINTEL(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: In<c_char>,
    blocking: cl_bool,
    bytes: u64,
    offset: u64,
    host: Address,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?.blocking(blocking);
    let place = variable(&command, program, name, offset, bytes)?;
    let command_type = CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL;
    command.exchange(command_type, place, (host, [0; 2]), [bytes, 1, 1], false)
}

pub fn clEnqueueWriteGlobalVariableINTEL(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: In<c_char>,
    blocking: cl_bool,
    bytes: u64,
    offset: u64,
    host: Address,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?.blocking(blocking);
    let place = variable(&command, program, name, offset, bytes)?;
    let command_type = CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL;
    command.exchange(command_type, place, (host, [0; 2]), [bytes, 1, 1], true)
}
