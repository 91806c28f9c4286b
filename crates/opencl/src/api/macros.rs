//! Macros for the functions that differ in little but their names. Each needs an item of its own,
//! since reports take the name from that.

/// Retaining, releasing and asking about one kind of object, where these have nothing special.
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

/// Functions with the same parameters and body. In each, the variable has that function's value.
macro_rules! same_signature {
    ($variable:ident { $($name:ident => $value:expr,)+ } fn $parameters:tt -> $result:ty $body:block) => {$(
        pub fn $name $parameters -> $result {
            let $variable = $value;
            $body
        }
    )+};
}
