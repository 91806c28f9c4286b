//! Runs a tool from inside the checked program's process.
//!
//! The program may ignore `SIGCHLD`, which loses exit statuses, and may die of `SIGPIPE`. So
//! tools talk through unnamed files, and a tool that wrote no output has failed.

use std::fs::File;
use std::io::{Read, Result, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

pub struct Finished {
    /// Empty if the tool failed.
    pub output: Vec<u8>,
    pub log: String,
}

/// The only environment variables that a tool gets: those that it may need in order to start.
/// Others, such as `CPATH`, would change its output without the cache's knowledge.
const INHERITED: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "HOME", "TMPDIR"];

pub fn run(command: &mut Command, input: &[u8]) -> Result<Finished> {
    run_piped(&mut [command], input)
}

/// Runs tools at once, each reading the output of the one before.
pub fn run_piped(commands: &mut [&mut Command], input: &[u8]) -> Result<Finished> {
    let (source, output, log) = (file_of(input)?, tempfile::tempfile()?, tempfile::tempfile()?);
    let mut next_input = Some(Stdio::from(source));
    let mut children: Vec<Child> = Vec::new();
    let last = commands.len() - 1;
    let started = commands.iter_mut().enumerate().try_for_each(|(index, command)| {
        limit_environment(command);
        command.stdin(next_input.take().unwrap_or_else(Stdio::null)).stderr(log.try_clone()?);
        command.stdout(if index == last { output.try_clone()?.into() } else { Stdio::piped() });
        let child = command.spawn();
        // Our end of the pipe must close, or its writer would wait for a reader that has died.
        command.stdin(Stdio::null());
        let mut child = child?;
        next_input = child.stdout.take().map(Stdio::from);
        children.push(child);
        Ok::<_, std::io::Error>(())
    });
    let failed = |child: &mut Child| child.wait().is_ok_and(|status| !status.success());
    let failures = children.iter_mut().map(failed).filter(|&failed| failed).count();
    started?;
    Ok(Finished {
        output: if failures == 0 { contents(output)? } else { Vec::new() },
        log: String::from_utf8_lossy(&contents(log)?).into_owned(),
    })
}

/// A tool that runs on while the program does.
pub struct Detached {
    output: ChildStdout,
    log: File,
}

/// Starts a tool with the environment variable `marker` set. A shell starts it and ends at once, so
/// the tool is no child of the program, whose own `wait` could otherwise meet it.
pub fn detach(tool: &Command, input: &[u8], marker: &str) -> Result<Detached> {
    let (mut shell, log) = (Command::new("/bin/sh"), tempfile::tempfile()?);
    shell
        .args(["-c", r#"exec 3<&0; "$0" "$@" <&3 &"#])
        .arg(tool.get_program())
        .args(tool.get_args());
    limit_environment(&mut shell);
    shell.env(marker, "1").stdin(file_of(input)?).stdout(Stdio::piped()).stderr(log.try_clone()?);
    let mut child = shell.spawn()?;
    let output = child.stdout.take().expect("the output is piped");
    _ = child.wait();
    Ok(Detached { output, log })
}

impl Detached {
    /// The exit status is lost, so the output of a tool that failed may be incomplete.
    pub fn finish(mut self) -> Result<Finished> {
        let mut output = Vec::new();
        self.output.read_to_end(&mut output)?;
        Ok(Finished { output, log: String::from_utf8_lossy(&contents(self.log)?).into_owned() })
    }
}

fn limit_environment(command: &mut Command) {
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(inherited);
}

fn file_of(bytes: &[u8]) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
