//! A `mountright-node` that a test has started.

use std::fs::File;
use std::process::{Child, Command};

use super::binary;
use super::tripwire::Tripwire;

/// What a test has in store for a daemon.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Spared,
    KilledAtEachStep,
}

pub(crate) struct Daemon {
    launch: Launch,
    process: Process,
}

#[derive(Clone)]
pub(super) struct Launch {
    pub(super) arguments: Vec<String>,
    pub(super) variables: Vec<(&'static str, String)>,
    pub(super) log: String,
}

enum Process {
    Plain(Child),
    Watched(Tripwire),
}

impl Launch {
    /// The daemon's command, behind `prefix`.
    pub(super) fn command(&self, prefix: &[&str]) -> Command {
        let mut command = Command::new("env");
        command.args(prefix).arg(binary("mountright-node")).args(&self.arguments);
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        command.envs(self.variables.iter().cloned()).stderr(log);
        command
    }
}

impl Daemon {
    pub(super) fn start(launch: Launch, fate: Fate) -> Self {
        let process = match fate {
            Fate::Spared => Process::Plain(launch.command(&[]).spawn().unwrap()),
            Fate::KilledAtEachStep => Process::Watched(Tripwire::start(launch.clone())),
        };
        Self { launch, process }
    }

    /// `kill -9`, then `meanwhile`, and a new start.
    pub(crate) fn restart_after(&mut self, meanwhile: impl FnOnce()) {
        let Process::Plain(child) = &mut self.process else { panic!("it restarts by itself") };
        assert_eq!(child.try_wait().unwrap(), None, "it has ended by itself");
        child.kill().unwrap();
        child.wait().unwrap();
        meanwhile();
        *child = self.launch.command(&[]).spawn().unwrap();
    }

    pub(crate) fn restart(&mut self) {
        self.restart_after(|| ());
    }

    /// The steps at which it was killed since this was last asked. Each is fatal again from now on.
    pub(crate) fn take_kills(&self) -> Vec<String> {
        match &self.process {
            Process::Plain(_) => Vec::new(),
            Process::Watched(tripwire) => tripwire.take_kills(),
        }
    }

    pub(crate) fn log(&self) -> String {
        super::read(&self.launch.log)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Process::Plain(child) = &mut self.process {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
