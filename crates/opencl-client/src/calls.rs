//! Calls to one driver, straight through its dispatch table.

pub use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
use opencl_sys::{CL_SUCCESS, cl_int};

#[derive(Debug, thiserror::Error)]
#[error("{function} returned {code}")]
pub struct Failure {
    pub function: &'static str,
    pub code: cl_int,
}

pub fn check(function: &'static str, code: cl_int) -> Result<(), Failure> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Failure { function, code }) }
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
}

/// Calls a function that returns an error code. Handles must be live, and each pointer must come
/// with its own length.
#[macro_export]
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let code = match $api.$function {
            // SAFETY: the macro's user keeps the handles live and the lengths right.
            Some(function) => unsafe { function($($argument),*) },
            None => opencl_sys::CL_INVALID_OPERATION,
        };
        $crate::check(stringify!($function), code)
    }};
}

/// Like [`call`], for a function that returns a handle and whose last parameter is `errcode_ret`.
#[macro_export]
macro_rules! create {
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let mut code = opencl_sys::CL_INVALID_OPERATION;
        let handle = match $api.$function {
            // SAFETY: as in `call`.
            Some(function) => unsafe { function($($argument),*, &mut code) },
            None => std::ptr::null_mut(),
        };
        $crate::check(stringify!($function), code).map(|()| handle)
    }};
}

/// Calls a `clGet*Info` function. With `as TYPE` it returns a value of that type, and without it
/// the answer's bytes.
#[macro_export]
macro_rules! query {
    ($api:expr, $function:ident($($argument:expr),*) as $ty:ty) => {{
        let mut answer = <$ty>::default();
        let (size, place) = (size_of::<$ty>(), (&raw mut answer).cast());
        $crate::call!($api, $function($($argument),*, size, place, std::ptr::null_mut()))
            .map(|()| answer)
    }};
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let mut size = 0;
        $crate::call!($api, $function($($argument),*, 0, std::ptr::null_mut(), &mut size)).and_then(|()| {
            let mut bytes = vec![0u8; size];
            let place = bytes.as_mut_ptr().cast();
            $crate::call!($api, $function($($argument),*, size, place, std::ptr::null_mut()))
                .map(|()| bytes)
        })
    }};
}
