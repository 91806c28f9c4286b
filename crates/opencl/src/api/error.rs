//! An error code with its cause.

use opencl_sys::cl_int;

pub struct Error {
    pub code: cl_int,
    /// The code's name in the C headers.
    pub name: &'static str,
    pub reason: String,
    /// A handle that the function returns despite the error, as `clLinkProgram` does.
    pub handle: usize,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::api::error::Error {
            code: opencl_sys::$code,
            name: stringify!($code),
            reason: format!($($reason)+),
            handle: 0,
        }
    };
}

macro_rules! fail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => fail!($($error)+),
        }
    };
}
