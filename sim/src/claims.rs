//! What the engine asserts to the outside, which is all that a judge or the runtime may read of it.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Belief, SubPathStatus};

use crate::agent::Agent;
use crate::focus::Focus;
use crate::setting::{Changed, PodId, Setting, SubjectId, VolumeId};

/// Many agents make the same claims, so whatever reads only these is cached far better.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Claims {
    /// The pods whose containers may start.
    pub(crate) ready_pods: BTreeSet<PodId>,
    /// The volumes called ready, each with the changes that the engine had been told of.
    pub(crate) ready_volumes: BTreeMap<(PodId, VolumeId), Changed>,
    /// The volumes for which it reports an error.
    pub(crate) errors: BTreeSet<(PodId, VolumeId)>,
    /// The volumes whose subPath it says is bound.
    pub(crate) bound_parts: BTreeSet<(PodId, VolumeId)>,
    /// The sizes that it reports.
    pub(crate) sizes: BTreeMap<VolumeId, u64>,
    /// Its belief about each subject.
    pub(crate) beliefs: Vec<Belief>,
    /// What the cleaner has removed, if it runs.
    pub(crate) cleaned: Option<BTreeSet<SubjectId>>,
}

impl Agent {
    pub(crate) fn claims(&self, setting: &Setting) -> Claims {
        self.claims_about(setting, Focus::All)
    }

    /// What it claims of the things in `focus`. Of the rest it claims nothing.
    pub(crate) fn claims_about(&self, setting: &Setting, focus: Focus) -> Claims {
        let mut beliefs = vec![Belief::Unscanned; setting.subjects.len()];
        for (id, info) in focus.subjects(setting) {
            beliefs[id] = self.reconciler.belief(&info.subject);
        }
        let cleaned = self.cleaner.as_ref().map(|cleaner| cleaner.removed.clone());
        let mut claims = Claims { beliefs, cleaned, ..Claims::default() };
        self.add_claims(setting, focus, &mut claims);
        claims
    }

    /// Adds all that it claims of the pods in `focus`, beliefs aside.
    pub(crate) fn add_claims(&self, setting: &Setting, focus: Focus, claims: &mut Claims) {
        for (id, pod) in focus.pods(setting) {
            let Some(status) = self.reconciler.pod_status(&pod.uid) else { continue };
            if status.hindrance.is_none() {
                claims.ready_pods.insert(id);
            }
            for used in focus.uses(setting, id) {
                let volume = &status.volumes[&setting.volumes[used.volume].name];
                let failed = volume.hindrance.as_ref().is_some_and(|why| why.is_error());
                if failed || volume.refresh_problem.is_some() {
                    claims.errors.insert((id, used.volume));
                }
                claims.sizes.extend(volume.reported_size.map(|size| (used.volume, size)));
                if matches!(
                    self.sub_path_status(used.form(&self.told.pods[&id].changed)),
                    Some(SubPathStatus::Bound(_))
                ) {
                    claims.bound_parts.insert((id, used.volume));
                }
                if volume.hindrance.is_none() {
                    claims
                        .ready_volumes
                        .insert((id, used.volume), self.told.pods[&id].changed.clone());
                }
            }
        }
    }
}
