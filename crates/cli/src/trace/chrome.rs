//! The Chrome trace format: a track for each host thread, and one for each queue.

use std::io::{self, Write};

use clscope_interposer::{Sizes, Times, Work};
use serde_json::{Value, json};

use super::{Command, Process, Timeline};

const VERSION: u32 = 1;
/// The id of the first queue track, which is above every thread's id.
const FIRST_TRACK: u64 = 1 << 23;

struct Writer<'a> {
    file: &'a mut dyn Write,
    /// The host's time at the start of the trace.
    origin: u64,
    events: u64,
    tracks: u64,
}

/// One of a queue's tracks. A queue may need several, since viewers cannot show overlapping
/// commands on one.
struct Track {
    id: u64,
    /// When the track's last command ends, on the device's clock and on the host's.
    free: (u64, u64),
}

pub fn chrome(timeline: &Timeline, file: &mut dyn Write) -> io::Result<()> {
    let calls = timeline.processes.iter().flat_map(|process| &process.calls);
    let origin = calls.map(|call| call.start).min().unwrap_or(0);
    let mut writer = Writer { file, origin, events: 0, tracks: 0 };
    write!(
        writer.file,
        r#"{{"otherData":{{"version":{VERSION}}},"displayTimeUnit":"ns","traceEvents":["#
    )?;
    timeline.processes.iter().try_for_each(|process| writer.process(process))?;
    writeln!(writer.file, "\n]}}")
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

impl Writer<'_> {
    fn event(&mut self, event: Value) -> io::Result<()> {
        self.events += 1;
        writeln!(self.file, "{}", if self.events > 1 { "," } else { "" })?;
        Ok(serde_json::to_writer(&mut self.file, &event)?)
    }

    fn time(&self, host: u64) -> f64 {
        microseconds(host.saturating_sub(self.origin))
    }

    fn name(&mut self, what: &str, pid: u32, tid: u64, name: &str) -> io::Result<()> {
        self.event(json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}))
    }

    fn process(&mut self, process: &Process) -> io::Result<()> {
        let pid = process.id;
        self.name("process_name", pid, pid.into(), &process.name)?;
        let mut threads = std::collections::HashSet::new();
        for call in &process.calls {
            if threads.insert(call.thread) {
                self.name("thread_name", pid, call.thread.into(), "host")?;
            }
            let (ts, dur) = (self.time(call.start), microseconds(call.end - call.start));
            self.event(json!({
                "ph": "X", "cat": "host", "name": call.name, "pid": pid, "tid": call.thread, "ts": ts, "dur": dur,
            }))?;
        }
        let mut timed: Vec<_> =
            process.commands.iter().filter_map(|it| Some((it, it.times?))).collect();
        timed.sort_by_key(|(command, times)| (command.queue, times[2]));
        for commands in timed.chunk_by(|a, b| a.0.queue == b.0.queue) {
            let mut tracks = Vec::new();
            for &(command, times) in commands {
                self.command(process, command, times, &mut tracks)?;
            }
        }
        Ok(())
    }

    fn command(
        &mut self,
        process: &Process,
        command: &Command,
        [queued, submitted, start, end]: Times,
        tracks: &mut Vec<Track>,
    ) -> io::Result<()> {
        let (pid, queue, call) =
            (process.id, &process.queues[command.queue], &process.calls[command.call]);
        let index = tracks.iter().position(|track| track.free.0 <= start).unwrap_or(tracks.len());
        if index == tracks.len() {
            self.tracks += 1;
            tracks.push(Track { id: FIRST_TRACK + self.tracks, free: (0, 0) });
            let order = if queue.is_out_of_order { ", out of order" } else { "" };
            let name = format!("queue {}{order}: {}", command.queue + 1, queue.device_name);
            self.name("thread_name", pid, tracks[index].id, &name)?;
        }
        let track = &mut tracks[index];
        let began =
            process.clocks[&queue.device].host_time(start).max(track.free.1).max(call.start);
        track.free = (end, began.saturating_add(end - start));

        let earlier = |time: u64| self.time(began.saturating_sub(start - time));
        let mut args = json!({"queued_us": earlier(queued), "submitted_us": earlier(submitted)});
        let category = match &command.work {
            Work::Kernel { global, local, .. } => {
                let text = |sizes: &Sizes| {
                    Vec::from_iter(sizes.iter().flatten().map(usize::to_string)).join(" x ")
                };
                args["global_size"] = text(global).into();
                args["local_size"] = local[0].map_or("any".into(), |_| text(local)).into();
                "kernel"
            }
            Work::Transfer { bytes, .. } => {
                bytes.iter().for_each(|&bytes| args["bytes"] = bytes.into());
                "transfer"
            }
        };
        let (tid, ts, dur, id) =
            (track.id, self.time(began), microseconds(end - start), self.events);
        self.event(json!({
            "ph": "X", "cat": category, "name": &*command.name, "pid": pid, "tid": tid, "ts": ts,
            "dur": dur, "args": args,
        }))?;
        // An arrow from the call to the command.
        self.event(json!({
            "ph": "s", "cat": "flow", "name": "enqueue", "id": id, "pid": pid, "tid": call.thread,
            "ts": self.time(call.start),
        }))?;
        self.event(json!({
            "ph": "f", "bp": "e", "cat": "flow", "name": "enqueue", "id": id, "pid": pid, "tid": tid, "ts": ts,
        }))
    }
}
