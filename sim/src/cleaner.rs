//! A second engine, which cleans the manager's root in one run: it scans, lists the pods once,
//! removes what it may, and ends.

use std::collections::BTreeSet;

use mountright_engine::Mandate;
use mountright_model::{Path, layout};
use serde::{Deserialize, Serialize};

use crate::agent::{Agent, Process, Running};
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

/// One run of the cleaner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cleaner {
    pub(crate) agent: Agent,
    /// The pod folders and stagings whose removal it has finished.
    pub(crate) removed: BTreeSet<SubjectId>,
    /// Whether it has looked in vain for the name in a lost record.
    pub(crate) lacks_a_name: bool,
}

impl Cleaner {
    pub(crate) fn boot(setting: &Setting) -> (Self, Vec<Running>) {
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
