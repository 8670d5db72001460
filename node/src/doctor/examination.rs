//! All that one pass has learnt of a root.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Hindrance, Mandate, Problem, Reconciler, Subject, TaskKind};
use mountright_model::{Effect, Entry, Outcome, Path, PodUid, StageFolder, layout};

use super::Error;
use super::hands::{Hands, Seen};
use super::mounts::Mounts;
use super::pass::{Manner, Pass};
use super::site::Site;
use crate::cluster::Snapshot;
use crate::daemon::status::folder;

pub(super) struct Examination<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) mounts: Mounts,
    /// The engine with the root scanned and the pods listed, before it removed anything.
    pub(super) found: Reconciler,
    pub(super) cluster: Option<Snapshot>,
    pub(super) pass: Pass,
    pub(super) seen: Seen,
    /// The staging folders that a pod's local volume implies, and that a directory never has.
    pub(super) phantoms: BTreeSet<Subject>,
    /// What no active pod wants and the pass left, or would leave.
    pub(super) left: BTreeMap<Subject, Hindrance>,
}

/// What is known of a pod that has a folder, and that no source lists as active.
#[derive(PartialEq)]
pub(super) enum Departure<'a> {
    Certain,
    /// It has stopped, but only a stopped kubelet cannot take it up again.
    NotForGood,
    /// It has stopped, and has a volume that only a kubelet can tear down.
    Foreign,
    /// It may still run, for all that could be learnt.
    Unconfirmed(&'a Problem),
}

impl<'a> Examination<'a> {
    /// The pods are listed after the scan, so that no folder is newer than the list.
    pub(super) fn of(site: &'a Site<'a>, manner: Manner) -> Result<Self, Error> {
        let mounts = Mounts::survey(&site.root.path)?;
        let is_exclusive = (manner, site.config.mandate) == (Manner::Apply, Mandate::Clean);
        let hands = Hands {
            host: site.host()?,
            hung: mounts.hung(),
            exclusive: is_exclusive.then(|| site.root.dir.try_clone()).transpose()?,
            seen: Default::default(),
        };
        let mut pass = Pass::scan(site.config.clone(), hands, manner, site.options.timeout);
        let listing = site.sources.list()?;
        pass.learn(listing.events);
        let found = pass.reconciler.clone();
        let staged = entries(&pass, &layout::local_stages());
        let is_phantom = |folder: &&StageFolder| {
            let StageFolder::Local(name) = folder else { return false };
            staged.iter().all(|it| it.name.as_str() != name.as_str())
        };
        let folders = found.present_stages().map(|(folder, _)| folder);
        let phantoms = folders.filter(is_phantom).cloned().map(Subject::Stage).collect();
        pass.settle();
        let (seen, left) = (pass.hands.seen(), pass.reconciler.leftovers());
        Ok(Self { site, mounts, found, cluster: listing.cluster, pass, seen, phantoms, left })
    }

    /// Gives nothing for a pod that is wanted, runs, or is another source's.
    pub(super) fn departure(&self, pod: &PodUid) -> Option<Departure<'_>> {
        let subject = Subject::Pod(pod.clone());
        let has_done = |kind| self.pass.done.contains(&(subject.clone(), kind));
        if has_done(TaskKind::AskRuntime) || has_done(TaskKind::AskManager) {
            return Some(Departure::Certain);
        }
        let problem = self.pass.reconciler.problem_of(&subject)?;
        if *problem == Problem::ManagerRuns {
            Some(Departure::NotForGood)
        } else if matches!(problem, Problem::ForeignPlugin(_)) {
            Some(Departure::Foreign)
        } else if is_sign_of_life(problem) || self.found.problem_of(&subject).is_some() {
            None
        } else {
            Some(Departure::Unconfirmed(problem))
        }
    }

    /// A folder's entries, or none if it cannot be listed.
    pub(super) fn list(&self, dir: &Path) -> Vec<Entry> {
        entries(&self.pass, dir)
    }
}

fn entries(pass: &Pass, dir: &Path) -> Vec<Entry> {
    let outcome = pass.hands.perform(&Effect::ListDir(dir.clone()));
    if let Outcome::Entries(entries) = outcome { entries } else { Vec::new() }
}

pub(super) fn is_sign_of_life(problem: &Problem) -> bool {
    matches!(problem, Problem::ContainersRunning | Problem::StillManaged)
}

/// Where a subject is in the root.
pub(super) fn place(subject: &Subject) -> Path {
    folder(subject).unwrap_or_else(|| {
        if *subject == Subject::PodList { layout::pods() } else { Path::root().join("plugins") }
    })
}
