//! What a cleaner may change, and what it must not leave. Both are judged as it acts.

use mountright_engine::Subject;
use mountright_model::{Path, PodPhase, layout};

use super::Facts;
use crate::cleaner::{Cleaner, Cleaning};
use crate::cluster::Cluster;
use crate::host::Host;
use crate::setting::{PodId, Setting, SubjectId, SubjectInfo, mount_point};
use crate::words::Words;
use crate::world::Source;

/// Whether the pod can never be wanted again.
fn is_gone_for_good(setting: &Setting, cluster: &Cluster, pod: PodId) -> bool {
    setting.pods[pod].source == Source::Api && !cluster.pods.contains_key(&pod)
}

/// A place that an effect of the cleaner's has changed, and had no right to.
pub(crate) fn trespass(
    setting: &Setting,
    cluster: &Cluster,
    before: &Host,
    after: &Host,
) -> Option<Path> {
    let mut changed = before.places_changed_in(after).into_iter();
    let (pods, folder) =
        (0..setting.pods.len(), |id: PodId| layout::pod_dir(&setting.pods[id].uid));
    if setting.cleans(Cleaning::Beside) {
        let gone = pods.filter(|pod| is_gone_for_good(setting, cluster, *pod));
        let free: Vec<_> = gone.map(folder).collect();
        return changed.find(|place| !free.iter().any(|dir| place.starts_with(dir)));
    }
    // One that came, or came back, while the manager was stopped has nothing on the node yet.
    let wanted = pods.filter(|pod| {
        cluster.is_active(*pod) && !cluster.deleted.contains(pod) && before.is_dir(&folder(*pod))
    });
    let places = wanted.flat_map(|pod| {
        let forms = setting.pods[pod].uses.iter().map(|used| used.form(&cluster.changed));
        let places = forms.flat_map(|form| {
            let staging = form
                .stage
                .iter()
                .flat_map(|it| [layout::stage_dir, layout::stage_mount].map(|of| of(it)));
            staging.chain([mount_point(&form.slot), layout::csi_target(&form.slot)])
        });
        places.chain([folder(pod)])
    });
    let kept: Vec<_> = places.collect();
    changed.find(|place| kept.iter().any(|dir| place.starts_with(dir)))
}

/// Something that no listed pod wants, and that a cleaner has left although nothing failed.
pub(crate) fn overlooked(setting: &Setting, host: &Host, cleaner: &Cleaner) -> Option<SubjectId> {
    if !cleaner.has_listed() || !cleaner.agent.timers.is_empty() {
        return None;
    }
    let listed = &cleaner.agent.told.pods;
    let is_active = |pod| listed.get(&pod).is_some_and(|it| it.phase == PodPhase::Active);
    let may_be_nameless = |volume| {
        cleaner.lacks_a_name && setting.forms_of(volume).iter().any(|form| form.kind.is_csi())
    };
    let may_stay = |info: &SubjectInfo| match (&info.subject, info.pod, info.volume) {
        (Subject::Pod(_), Some(pod), _) => {
            listed.contains_key(&pod)
                || setting.pods[pod].uses.iter().any(|used| may_be_nameless(used.volume))
        }
        (_, Some(pod), volume) => is_active(pod) || volume.is_some_and(may_be_nameless),
        (_, None, volume) => volume.is_some_and(|volume| {
            may_be_nameless(volume) || setting.uses_of(volume).any(|(pod, _)| is_active(pod))
        }),
    };
    setting.subjects.iter().rposition(|info| host.has_trace(info) && !may_stay(info))
}

impl Facts<'_> {
    pub(super) fn trespass(self) -> Option<String> {
        let place = self.host.history.trespass.as_ref()?;
        Some(match self.setting.cleans(Cleaning::Beside) {
            true => {
                format!("the cleaner changed {place}, which is of no pod that is gone for good")
            }
            false => format!("the cleaner changed {place}, which a wanted pod has"),
        })
    }

    pub(super) fn overlooked(self) -> Option<String> {
        let subject = Words(self.setting).subject(self.host.history.overlooked?);
        Some(format!("the cleaner ran to its end without a failure, and left {subject}"))
    }

    /// Whether a cleaner may have removed this behind the manager's back.
    pub(super) fn may_be_cleaned_away(self, info: &SubjectInfo) -> bool {
        self.setting.cleans(Cleaning::Beside)
            && info.pod.is_some_and(|pod| is_gone_for_good(self.setting, self.cluster, pod))
    }
}
