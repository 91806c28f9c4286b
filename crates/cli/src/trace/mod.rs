//! Builds a timeline from what each process recorded, on one clock and with readable kernel names.

mod chrome;
mod clock;
mod summary;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use clscope_capture::Signature;
use clscope_interposer::{Record, Times, Work};
use clscope_report::selects_kernel;

use crate::interposed::Run;
pub use chrome::chrome;
use clock::Clock;
pub use summary::summary;

pub struct Timeline {
    pub processes: Vec<Process>,
    /// Every kernel that was launched, whether or not `--kernel` selects it.
    pub launched: HashSet<Rc<str>>,
}

#[derive(Default)]
pub struct Process {
    id: u32,
    name: String,
    queues: Vec<Queue>,
    calls: Vec<Call>,
    pub commands: Vec<Command>,
    /// The clock of each device.
    clocks: HashMap<u64, Clock>,
}

struct Queue {
    device: u64,
    device_name: String,
    is_out_of_order: bool,
}

struct Call {
    name: Cow<'static, str>,
    thread: u32,
    start: u64,
    end: u64,
}

pub struct Command {
    pub name: Rc<str>,
    work: Work,
    /// `queue` and `call` are indices into the process's lists.
    queue: usize,
    call: usize,
    pub has_ended: bool,
    /// The command's times, corrected so that none is before the previous one.
    pub times: Option<Times>,
}

/// Gives kernels readable names, which differ for different symbols.
#[derive(Default)]
struct Names {
    modules: Vec<Vec<u8>>,
    from_modules: Option<HashMap<String, Signature>>,
    by_symbol: HashMap<String, Rc<str>>,
    taken: HashSet<Rc<str>>,
}

impl Timeline {
    pub fn new(run: Run, kernels: &[String]) -> Timeline {
        let mut names = Names { modules: run.modules, ..Names::default() };
        let mut timeline = Timeline { processes: Vec::new(), launched: HashSet::new() };
        for records in run.records_by_process {
            let mut process = Process::read(records, &mut names);
            process.set_clocks();
            let launches = process.commands.iter().filter(|command| command.is_kernel());
            timeline.launched.extend(launches.map(|command| command.name.clone()));
            process
                .commands
                .retain(|command| !command.is_kernel() || selects_kernel(kernels, &command.name));
            timeline.processes.extend((!process.calls.is_empty()).then_some(process));
        }
        timeline
    }
}

impl Process {
    fn read(records: Vec<Record>, names: &mut Names) -> Process {
        let mut process = Process::default();
        let (mut kernels, mut queues, mut commands) = (Vec::new(), HashMap::new(), HashMap::new());
        for record in records {
            match record {
                Record::Process { id, name, .. } => (process.id, process.name) = (id, name),
                Record::Queue { handle, device, device_name, is_out_of_order } => {
                    queues.insert(handle, process.queues.len());
                    process.queues.push(Queue { device, device_name, is_out_of_order });
                }
                Record::Kernel { symbol } => kernels.push(names.of(symbol)),
                Record::Call { name, thread, start, end, command } => {
                    let call = process.calls.len();
                    process.calls.push(Call { name, thread, start, end });
                    let Some(clscope_interposer::Command { id, queue, work }) = command else {
                        continue;
                    };
                    let name = match &work {
                        Work::Kernel { kernel, .. } => kernels.get(*kernel).cloned(),
                        Work::Transfer { kind, .. } => Some(Rc::from(&**kind)),
                    };
                    // A forked child uses its parent's queues.
                    let queue = *queues.entry(queue).or_insert_with(|| {
                        let device_name = "inherited".into();
                        process.queues.push(Queue {
                            device: queue,
                            device_name,
                            is_out_of_order: false,
                        });
                        process.queues.len() - 1
                    });
                    commands.insert(id, process.commands.len());
                    let (name, has_ended, times) = (name.unwrap_or_default(), false, None);
                    process.commands.push(Command { name, work, queue, call, has_ended, times });
                }
                Record::Ended { command, times } => {
                    if let Some(index) = commands.remove(&command) {
                        let command = &mut process.commands[index];
                        (command.has_ended, command.times) = (true, times.and_then(in_order));
                    }
                }
                _ => {}
            }
        }
        process
    }

    fn set_clocks(&mut self) {
        let mut samples = HashMap::<u64, Vec<(u64, u64)>>::new();
        for command in &self.commands {
            let sample = command.times.map(|[queued, ..]| (queued, self.calls[command.call].start));
            samples.entry(self.queues[command.queue].device).or_default().extend(sample);
        }
        self.clocks = samples.into_iter().map(|(device, it)| (device, Clock::new(it))).collect();
    }
}

/// Makes a command's times monotonic. Some drivers leave the queued and submitted times at zero,
/// and give no times at all for a command that did nothing.
fn in_order([queued, submitted, start, end]: Times) -> Option<Times> {
    let start = [start, end, submitted, queued].into_iter().find(|&time| time != 0)?;
    let before = |time: u64, later: u64| if time == 0 { later } else { time.min(later) };
    let submitted = before(submitted, start);
    Some([before(queued, submitted), submitted, start, end.max(start)])
}

impl Command {
    pub fn is_kernel(&self) -> bool {
        matches!(self.work, Work::Kernel { .. })
    }
}

impl Names {
    fn of(&mut self, symbol: String) -> Rc<str> {
        if let Some(name) = self.by_symbol.get(&symbol) {
            return name.clone();
        }
        let mut name = clscope_spirv::kernel_name(&symbol);
        if name != symbol {
            let read = || self.modules.iter().flat_map(|it| Signature::all_in(&[it])).collect();
            let known = self.from_modules.get_or_insert_with(read).get(&symbol);
            name = known.map_or(name, |signature| signature.name.clone());
        }
        let numbered = (2..).map(|number| format!("{name}#{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered).map(Rc::<str>::from);
        let name = candidates.find(|name| self.taken.insert(name.clone())).unwrap_or_default();
        self.by_symbol.insert(symbol, name.clone());
        name
    }
}
