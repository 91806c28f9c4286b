//! How generated code calls its routines.

use clscope_ir::{FunctionId, Value};
use clscope_passes::{MAX_CALL_DEPTH, MAX_CALL_VALUES};

/// A value takes at most six words: itself, its definedness, and a pointer's window and object.
const EXCHANGE_WORDS: usize = 6 * MAX_CALL_VALUES;

/// The calls of the work-item that is running. No work-item is suspended inside a routine, so a
/// thread needs only one of these.
#[repr(C)]
pub struct CallStack {
    /// The address of a table with each routine's code address, or 0 until it has been compiled.
    pub routines: u64,
    /// No call is made once the stack pointer is below this.
    pub stack_limit: u64,
    /// The work-item, and the address of its frame.
    pub item: u64,
    pub frame: u64,
    pub depth: u64,
    /// Not 0 while a work-item that has ended inside a routine returns from each call.
    pub is_unwinding: u64,
    /// The active calls from the outermost, each as [`CallStack::entry`] gives it.
    pub calls: [u64; MAX_CALL_DEPTH as usize],
    /// A call's arguments, and then its results.
    pub exchange: [u64; EXCHANGE_WORDS],
}

impl CallStack {
    pub fn new(routines: u64) -> Box<CallStack> {
        let (stack_limit, item, frame, depth, is_unwinding) = Default::default();
        let (calls, exchange) = ([0; _], [0; _]);
        Box::new(CallStack {
            routines,
            stack_limit,
            item,
            frame,
            depth,
            is_unwinding,
            calls,
            exchange,
        })
    }

    pub fn entry(callee: FunctionId, call: Value) -> u64 {
        u64::from(callee.as_u32()) << 32 | u64::from(call.as_u32())
    }

    /// Each active call's routine and instruction, from the innermost.
    pub fn active(&self) -> impl Iterator<Item = (FunctionId, Value)> {
        let split = |&entry: &u64| {
            (FunctionId::from_u32((entry >> 32) as u32), Value::from_u32(entry as u32))
        };
        self.calls[..self.depth as usize].iter().rev().map(split)
    }
}
