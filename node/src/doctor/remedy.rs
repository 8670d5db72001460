//! What would clear a finding, by where it is and who has the root.

use mountright_engine::{Subject, Wait};
use mountright_model::{Path, PodUid, StageFolder, Unnamed, layout};

use super::examination::{Departure, Examination};
use super::finding::Remedy;
use crate::root::Occupant;

impl Examination<'_> {
    /// For what no pod's folder holds.
    fn node_wide_remedy(&self) -> Remedy {
        match self.site.occupant {
            _ if !self.site.options.has_source() => Remedy::ListPods,
            Occupant::Kubelet => Remedy::CleanWithKubeletStopped,
            Occupant::Nobody | Occupant::Mountright => Remedy::Clean,
        }
    }

    /// For anything in the folder of `pod`.
    pub(super) fn pod_remedy(&self, pod: &PodUid) -> Remedy {
        let wait = self.left.get(&Subject::Pod(pod.clone())).map(|it| &it.wait);
        match self.departure(pod) {
            _ if !self.site.options.has_source() => Remedy::ListPods,
            None => Remedy::ReplacePod,
            Some(Departure::Unconfirmed(_)) => Remedy::AskRuntime,
            Some(Departure::Foreign) => Remedy::ByHand,
            Some(_) if wait == Some(&Wait::LostIdentity) => Remedy::NameVolume,
            Some(Departure::Certain) if wait != Some(&Wait::OtherManager) => Remedy::Clean,
            Some(Departure::Certain | Departure::NotForGood) => Remedy::CleanWithKubeletStopped,
        }
    }

    pub(super) fn stage_remedy(&self, folder: &StageFolder) -> Remedy {
        let subject = Subject::Stage(folder.clone());
        let mut stages = self.found.present_stages().filter(|(it, _)| *it == folder);
        let holders = stages.next().into_iter().flat_map(|(_, holders)| holders);
        let mut users = holders.chain(self.found.wanted_slots(folder));
        if users.any(|slot| self.pod_remedy(&slot.pod) == Remedy::ReplacePod) {
            Remedy::ReplacePod
        } else if self.seen.lost_records.contains(&Unnamed::Stage(folder.clone()))
            && self.found.csi_volume_of(&subject).is_none()
        {
            Remedy::NameVolume
        } else {
            self.node_wide_remedy()
        }
    }

    pub(super) fn remedy_at(&self, path: &Path) -> Remedy {
        let pod =
            path.below(&layout::pods()).and_then(|it| PodUid::new(it.split('/').next()?).ok());
        let holds = |it: &&StageFolder| {
            [layout::stage_dir(it), layout::stage_mount(it)].iter().any(|dir| path.starts_with(dir))
        };
        match (pod, self.found.present_stages().map(|(folder, _)| folder).find(holds)) {
            (Some(pod), _) => self.pod_remedy(&pod),
            (None, Some(folder)) => self.stage_remedy(folder),
            (None, None) => Remedy::ByHand,
        }
    }
}
