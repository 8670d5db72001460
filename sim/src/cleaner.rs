//! A second engine, which cleans the manager's root in one run: it scans, lists the pods once,
//! removes what it may, and ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use mountright_engine::Mandate;
use mountright_model::{Path, layout};
use serde::{Deserialize, Serialize};

use crate::action::{Action, CleanerStep, Crash};
use crate::agent::{Agent, Running};
use crate::setting::{Setting, SubjectId};
use crate::world::Source;

/// When a world's cleaner runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cleaning {
    /// While the manager runs.
    Beside,
    /// While the manager is stopped.
    Alone,
}

/// Whose engine an operation belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub(crate) enum Process {
    #[strum(to_string = "engine")]
    Manager,
    #[strum(to_string = "cleaner")]
    Cleaner,
}

/// One run of the cleaner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cleaner {
    pub(crate) agent: Agent,
    /// The pod folders and stagings whose removal it has finished.
    pub(crate) removed: BTreeSet<SubjectId>,
    /// Whether it has looked in vain for the name in a lost record.
    pub(crate) lacks_a_name: bool,
}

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

impl Cleaner {
    fn boot(setting: &Setting) -> (Self, Vec<Running>) {
        let mut config = setting.config.clone();
        config.sources = Self::sources(setting).iter().map(|source| source.id()).collect();
        config.mandate =
            if setting.cleans(Cleaning::Alone) { Mandate::Clean } else { Mandate::CleanBeside };
        let (agent, running) = Agent::start(setting, Process::Cleaner, config);
        (Self { agent, removed: BTreeSet::new(), lacks_a_name: false }, running)
    }

    /// Beside a manager it is not given the files, so a pod from there looks like an orphan.
    pub(crate) fn sources(setting: &Setting) -> Vec<Source> {
        if setting.cleans(Cleaning::Alone) {
            setting.sources().collect()
        } else {
            vec![Source::Api]
        }
    }

    pub(crate) fn has_listed(&self) -> bool {
        !self.agent.told.loaded.is_empty()
    }
}

impl Setting {
    pub(crate) fn cleans(&self, when: Cleaning) -> bool {
        self.world.cleaner == Some(when)
    }

    /// Whether no volume of this world ever has a folder in `dir`.
    pub(crate) fn is_never_staged_in(&self, dir: &Path) -> bool {
        self.forms().all(|(_, form)| {
            // These have folders in several places.
            let is_scattered = form.kind.is_block() || form.kind.is_cinder();
            !is_scattered && form.stage.iter().all(|it| !layout::stage_dir(it).starts_with(dir))
        })
    }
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
