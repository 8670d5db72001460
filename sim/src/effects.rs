//! The sorts of effect that the simulation treats alike.

use mountright_model::EffectKind as K;

/// Whether the effect is a call to a driver, the cloud, the API server, the runtime or a kubelet.
pub(crate) fn is_remote(effect: K) -> bool {
    is_for_driver(effect)
        || is_for_cloud(effect)
        || is_for_api(effect)
        || matches!(effect, K::AskRuntime | K::AskManager)
}

pub(crate) fn is_for_driver(effect: K) -> bool {
    matches!(effect, K::CsiStage | K::CsiPublish | K::CsiUnpublish | K::CsiUnstage | K::CsiExpand)
}

pub(crate) fn is_for_cloud(effect: K) -> bool {
    [K::ReadCloudVolume, K::ReadCloudAttachment, K::AttachCloudVolume, K::DetachCloudVolume]
        .contains(&effect)
}

pub(crate) fn is_for_api(effect: K) -> bool {
    matches!(effect, K::ReadNode | K::ReadNodeForUpdate | K::WriteInUse | K::WriteClaimSize)
}

/// Whether the effect may be left half done.
pub(crate) fn is_bulk(effect: K) -> bool {
    let on_files = [K::MakeDirs, K::WriteRecord, K::RemoveTree, K::WritePayload, K::GrantGroup];
    on_files.contains(&effect) || matches!(effect, K::FormatDisk | K::BindSubPath)
}

/// Whether the effect changes nothing on the node, nor anything that is judged.
pub(crate) fn only_looks(effect: K) -> bool {
    let at_files =
        [K::Stat, K::ListDir, K::ReadLink, K::ReadRecord, K::ComparePayload, K::InspectGroup];
    let elsewhere =
        [K::InspectMount, K::ListMounts, K::AskRuntime, K::ReadNode, K::ReadNodeForUpdate];
    at_files.contains(&effect) || elsewhere.contains(&effect)
}
