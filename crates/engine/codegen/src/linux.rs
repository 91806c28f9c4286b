//! The loaded file that holds this code: its address, and the build that it came from.
#![allow(unsafe_code)]

unsafe extern "C" {
    /// The linker puts this at the file's first page, which holds its headers and its notes.
    static __ehdr_start: [u8; 4096];
}

pub fn image_address() -> u64 {
    (&raw const __ehdr_start).addr() as u64
}

/// The linker's hash of the whole file. None if it has made none.
pub fn build_id() -> Option<&'static [u8]> {
    const TYPE_AND_OWNER: &[u8] = b"\x03\0\0\0GNU\0";
    // SAFETY: the page is mapped, read-only, for as long as this code is.
    let page = unsafe { &__ehdr_start };
    (0..page.len()).step_by(4).find_map(|at| {
        let (length, rest) = page[at..].split_first_chunk()?;
        let id = rest.strip_prefix(TYPE_AND_OWNER)?.get(..u32::from_le_bytes(*length) as usize);
        id.filter(|id| !id.is_empty())
    })
}
