//! What the main loop tells a probe or a scrape. It is all in memory, and worked out when asked for.

use std::collections::BTreeSet;

use mountright_engine::{Reconciler, SelinuxMetrics};
use mountright_model::{Slot, VolumeSpec};

use super::meter::plugin_label;
use super::status::{Fate, Status, pod_of};
use crate::metrics::{Gauging, Survey, World};

/// Why the node cannot yet tell what is wanted from what is left over, unless it can.
pub(super) fn unreadiness(reconciler: &Reconciler) -> Option<String> {
    let sources =
        reconciler.unloaded_sources().map(|it| format!("{it} has not listed all its pods"));
    let scan = (!reconciler.is_reconstructed()).then(|| "the root has not been scanned".to_owned());
    let reasons: Vec<_> = sources.chain(scan).collect();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

pub(super) fn take(reconciler: &Reconciler, status: &Status, selinux: &SelinuxMetrics) -> Survey {
    let mut survey = Survey { selinux: selinux.clone(), ..Survey::default() };
    let mut count = |slot: &Slot, spec: &VolumeSpec, world| {
        let driver = spec.kind.csi().map(|csi| &csi.volume.driver);
        *survey.volumes.entry((plugin_label(&slot.plugin, driver), world)).or_default() += 1;
    };
    for (slot, spec) in reconciler.pods().flat_map(|pod| reconciler.wanted_volumes(pod)) {
        count(slot, spec, World::Desired);
    }
    for pod in reconciler.present_pods() {
        for slot in reconciler.present_volumes(&pod) {
            let Some(spec) = reconciler.mounted_spec(slot) else { continue };
            count(slot, spec, World::Actual);
            let claim = spec.persistent.as_ref().and_then(|it| it.claim_name.clone());
            survey.claims.extend(claim.zip(Gauging::of(slot, spec)));
        }
    }
    let orphans = |fates: &[Fate]| {
        let leftovers = status.leftovers.iter().filter(|it| fates.contains(&it.state));
        let pods = leftovers.filter_map(|it| pod_of(it.subject.as_ref()?));
        pods.filter(|pod| reconciler.pod(pod).is_none()).collect::<BTreeSet<_>>().len()
    };
    survey.orphans = orphans(&[Fate::Pending, Fate::Failed]);
    survey.stuck_orphans = orphans(&[Fate::Failed]);
    survey
}
