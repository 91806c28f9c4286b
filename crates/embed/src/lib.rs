//! `cargo install` installs no shared library, so the binary carries its own.
//!
//! The library is an ordinary dependency of the binary, built once as both an `rlib` and a
//! `cdylib`. Cargo tells only the compiler where that is, so only a macro can find out.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use proc_macro::TokenStream;

/// Expands to the bytes of `libclscope_opencl.so` and a hash of them. There are no bytes when the
/// crate is only being checked.
#[proc_macro]
pub fn opencl_library(_: TokenStream) -> TokenStream {
    let rlib = std::env::args().find_map(|argument| {
        let path = argument.strip_prefix("clscope_opencl=")?;
        path.ends_with(".rlib").then(|| Path::new(path).with_extension("so"))
    });
    let code = match rlib.map(|path| (std::fs::read(&path), path)) {
        None => "(&[], 0)".to_owned(),
        Some((Ok(bytes), path)) => {
            let mut hasher = DefaultHasher::new();
            hasher.write(&bytes);
            format!("(include_bytes!({path:?}), {})", hasher.finish())
        }
        Some((Err(error), path)) => {
            format!("compile_error!({:?})", format!("cannot read {}: {error}", path.display()))
        }
    };
    code.parse().expect("the code is well formed")
}
