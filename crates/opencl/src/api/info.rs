//! Answers to the `clGet*Info` queries.

use opencl_sys::{CL_NAME_VERSION_MAX_NAME_SIZE, cl_version};

use super::entry::Created;
use super::error::Result;
use super::handle::{Handle, Object};
use super::pointer::Out;

/// The answer to a query, as the bytes that the program gets.
#[derive(Default)]
pub struct Answer(pub Vec<u8>);

pub trait Info: Object + Sized {
    fn info(&self, handle: Handle<Self>, name: u32) -> Result<Answer>;
}

impl<T: Info> Handle<T> {
    pub fn query(self, name: u32, room: usize, value: Out<u8>, size: Out<usize>) -> Result {
        answer(self.get()?.info(self, name)?, room, value, size)
    }
}

pub fn answer(Answer(bytes): Answer, room: usize, value: Out<u8>, size: Out<usize>) -> Result {
    let needed = bytes.len();
    let fits = value.is_null() || needed <= room;
    ensure!(fits, CL_INVALID_VALUE, "the answer has {needed} bytes, and there is room for {room}");
    value.set_all(&bytes);
    size.set(needed);
    Ok(())
}

pub fn unknown_query(name: u32) -> Result<Answer> {
    fail!(CL_INVALID_VALUE, "{name:#x} is not a query that it answers")
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Answer {
            fn from(number: $type) -> Answer {
                Answer(number.to_ne_bytes().into())
            }
        }
    )*};
}

numbers!(i32, u32, u64, usize);

impl From<bool> for Answer {
    fn from(truth: bool) -> Answer {
        u32::from(truth).into()
    }
}

impl From<&str> for Answer {
    fn from(text: &str) -> Answer {
        Answer([text.as_bytes(), &[0]].concat())
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Answer {
        text.as_str().into()
    }
}

impl<T> From<Handle<T>> for Answer {
    fn from(handle: Handle<T>) -> Answer {
        handle.into_word().into()
    }
}

impl Answer {
    pub fn list<T: Into<Answer>>(items: impl IntoIterator<Item = T>) -> Answer {
        Answer(items.into_iter().flat_map(|item| item.into().0).collect())
    }

    /// A `cl_name_version`.
    pub fn name_version(name: &str, version: cl_version) -> Answer {
        let mut bytes = [&version.to_ne_bytes(), name.as_bytes()].concat();
        bytes.resize(size_of::<cl_version>() + CL_NAME_VERSION_MAX_NAME_SIZE, 0);
        Answer(bytes)
    }
}
