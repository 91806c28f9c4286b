//! Macros for OpenCL functions that differ in little but their names. Each needs a Rust function of
//! its own, since messages take the name from that.

/// Defines the plain retain, release and info functions of one kind of object.
macro_rules! object_functions {
    ($type:ty: $($job:ident $name:ident),+) => { $(object_functions!(@$job $name $type);)+ };
    (@retain $name:ident $type:ty) => {
        pub fn $name(handle: Handle<$type>) -> Result {
            handle.retain()
        }
    };
    (@release $name:ident $type:ty) => {
        pub fn $name(handle: Handle<$type>) -> Result {
            handle.release().map(drop)
        }
    };
    (@query $name:ident $type:ty) => {
        pub fn $name(
            handle: Handle<$type>,
            name: u32,
            room: usize,
            value: Out<u8>,
            size: Out<usize>,
        ) -> Result {
            handle.query(name, room, value, size)
        }
    };
}

/// Defines several functions with one signature and body. In each, `$variable` is bound to the
/// value listed for that function.
macro_rules! same_signature {
    ($variable:ident { $($name:ident => $value:expr,)+ } fn $parameters:tt -> $result:ty $body:block) => {$(
        pub fn $name $parameters -> $result {
            let $variable = $value;
            $body
        }
    )+};
}
