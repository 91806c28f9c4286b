//! The calls into Linux and its C library.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::{env, fs, mem, ptr};

use clscope_report::Frame;
use parking_lot::Mutex;

const MAX_FRAMES: usize = 48;
const PAGE: u64 = 4096;
/// Libraries that lie between the user's code and ours, by the start of their file names.
const RUNTIMES: &[&str] =
    &["libclscope", "libOpenCL", "libsycl", "libur_", "libc.so", "libstdc++", "ld-linux"];

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// The machine's memory, or the container's if that is less.
pub fn memory_bytes() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64;
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").unwrap_or_default();
    pages.saturating_mul(PAGE).min(container.trim().parse().unwrap_or(u64::MAX))
}

/// Writes through the C library's `stdout`, so that a kernel's output stays in order with the
/// program's.
pub fn write_stdout(text: &[u8]) {
    if !text.is_empty() {
        // SAFETY: the pointer and the length are those of `text`, and the stream locks itself.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}

/// Registers handlers that run on the thread that forks: one before the fork, and one in each
/// process after it.
pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the C library forgets the handlers before it unloads our code.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Returns the whole pages of a range to the system. They stay mapped, and read as zero.
///
/// # Safety
/// The range must be ours, and its contents no longer needed.
pub unsafe fn discard_pages(address: u64, bytes: u64) {
    let (start, end) = (address.next_multiple_of(PAGE), (address + bytes) / PAGE * PAGE);
    if start < end {
        // SAFETY: the caller owns the range, and no longer needs its contents.
        unsafe { libc::madvise(start as *mut c_void, (end - start) as usize, libc::MADV_DONTNEED) };
    }
}

pub fn return_addresses() -> Vec<u64> {
    let mut addresses = [ptr::null_mut(); MAX_FRAMES];
    // SAFETY: the length is that of the array.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), MAX_FRAMES as c_int) };
    addresses[..count as usize].iter().map(|&address| address as u64).collect()
}

/// The frames outside runtime libraries, each as an ELF file and an address within that file.
pub fn frames(return_addresses: &[u64]) -> Vec<Frame> {
    let frame = |address: u64| {
        let (path, bias) = object_file(address)?;
        let name = path.file_name()?.to_string_lossy();
        let is_runtime = RUNTIMES.iter().any(|runtime| name.starts_with(runtime));
        (!is_runtime).then(|| Frame::in_host_code(path.to_string_lossy().into(), address - bias))
    };
    // The search is slow, and a program may have a finding in each of many launches.
    static KNOWN: Mutex<BTreeMap<u64, Option<Frame>>> = Mutex::new(BTreeMap::new());
    let cached = |address: u64| {
        let known = KNOWN.lock().get(&address).cloned();
        known.unwrap_or_else(|| {
            let found = frame(address);
            KNOWN.lock().insert(address, found.clone());
            found
        })
    };
    return_addresses.iter().filter_map(|address| cached(address.checked_sub(1)?)).collect()
}

/// The ELF file that holds an address, and the file's load bias.
fn object_file(address: u64) -> Option<(PathBuf, u64)> {
    const RTLD_DL_LINKMAP: c_int = 2;
    #[repr(C)]
    struct LinkMap {
        bias: u64,
        name: *const libc::c_char,
    }
    let mut map = ptr::null_mut::<c_void>();
    // SAFETY: `dladdr1` fills both records, and a link map starts as ours does.
    let (name, bias) = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr1(address as *const c_void, &mut info, &mut map, RTLD_DL_LINKMAP);
        let map = map.cast::<LinkMap>().as_ref()?;
        (CStr::from_ptr(map.name).to_string_lossy(), map.bias)
    };
    let path = if name.is_empty() { env::current_exe() } else { std::path::absolute(&*name) };
    Some((path.ok()?, bias))
}

/// The address of a symbol in the process's global namespace.
pub fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}
