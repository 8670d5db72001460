//! The steps that start or end a process.

use std::sync::Arc;

use crate::action::{Action, CleanerStep, Crash};
use crate::agent::{Agent, Process, Running};
use crate::cleaner::{Cleaner, Cleaning};
use crate::setting::Setting;

/// What a step does to a process.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    GoesOn,
    Ends,
    StartsAfresh,
}

/// A step that starts or ends a process.
#[derive(Clone, Copy)]
pub(crate) struct Turnover {
    manager: Fate,
    cleaner: Fate,
}

impl Turnover {
    pub(crate) fn of(setting: &Setting, action: &Action) -> Option<Self> {
        use Fate::{Ends, GoesOn, StartsAfresh};
        let if_alone = |fate| if setting.cleans(Cleaning::Alone) { fate } else { GoesOn };
        let (manager, cleaner) = match (action, action.crash()) {
            (Action::Cleaner(CleanerStep::Start), _) => (if_alone(Ends), StartsAfresh),
            (Action::Cleaner(CleanerStep::End), _) | (_, Some(Crash::KillCleaner)) => {
                (if_alone(StartsAfresh), Ends)
            }
            // A cleaner that was alone gives way to a manager that starts.
            (_, Some(Crash::Restart)) => (StartsAfresh, if_alone(Ends)),
            (_, Some(_)) => (StartsAfresh, Ends),
            (_, None) => return None,
        };
        Some(Self { manager, cleaner })
    }

    /// Whether the manager loses all that it had in memory.
    pub(crate) fn resets_manager(self) -> bool {
        !self.spares(Process::Manager)
    }

    pub(crate) fn starts_manager(self) -> bool {
        self.manager == Fate::StartsAfresh
    }

    /// Whether the operations of this process go on.
    pub(crate) fn spares(self, process: Process) -> bool {
        let fate = match process {
            Process::Manager => self.manager,
            Process::Cleaner => self.cleaner,
        };
        fate == Fate::GoesOn
    }

    /// The agent afterwards, and the operations that begin.
    pub(crate) fn apply(self, setting: &Setting, agent: &Agent) -> (Agent, Vec<Running>) {
        let (mut manager, mut started) = match self.manager {
            Fate::GoesOn => (agent.clone(), Vec::new()),
            // A manager that is stopped knows and claims as little as one that has just started.
            Fate::Ends => (Agent::boot(setting).0, Vec::new()),
            Fate::StartsAfresh => Agent::boot(setting),
        };
        manager.cleaner = match self.cleaner {
            Fate::GoesOn => agent.cleaner.clone(),
            Fate::Ends => None,
            Fate::StartsAfresh => {
                let (cleaner, scans) = Cleaner::boot(setting);
                started.extend(scans);
                Some(Arc::new(cleaner))
            }
        };
        (manager, started)
    }
}
