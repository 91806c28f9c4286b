//! Numbers the kernels. A C++ kernel's symbol may be thousands of characters long, so it is queried
//! and recorded only once.

use std::collections::{BTreeMap, HashMap};

use clscope_report::client::PerProcess;
use opencl_sys::cl_kernel;
use parking_lot::{Mutex, MutexGuard};

use crate::vendor::Vendor;
use crate::{Record, record_file};

#[derive(Default)]
struct Numbers {
    by_symbol: HashMap<String, usize>,
    by_handle: BTreeMap<usize, usize>,
}

/// The lock must not be held during a call to a driver.
fn numbers() -> MutexGuard<'static, Numbers> {
    static NUMBERS: PerProcess<Mutex<Numbers>> = PerProcess::new();
    NUMBERS.get(Mutex::default).lock()
}

pub fn number(vendor: &Vendor, kernel: cl_kernel) -> usize {
    if let Some(&known) = numbers().by_handle.get(&kernel.addr()) {
        return known;
    }
    let symbol = vendor.symbol_of(kernel);
    let Numbers { by_symbol, by_handle } = &mut *numbers();
    let next = by_symbol.len();
    let number = *by_symbol.entry(symbol).or_insert_with_key(|symbol| {
        record_file::write(&Record::Kernel { symbol: symbol.clone() });
        next
    });
    by_handle.insert(kernel.addr(), number);
    number
}

/// Call this when a kernel is created, since it may reuse the handle of a released one.
pub fn forget_handles() {
    numbers().by_handle.clear();
}
