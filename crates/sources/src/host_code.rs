//! Turns addresses in host code into functions and lines, with binutils' `addr2line`.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use clscope_report::{Frame, Site};

use crate::search::is_system;

#[derive(Default)]
pub struct Symbols(HashMap<(String, u64), Vec<Frame>>);

impl Symbols {
    /// Replaces the site's host frames. A site without a line gets that of the user's innermost.
    pub fn resolve(&mut self, site: &mut Site) {
        if site.stack.iter().all(|frame| frame.host_address().is_none()) {
            return;
        }
        let mut stack = Vec::new();
        for frame in site.stack.drain(..) {
            let Some(address) = frame.host_address() else {
                stack.push(frame);
                continue;
            };
            let known = self.0.entry((frame.file, address));
            stack.extend_from_slice(known.or_insert_with_key(|(file, _)| frames(file, address)));
        }
        // What calls `main` is of no interest.
        if let Some(main) = stack.iter().position(|frame| frame.function == "main") {
            stack.truncate(main + 1);
        }
        if let Some(frame) = stack.iter().find(|frame| !frame.library).filter(|_| site.line == 0) {
            (site.file, site.line) = (frame.file.clone(), frame.line);
        }
        site.stack = stack;
    }
}

/// More than one where calls were inlined.
fn frames(object: &str, address: u64) -> Vec<Frame> {
    let unknown = Frame { file: object.to_owned(), library: true, ..Frame::default() };
    if is_runtime(object) {
        return vec![unknown];
    }
    let mut command = Command::new("addr2line");
    command.args(["--functions", "--inlines", "--demangle", "--exe", object]);
    let output = command.arg(format!("{address:#x}")).stdin(Stdio::null()).output();
    let output = output.map(|output| output.stdout).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let lines: Vec<_> = output.lines().collect();
    let frame = |pair: &[&str]| {
        let function = if pair[0] == "??" { String::new() } else { pair[0].to_owned() };
        let place =
            pair[1].split(" (discriminator").next().and_then(|place| place.rsplit_once(':'));
        match place.and_then(|(file, line)| Some((file, line.parse().ok().filter(|&n| n > 0)?))) {
            Some((file, line)) => {
                let folders = ["/include/sycl/", "/include/c++/", "/include/CL/"];
                let library =
                    is_system(Path::new(file)) || folders.iter().any(|f| file.contains(f));
                Frame { function, file: file.to_owned(), line, column: 0, library }
            }
            None => Frame { function, ..unknown.clone() },
        }
    };
    let frames: Vec<_> = lines.chunks_exact(2).map(frame).collect();
    if frames.is_empty() { vec![unknown] } else { frames }
}

/// These are large, so reading them is slow, and they are not the user's.
fn is_runtime(object: &str) -> bool {
    let name = object.rsplit('/').next().unwrap_or(object);
    let runtimes = ["libclscope", "libOpenCL", "libsycl", "libur_", "python", "libpython", "_cl."];
    name.contains(".so") && is_system(Path::new(object))
        || runtimes.iter().any(|r| name.starts_with(r))
}
