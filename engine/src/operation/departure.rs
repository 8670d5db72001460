//! Making sure that a pod has gone, before anything of its own is taken away.

use mountright_model::{Containers, Effect, Outcome, Plugin, PodUid, RecordKind, Tenancy, layout};

use super::io::{Flow, Io, answer};
use super::{records, scan};
use crate::task::{Listing, Owner};
use crate::{Guard, Problem};

/// The folders of the kubelet's plugins that we lack, and that keep a session or a mount of their own.
const NODE_WIDE_PLUGINS: [&str; 4] = [
    "kubernetes.io~fc",
    "kubernetes.io~iscsi",
    "kubernetes.io~portworx-volume",
    "kubernetes.io~rbd",
];

pub(crate) fn confirm_stopped(io: &mut Io<'_>, pod: &PodUid, owner: &Owner) -> Flow<()> {
    if !io.guard(Guard::WaitForContainers) {
        return Ok(());
    }
    match io.ask(Effect::AskRuntime(pod.clone()), answer!(Outcome::Containers(word) => *word))? {
        Containers::Stopped => Ok(()),
        Containers::NoRuntime if *owner == Owner::Stranger => Err(Problem::NoRuntime.into()),
        // Without a runtime, a pod of ours stops when its source drops it.
        Containers::NoRuntime => Ok(()),
        Containers::Running | _ => Err(Problem::ContainersRunning.into()),
    }
}

/// The manager comes first: until it has let go of the pod, the runtime's word could go stale.
pub(super) fn confirm_gone(
    io: &mut Io<'_>,
    pod: &PodUid,
    owner: &Owner,
    listing: Listing,
) -> Flow<()> {
    let ask = Effect::AskManager(pod.clone());
    let is_final = match listing {
        // Its manager is tearing it down, or is stuck at that and will try again.
        Listing::Listed => false,
        Listing::Unlisted => match io.ask(ask, answer!(Outcome::Tenancy(word) => *word))? {
            Tenancy::Ended => true,
            Tenancy::Lapsed => !io.guard(Guard::SpareStaticPods),
            Tenancy::Current if !io.guard(Guard::AskOtherManager) => true,
            Tenancy::Current | _ => return Err(Problem::StillManaged.into()),
        },
    };
    confirm_removable(io, pod, owner)?;
    if is_final && !has_csi_record(io, pod)? { Ok(()) } else { Err(Problem::ManagerRuns.into()) }
}

/// A kubelet that can read a record is still at that volume's teardown, and fails for good once the
/// record is gone.
fn has_csi_record(io: &mut Io<'_>, pod: &PodUid) -> Flow<bool> {
    let dir = layout::plugin_dir(pod, &Plugin::Csi);
    for volume in scan::directories(scan::shelf(io, &dir)?) {
        let path = dir.join(&volume).join(layout::CSI_RECORD);
        if records::read(io, &path, RecordKind::Publish)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A cleaner also leaves a pod with a volume whose node-wide state it cannot undo, since the pod's
/// folder is all that would lead a kubelet to that.
pub(super) fn confirm_removable(io: &mut Io<'_>, pod: &PodUid, owner: &Owner) -> Flow<()> {
    confirm_stopped(io, pod, owner)?;
    if io.config.mandate.is_manage() {
        return Ok(());
    }
    for shelf in [layout::VOLUMES, layout::VOLUME_DEVICES] {
        let shelf = layout::pod_dir(pod).join(shelf);
        for plugin in scan::directories(scan::shelf(io, &shelf)?) {
            if NODE_WIDE_PLUGINS.contains(&plugin.as_str())
                && !io.list(&shelf.join(&plugin))?.is_empty()
            {
                return Err(Problem::ForeignPlugin(Plugin::Unknown(plugin)).into());
            }
        }
    }
    Ok(())
}
