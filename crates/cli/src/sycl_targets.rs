//! Recognises a SYCL program that has no SPIR-V, and so no kernel that we can run.

use std::process::{Command, Stdio};

/// DPC++ gives each target's code a section with this before the target's name.
const SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

/// Says how to rebuild the program, if it needs that.
pub fn advice(program: &str) -> Option<String> {
    let mut readelf = Command::new("readelf");
    readelf.args(["--section-headers", "--wide"]).arg(which::which(program).ok()?);
    let sections = readelf.stdin(Stdio::null()).output().ok()?.stdout;
    let sections = String::from_utf8_lossy(&sections);
    let targets: Vec<_> =
        sections.split_whitespace().filter_map(|word| word.strip_prefix(SECTION)).collect();
    let has_spirv = targets.iter().any(|target| target.split('-').next() == Some("spir64"));
    (!targets.is_empty() && !has_spirv).then(|| {
        format!(
            "`{program}` has SYCL kernels only for {}: add `spir64` to its `-fsycl-targets`, and \
             build it again",
            targets.join(" and ")
        )
    })
}
