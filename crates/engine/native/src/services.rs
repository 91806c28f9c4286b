//! Serves the requests of unchecked code.
//!
//! These functions trust the kernel's pointers. They run on the work-item's stack, so that a tool
//! which catches a bad access here also shows the kernel's line.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io::{self, Write};
use std::{process, ptr, slice};

use clscope_abi::describe_image;
use clscope_base::{Argument, raw};
use clscope_builtins::image::Coordinates;
use clscope_builtins::{combine, printf};
use clscope_ir::sync::{Collective, scope};
use clscope_ir::{ImageOp, PrintfArgument, Space};

use crate::abi::Request;
use crate::fiber::{Fiber, Pause, Rendezvous};

/// How many atomic or volatile accesses a work-item that may be spinning makes before it yields.
const SPIN_LIMIT: u32 = 64;

/// # Safety
/// Only generated code may call this, with its work-item and a request's number and words.
pub(crate) unsafe extern "C" fn serve(fiber: &mut Fiber, number: u64, words: *mut u64) {
    let (request, count) = &fiber.run.library.tables.calls[number as usize];
    // SAFETY: the caller's promise.
    let words = unsafe { slice::from_raw_parts_mut(words, *count) };
    match *request {
        Request::Barrier => fiber.barrier(words[0]),
        Request::AsyncWait => fiber.barrier(scope::GROUP.into()),
        Request::AsyncCopy { element } => words[0] = fiber.copy(element.into(), words),
        Request::Collective(collective) => fiber.collective(collective, words, number),
        Request::Yield | Request::Step { polls: true } if fiber.poll() => {
            fiber.wait(Pause::Yielding)
        }
        Request::Step { .. } if fiber.is_contended(words[0]) => fiber.wait(Pause::Step),
        Request::Yield | Request::Step { .. } => {}
        Request::SyncBeforeReturn if words.first() == Some(&fiber.item.pauses) => {}
        Request::SyncBeforeReturn => fiber.wait(Pause::BeforeReturn),
        Request::Update(how, ty) => {
            let change = |old| Some(combine(how, ty, old, words[1]));
            // SAFETY: unchecked code trusts the kernel's pointers.
            let (Ok(old) | Err(old)) = unsafe { raw::update(words[0], ty.bytes(), change) };
            words[0] = old;
        }
        Request::SpaceOf => words[0] = fiber.space_of(words[0]) as u64,
        Request::Printf(ref shapes) => words[0] = fiber.printf(shapes, words),
        Request::Image(op) => {
            let results = image(op, words);
            words[..4].copy_from_slice(&results);
        }
        Request::AssertionFailed => fiber.fail_assertion(words[0]),
    }
}

fn string<'a>(address: u64) -> &'a [u8] {
    // SAFETY: unchecked code trusts the kernel's pointers.
    if address == 0 { b"(null)" } else { unsafe { CStr::from_ptr(address as _) }.to_bytes() }
}

impl Fiber<'_> {
    /// Counts a read that may be polling. Returns whether it is time to yield.
    fn poll(&mut self) -> bool {
        self.polls = self.polls.wrapping_add(1);
        self.run.spins && self.polls.is_multiple_of(SPIN_LIMIT)
    }

    fn is_contended(&self, address: u64) -> bool {
        // SAFETY: the group outlives its work-items.
        let contended = unsafe { &*self.contended };
        contended.iter().any(|range| range.contains(&address)) && !self.is_private(address)
    }

    fn barrier(&mut self, scope: u64) {
        let is_of_group = scope <= scope::GROUP.into();
        let rendezvous = Rendezvous { is_of_group, is_uniform: true, site: None, collective: None };
        self.wait(Pause::Rendezvous(rendezvous));
    }

    fn collective(&mut self, collective: Collective, words: &mut [u64], number: u64) {
        self.wait(Pause::Rendezvous(Rendezvous {
            is_of_group: words[0] <= scope::GROUP.into(),
            is_uniform: collective.uniform,
            site: Some(number),
            collective: Some((collective, words)),
        }));
    }

    /// Waits for the whole group, then has the first work-item make the copy. Returns the copy's
    /// event.
    fn copy(&mut self, element: u64, words: &[u64]) -> u64 {
        let [to, from, count, to_stride, from_stride, event] = std::array::from_fn(|at| words[at]);
        self.barrier(scope::GROUP.into());
        for index in (0..count).take_while(|_| self.item.linear_id == 0) {
            let at = |base: u64, stride: u64| {
                base.wrapping_add(index.wrapping_mul(stride).wrapping_mul(element)) as *mut u8
            };
            // SAFETY: unchecked code trusts the kernel's pointers.
            unsafe { ptr::copy(at(from, from_stride), at(to, to_stride), element as usize) }
        }
        event.max(1)
    }

    #[inline(never)]
    fn is_private(&self, address: u64) -> bool {
        let marker = 0u8;
        (ptr::from_ref(&marker) as u64..self.stack_top).contains(&address)
    }

    fn space_of(&self, address: u64) -> Space {
        // SAFETY: the group outlives its work-items.
        let locals = unsafe { &*self.locals };
        if self.is_private(address) {
            Space::Private
        } else if locals.iter().any(|local| (local.start..=local.end).contains(&address)) {
            Space::Local
        } else {
            Space::Global
        }
    }

    fn printf(&self, shapes: &[PrintfArgument], words: &[u64]) -> u64 {
        let mut rest = words[1..].iter().copied();
        let mut argument = |shape: &PrintfArgument| printf::Argument {
            ty: shape.ty,
            lanes: rest.by_ref().take(shape.lanes.into()).collect(),
        };
        let arguments: Vec<_> = shapes.iter().map(&mut argument).collect();
        let mut string_at = |index: usize| string(arguments[index].lanes[0]).to_vec();
        let mut text = Vec::new();
        let outcome = printf::format(string(words[0]), &arguments, &mut string_at, &mut text);
        (self.run.device.print)(&text);
        if outcome.is_ok() { 0 } else { u64::MAX }
    }

    /// Aborts the process, as a failed assertion in host code does, which stops a debugger there.
    fn fail_assertion(&self, condition: u64) -> ! {
        let (kernel, condition) = (self.run.name, String::from_utf8_lossy(string(condition)));
        let id = &self.item.shown[0][..self.item.dimensions as usize];
        let who = format!("work-item {id:?} of kernel `{kernel}`");
        let _ = writeln!(io::stderr(), "clscope: assertion `{condition}` failed in {who}");
        process::abort()
    }
}

/// Outside the image a read gives zeros and a write is dropped, as on a GPU.
fn image(op: ImageOp, words: &[u64]) -> [u64; 4] {
    // SAFETY: an image is passed as the address of its argument, which outlives the launch.
    let Some(Argument::Image(region, layout)) = (unsafe { (words[0] as *const Argument).as_ref() })
    else {
        return [0; 4];
    };
    let texel = |offset: u64| {
        let start = (region.address() + offset) as *mut u8;
        // SAFETY: the layout gives only offsets within the image.
        unsafe { slice::from_raw_parts_mut(start, layout.texel_bytes() as usize) }
    };
    let position = |first: usize| std::array::from_fn(|axis| words[first + axis] as i32);
    let mut read = |offset| layout.read(texel(offset));
    let lanes = match op {
        ImageOp::Query(property) => return [describe_image(layout, property); 4],
        ImageOp::Sample { float_coordinates, .. } => {
            let at = match float_coordinates {
                true => Coordinates::Float(position(2).map(|bits| f32::from_bits(bits as u32))),
                false => Coordinates::Integer(position(2)),
            };
            layout.sample(words[1] as u32, at, &mut read).ok()
        }
        ImageOp::Read(_) => layout.texel_offset(position(1)).map(read),
        ImageOp::Write(_) => {
            if let Some(offset) = layout.texel_offset(position(1)) {
                layout.write(std::array::from_fn(|lane| words[4 + lane] as u32), texel(offset));
            }
            None
        }
    };
    lanes.unwrap_or_default().map(u64::from)
}
