//! Unchecked operations on plain `I64` addresses, which only instrumented code holds.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine {
    /// The address of the record that the code was called with.
    Context,
    /// (address): memory that doesn't change while the code runs, and is always readable.
    Fixed(i32),
    /// (address)
    Load(i32),
    /// (address, value)
    Store(i32),
    /// (address, expected, new): gives the old value, atomically.
    CompareSwap,
    /// (address, value): gives the old value, atomically.
    FetchAdd,
    /// (work-item): calls the run-time with this request. Operands and results go through the context.
    /// In a kernel that is not yet instrumented it has no operand, and marks a debugger's probe.
    Request(u32),
    /// The work-item stops here, and goes on when the code is called with this number.
    Suspend(u32),
}
