//! The debugger as a page in a browser. A thread serves HTTP, and hands each of the page's calls
//! to the thread that has the session.

mod breaking;
mod calls;
mod gate;
mod journal;
mod server;
mod state;

use std::collections::{BTreeSet, VecDeque};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use clscope_launcher::Ending;
use clscope_results::FOUND_ERROR;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::session::{News, Program, Session};
use super::streams::Streams;
use calls::Job;
use gate::Gate;
use journal::Journal;
use server::Server;

struct Host {
    program: Program,
    session: Session,
    server: Server,
    streams: Streams,
    journal: Journal,
    /// Calls that have come, and have yet to be answered.
    jobs: VecDeque<Job>,
    /// It changes whenever answers may: at each stop, and when a value is set.
    epoch: u64,
    /// A finding and one of its sites, to go to once its launch has begun.
    errand: Option<(usize, usize)>,
    /// What the debugger has said on the way to the stop.
    remark: Option<String>,
    /// Those that the page may read.
    files: BTreeSet<String>,
    ending: Option<Ending>,
    /// The page has yet to be told of something.
    has_news: bool,
    has_quit: Arc<AtomicBool>,
}

/// Serves until it is interrupted, and returns the exit status. Port 0 stands for any.
pub fn run(program: Program, port: u16, opens_browser: bool) -> Result<u8> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))?;
    let (address, gate) = (listener.local_addr()?, Gate::new()?);
    let [url, entrance] =
        [gate.query(), gate.entrance()].map(|it| format!("http://{address}/?{it}"));
    let mut host = Host {
        program,
        session: Session::default(),
        server: Server::start(listener, gate)?,
        streams: Streams::default(),
        journal: Journal::default(),
        jobs: VecDeque::new(),
        epoch: 0,
        errand: None,
        remark: None,
        files: BTreeSet::new(),
        ending: None,
        has_news: true,
        has_quit: Arc::default(),
    };
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, host.has_quit.clone())?;
    }
    say(&format!("clscope: the debugger is at {url}\nclscope: Ctrl-C ends it"));
    if opens_browser {
        open_browser(&entrance);
    }
    host.start(1)?;
    while !host.has_quit.load(Relaxed) {
        host.turn();
    }
    Ok(if host.journal.has_error() { FOUND_ERROR } else { host.session.status })
}

fn say(text: &str) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// The browser is disowned before the program starts, since a run ends all of our descendants.
/// If there is none, the user still has the address.
fn open_browser(url: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"${BROWSER:-xdg-open} "$0" &"#, url]).process_group(0);
    let _ = shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
}

impl Host {
    /// Runs the program afresh, up to the launch with this ordinal.
    fn start(&mut self, ordinal: u64) -> Result<()> {
        let (stdout, stderr) = (self.streams.open("stdout")?, self.streams.open("stderr")?);
        self.journal.begin_run();
        self.ending = None;
        self.session.start(&self.program, |command| {
            command.stdout(stdout).stderr(stderr).env("PYTHONUNBUFFERED", "1");
        })?;
        self.session.skip_to(ordinal)
    }

    fn turn(&mut self) {
        if self.jobs.is_empty() && self.session.is_alive() {
            let others: Vec<_> = self.streams.descriptors().chain([self.server.bell()]).collect();
            self.session.poll(&others);
        }
        self.jobs.extend(self.server.jobs(self.jobs.is_empty() && !self.session.is_alive()));
        let quickest = self.jobs.iter().position(|job| !job.call.is_slow());
        if let Some(job) = self.jobs.remove(quickest.unwrap_or(0)) {
            self.perform(job);
        }
        self.pass_on_output();
        while let Some(news) = self.session.news.pop_front() {
            self.hear(news);
        }
        if std::mem::take(&mut self.has_news) {
            self.server.publish(self.state());
        }
    }

    /// The terminal gets it too.
    fn pass_on_output(&mut self) {
        for (stream, text) in self.streams.take() {
            let _ = match stream {
                "stdout" => std::io::stdout().write_all(&text).and(std::io::stdout().flush()),
                _ => std::io::stderr().write_all(&text),
            };
            self.journal.print(stream, &String::from_utf8_lossy(&text));
            self.has_news = true;
        }
    }

    fn note(&mut self, text: &str) {
        self.journal.print("debugger", &format!("{}\n", text.trim_end()));
    }

    fn hear(&mut self, news: News) {
        self.has_news = true;
        match news {
            News::Text(text) => {
                self.note(&text);
                self.remark = Some(text).filter(|text| !text.contains('\n'));
            }
            News::Bound(_) => {}
            News::Launching(position) => self.journal.launch(*position),
            News::Found(found) => {
                self.files.extend(found.entry.excerpts.iter().map(|it| it.file.clone()));
                let report = clscope_results::render::finding_text(&found.entry);
                self.journal.find(*found).then(|| say(&report));
            }
            News::Stopped => self.arrive(),
            News::Ended(ending) => (self.ending, self.errand) = (Some(ending), None),
        }
    }

    fn arrive(&mut self) {
        self.epoch += 1;
        self.session.place_code();
        let frames =
            self.session.stopped.iter().flat_map(|it| &it.stop.frames).map(|it| &it.0.file);
        let files: BTreeSet<_> = self.session.code().map(|it| &it.file).chain(frames).collect();
        self.files.extend(files.into_iter().cloned());
        if let Some((finding, site)) = self.errand.take()
            && self.current_launch() == self.journal.findings[finding].launch
            && let Err(error) = self.go_to_site(finding, site)
        {
            self.note(&format!("clscope: {error:#}"));
        }
    }

    fn current_launch(&self) -> Option<usize> {
        self.journal.index_of(&self.session.stopped.as_ref()?.stop.position)
    }
}
