//! Waits for the real device, without holding up a program that has yet to set a user event.

use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clscope_opencl_client::{call, query};
use opencl_sys::*;

use super::{Enqueue, STATE};

/// How long to wait for earlier commands while a user event may be holding them back.
const MAX_WAIT: Duration = Duration::from_secs(3);

impl Enqueue<'_> {
    pub fn wait_for_earlier_commands(&self) -> Result<()> {
        if !self.waits_for.is_empty() {
            self.wait_for(self.waits_for)?;
        }
        self.wait_for(&[])
    }

    /// Waits for these events, or for the whole queue if there are none.
    pub fn wait_for(&self, events: &[cl_event]) -> Result<()> {
        let (api, queue, mut marker) = (&self.vendor.api, self.queue, null_mut());
        let list = if events.is_empty() { null() } else { events.as_ptr() };
        call!(api, clEnqueueMarkerWithWaitList(queue, events.len() as u32, list, &mut marker))?;
        let wait = || {
            call!(api, clFlush(queue))?;
            let status =
                || query!(api, clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32);
            let began = Instant::now();
            while !STATE.lock().user_events.is_empty() && status()? > CL_COMPLETE {
                if began.elapsed() > MAX_WAIT {
                    bail!("it may be waiting for a user event, which the program sets only later");
                }
                std::thread::sleep(Duration::from_micros(200));
            }
            Ok(call!(api, clWaitForEvents(1, &marker))?)
        };
        let result = wait();
        call!(api, clReleaseEvent(marker))?;
        result
    }
}
