//! Turns profiling on for every queue, and hides that from a program that did not ask for it.

use std::collections::BTreeMap;

use clscope_opencl_client::query;
use opencl_sys::*;
use parking_lot::RwLock;

use crate::hook::{Handle, Hook, hook};
use crate::vendor::Vendor;
use crate::{Record, record_file};

const PROPERTIES: u64 = CL_QUEUE_PROPERTIES as u64;

/// A queue's properties, as the program gave them.
struct Queue {
    flags: cl_command_queue_properties,
    /// The property list with its final zero. Empty if there was no list.
    list: Vec<u64>,
}

/// The queues by handle. A new queue replaces a released one with the same handle.
static QUEUES: RwLock<BTreeMap<u64, Queue>> = RwLock::new(BTreeMap::new());

pub fn is_out_of_order(queue: u64) -> bool {
    QUEUES
        .read()
        .get(&queue)
        .is_some_and(|it| it.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
}

fn has_hidden_profiling(queue: cl_command_queue) -> bool {
    QUEUES.read().get(&(queue as u64)).is_some_and(|it| it.flags & CL_QUEUE_PROFILING_ENABLE == 0)
}

/// A hook for a function that takes a list of properties.
macro_rules! with_list {
    ($kind:ident $name:ident) => {
        hook!($kind $name(context, device: Handle, list: *const u64, code: *mut cl_int) -> Handle,
        |vendor, real| {
            let asked = Queue::from_list(list);
            let queue = real(context, device, asked.with_profiling().as_ptr(), code);
            asked.remember(vendor, queue)
        })
    };
}

pub fn hooks() -> [Hook; 5] {
    [
        hook!(core clCreateCommandQueue(context, device: Handle, flags: u64, code: *mut cl_int) -> Handle,
        |vendor, real| {
            let queue = real(context, device, flags | CL_QUEUE_PROFILING_ENABLE, code);
            Queue { flags, list: Vec::new() }.remember(vendor, queue)
        }),
        with_list!(core clCreateCommandQueueWithProperties),
        with_list!(extension clCreateCommandQueueWithPropertiesKHR),
        hook!(core clGetCommandQueueInfo(queue, name: u32, room: usize, value: Handle, size: *mut usize)
        -> cl_int, |_, real| {
            let is_known = || real(queue, name, 0, Handle::default(), &mut 0) == CL_SUCCESS;
            if name == CL_QUEUE_PROPERTIES_ARRAY && has_hidden_profiling(queue) && is_known() {
                return answer(&QUEUES.read()[&(queue as u64)].list, room, value, size);
            }
            let code = real(queue, name, room, value, size);
            let has_flags = name == CL_QUEUE_PROPERTIES && code == CL_SUCCESS && !value.is_null();
            if has_flags && has_hidden_profiling(queue) {
                let flags = value.cast::<u64>();
                flags.write_unaligned(flags.read_unaligned() & !CL_QUEUE_PROFILING_ENABLE);
            }
            code
        }),
        hook!(core clGetEventProfilingInfo(event, name: u32, room: usize, value: Handle, size: *mut usize)
        -> cl_int, |vendor, real| {
            let queue = query!(vendor.api, clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE) as Handle);
            match queue.is_ok_and(has_hidden_profiling) {
                true => CL_PROFILING_INFO_NOT_AVAILABLE,
                false => real(event, name, room, value, size),
            }
        }),
    ]
}

/// # Safety
/// `room`, `value` and `size` must be the program's arguments to a `clGet*Info` function.
unsafe fn answer(words: &[u64], room: usize, value: Handle, size: *mut usize) -> cl_int {
    let bytes = size_of_val(words);
    if !value.is_null() && room < bytes {
        return CL_INVALID_VALUE;
    }
    // SAFETY: each pointer is null, or has room for what is written.
    unsafe {
        if !value.is_null() {
            value.copy_from(words.as_ptr().cast(), bytes);
        }
        size.as_mut().into_iter().for_each(|size| *size = bytes);
    }
    CL_SUCCESS
}

impl Queue {
    /// # Safety
    /// `start` must be null, or point to pairs of a name and a value that end with a zero.
    unsafe fn from_list(start: *const u64) -> Queue {
        // SAFETY: nothing is read past the zero.
        let list = unsafe {
            let end = || (0..).step_by(2).find(|&index| *start.add(index) == 0).unwrap_or(0);
            crate::hook::list(start, if start.is_null() { 0 } else { end() + 1 }).to_vec()
        };
        let flags =
            list.chunks_exact(2).find(|pair| pair[0] == PROPERTIES).map_or(0, |pair| pair[1]);
        Queue { flags, list }
    }

    fn with_profiling(&self) -> Vec<u64> {
        if self.flags & CL_QUEUE_PROFILING_ENABLE != 0 {
            return self.list.clone();
        }
        let others = self.list.chunks_exact(2).filter(|pair| pair[0] != PROPERTIES).flatten();
        let ours = [PROPERTIES, self.flags | CL_QUEUE_PROFILING_ENABLE, 0];
        others.copied().chain(ours).collect()
    }

    fn remember(self, vendor: &Vendor, queue: cl_command_queue) -> cl_command_queue {
        if !queue.is_null() {
            let (handle, (device, device_name)) = (queue as u64, vendor.device_of(queue));
            QUEUES.write().insert(handle, self);
            let (device, is_out_of_order) = (device as u64, is_out_of_order(handle));
            record_file::write(&Record::Queue { handle, device, device_name, is_out_of_order });
        }
        queue
    }
}
