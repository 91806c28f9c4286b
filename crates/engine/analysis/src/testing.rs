//! Kernels for this crate's tests, whose instructions are found by the arguments that they access.

use std::sync::Arc;

use clscope_ir::access::Effect;
use clscope_passes::{Inlining, Root};

use crate::dependence::Point;
use crate::kernel::{Kernel, KernelIndex};

/// Analyses a kernel with this body. Its parameters are the `global int *` pointers `a` to `f`
/// and the integer `n`.
pub fn kernel(body: &str) -> Kernel {
    let pointers: String = ('a'..='f').map(|name| format!("global int *{name}, ")).collect();
    let source = format!("kernel void k({pointers}int n) {{ {body} }}");
    let module = clscope_testing::compile(&source, "-cl-std=CL3.0");
    Kernel::new(Arc::new(module), KernelIndex::Kernel(0), Inlining::WhereItPays).unwrap()
}

/// The kernel's only access with this effect through the parameter `name`.
pub fn access(kernel: &Kernel, effect: Effect, name: char) -> Point {
    let (function, root) = (&kernel.function, Root::Argument(name as u32 - 'a' as u32));
    let mut found = Vec::new();
    for &block in &kernel.cfg.order {
        for &value in &function[block].insts {
            let inst = &function[value];
            if inst.accesses().iter().any(|it| {
                it.effect == effect
                    && kernel.pointers.targets[inst.args[it.pointer]].only() == Some(root)
            }) {
                found.push(Point { block, value: Some(value) });
            }
        }
    }
    assert_eq!(found.len(), 1, "accesses through `{name}`");
    found[0]
}
