//! Reads and writes of scalars at raw addresses. Sizes are 1, 2, 4 or 8 bytes.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// # Safety
/// The bytes must be readable.
#[inline]
pub unsafe fn read(address: u64, bytes: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => (address as *const u8).read().into(),
            2 => (address as *const u16).read_unaligned().into(),
            4 => (address as *const u32).read_unaligned().into(),
            _ => (address as *const u64).read_unaligned(),
        }
    }
}

/// # Safety
/// The bytes must be writable.
#[inline]
pub unsafe fn write(address: u64, bytes: u64, bits: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => (address as *mut u8).write(bits as u8),
            2 => (address as *mut u16).write_unaligned(bits as u16),
            4 => (address as *mut u32).write_unaligned(bits as u32),
            _ => (address as *mut u64).write_unaligned(bits),
        }
    }
}

/// Updates a scalar, atomically if it is aligned. Returns the old value: as `Ok` if `change` gave a
/// new value, and as `Err` otherwise.
///
/// # Safety
/// The bytes must be readable, and writable if `change` ever gives a value.
pub unsafe fn update(
    address: u64,
    bytes: u64,
    change: impl Fn(u64) -> Option<u64>,
) -> Result<u64, u64> {
    macro_rules! update_as {
        ($atomic:ty) => {
            <$atomic>::from_ptr(address as *mut _)
                .fetch_update(SeqCst, SeqCst, |old| change(old.into()).map(|new| new as _))
                .map(Into::into)
                .map_err(Into::into)
        };
    }
    // SAFETY: the caller's promise, and the test of alignment.
    unsafe {
        match bytes {
            _ if !address.is_multiple_of(bytes) => {
                let old = read(address, bytes);
                change(old).map(|new| write(address, bytes, new)).map(|()| old).ok_or(old)
            }
            1 => update_as!(AtomicU8),
            2 => update_as!(AtomicU16),
            4 => update_as!(AtomicU32),
            _ => update_as!(AtomicU64),
        }
    }
}
