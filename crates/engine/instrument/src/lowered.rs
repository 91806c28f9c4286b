//! How the instrumented function represents each of the kernel's values.

use clscope_ir::Value;
use smallvec::SmallVec;

/// The values in the instrumented function that represent one value of the kernel.
#[derive(Clone)]
pub(crate) struct Lowered {
    /// The value itself, or for a pointer its offset in its object.
    pub value: Value,
    /// For a pointer, the address of its object's descriptor.
    pub object: Option<Value>,
    pub windows: SmallVec<[Window; 1]>,
    pub shadow: Shadow,
}

#[derive(Clone, Copy)]
pub(crate) struct Shadow {
    /// Where the undefined bits came from: see [`origin`]. It is 0 exactly when there are none.
    pub origin: Value,
    /// The mask of undefined bits. None if the value is either wholly defined or wholly undefined.
    pub bits: Option<Value>,
}

/// The bounds of an array inside an object, which a pointer into that array may not leave.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub start: Value,
    pub bytes: Value,
    /// The size of an element, or 0 if it is unknown.
    pub element: u64,
}

impl Lowered {
    pub(crate) fn descriptor(&self) -> Value {
        self.object.expect("the reader gives a pointer where one belongs")
    }
}
