//! Findings about handles that are used after their release.

use clscope_report::{Finding, Kind};

use super::wording::{finding, report};
use crate::core::host::Stack;

#[cold]
pub fn released_handle(function: &str, noun: &str, released: &Stack) {
    let mut sites = vec![Stack::here().site(format!("passed to `{function}`"))];
    if !matches!(released, Stack::Unknown) {
        sites.push(released.site("its last reference was released"));
    }
    let message = format!("`{function}` is given a released {noun}");
    let help = format!("release the {noun} after its last use, once for each reference");
    report(finding(Kind::ApiMisuse, message, sites, &help));
}

#[cold]
pub fn released_argument(kernel: &str, parameter: &str) {
    let message = format!("the memory object in `{parameter}` was released before the launch");
    let sites = vec![Stack::here().site("the kernel is enqueued")];
    let help = "setting an argument doesn't retain it: release it after the launch is enqueued";
    let finding = finding(Kind::ApiMisuse, message, sites, help);
    report(Finding { kernel: Some(kernel.into()), object: Some(parameter.into()), ..finding });
}
