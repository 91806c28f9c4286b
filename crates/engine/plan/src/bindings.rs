//! Binds each of the kernel's objects to the memory that a launch supplies.

use clscope_analysis::{Kernel, Program};
use clscope_base::{Argument, Binding, Launch, Region};
use clscope_passes::Root;

/// The bindings of all the kernel's objects, indexed by object id.
pub fn bindings(program: &Program, kernel: &Kernel, launch: &Launch) -> Vec<Binding> {
    let bind = |root: Root| match root {
        Root::Argument(index) => match &launch.arguments[index as usize] {
            Argument::Pointer(region, start) => Some(Binding::to(region.clone(), *start)),
            Argument::Image(region, layout) => {
                Some(Binding { image: Some(*layout), ..Binding::to(region.clone(), 0) })
            }
            &Argument::Stray(address) => Some(Binding::stray(address)),
            &Argument::Local(bytes) => Some(Binding { bytes, ..Binding::default() }),
            Argument::Bytes(_) => None,
        },
        Root::Field { index, offset } => {
            let address = launch.arguments[index as usize].field(offset, 8);
            let region = launch.addresses.find(address);
            let start = address - region.as_ref().map_or(0, Region::address);
            Some(region.map_or(Binding::stray(address), |region| Binding::to(region, start)))
        }
        Root::Global(id) => program.region(id).map(|region| Binding::to(region, 0)),
        Root::Null | Root::Variable(_) => None,
    };
    let sized = |bytes: Option<u64>| Binding { bytes: bytes.unwrap_or(0), ..Binding::default() };
    kernel
        .objects
        .all
        .values()
        .map(|object| bind(object.root).unwrap_or(sized(object.bytes)))
        .collect()
}
