//! Recognises a SYCL program that has no SPIR-V, and so no kernel that we can run.

use std::fs::File;

use object::{Object, ObjectSection, ReadCache};

/// DPC++ puts the code for each target in a section whose name is this prefix and the target's.
const SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

/// Says how to rebuild the program, if it has SYCL kernels and none of them is SPIR-V.
pub fn advice(program: &str) -> Option<String> {
    let contents = ReadCache::new(File::open(which::which(program).ok()?).ok()?);
    let elf = object::File::parse(&contents).ok()?;
    let targets: Vec<_> =
        elf.sections().filter_map(|section| section.name().ok()?.strip_prefix(SECTION)).collect();
    let has_spirv = targets.iter().any(|target| target.split('-').next() == Some("spir64"));
    (!targets.is_empty() && !has_spirv).then(|| {
        format!(
            "`{program}` has SYCL kernels only for {}: add `spir64` to its `-fsycl-targets`, and \
             build it again",
            targets.join(" and ")
        )
    })
}
