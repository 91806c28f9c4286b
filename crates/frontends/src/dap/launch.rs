//! Starts the program, and passes its output on to the editor.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use clscope_report::Settings;
use clscope_targets::Target;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, arguments};
use crate::breakpoints::{Breakpoint, Location};
use crate::session::Program;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    program: String,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<PathBuf>,
    env: Option<BTreeMap<String, Option<String>>>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    kernels: Vec<String>,
    #[serde(default)]
    build_options: String,
}

pub struct Launch {
    program: Program,
    environment: BTreeMap<String, Option<String>>,
    stops_on_entry: bool,
}

impl Adapter {
    pub(super) fn launch(&mut self, given: Value) -> Result<Value> {
        let Arguments { program, args, cwd, env, stop_on_entry, kernels, build_options } =
            arguments(given)?;
        if let Some(folder) = cwd.filter(|folder| !folder.as_os_str().is_empty()) {
            std::env::set_current_dir(&folder)
                .with_context(|| format!("cannot enter `{}`", folder.display()))?;
        }
        // An editor names files, where a shell would need an interpreter or a `./`.
        let is_here = !program.contains('/') && std::path::Path::new(&program).is_file();
        let is_script = program.ends_with(".py") && std::path::Path::new(&program).is_file();
        let program = if is_here { format!("./{program}") } else { program };
        let interpreter =
            (is_script && which::which(&program).is_err()).then(|| "python3".to_owned());
        let words = interpreter.into_iter().chain([program]).chain(args);
        let target = Target::resolve(&words.map(Into::into).collect::<Vec<_>>())?;
        let program = Program {
            target,
            library: self.library.clone(),
            settings: Settings { kernels, build_options, ..Settings::default() },
        };
        self.launch = Some(Launch {
            program,
            environment: env.unwrap_or_default(),
            stops_on_entry: stop_on_entry,
        });
        self.start_if_ready()
    }

    pub(super) fn start_if_ready(&mut self) -> Result<Value> {
        let Some(launch) = self.launch.take_if(|_| self.is_configured) else {
            return Ok(Value::Null);
        };
        let (stdout, stderr) = (self.streams.open("stdout")?, self.streams.open("stderr")?);
        if launch.stops_on_entry {
            let first =
                Breakpoint { is_temporary: true, ..Breakpoint::new(Location::Launch("*".into())) };
            self.entry = Some(self.shell.session.add(first)?);
        }
        let started = self.shell.session.start(&launch.program, |command| {
            command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
            for (name, value) in &launch.environment {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
        });
        started.inspect_err(|_| self.transport.event("terminated", json!({}))).map(|()| Value::Null)
    }

    pub(super) fn forward_output(&mut self) {
        for (category, text) in self.streams.take() {
            let output = String::from_utf8_lossy(&text);
            self.transport.event("output", json!({"category": category, "output": output}));
        }
    }
}
