//! Where things live under the root. The layout is the kubelet's, plus a few files of our own in
//! places that the kubelet ignores.

use alloc::format;

use crate::identity::{FolderOf, sha256_hex};
use crate::path::Trail;
use crate::{CinderId, FileName, InnerName, Path, Plugin, PodUid, Slot, StageFolder, SubPath};

/// The record of a pod's source, in the pod's folder.
pub const POD_RECORD: &str = "mountright.json";
/// The record of a CSI volume's identity, beside its mount point.
pub const CSI_RECORD: &str = "vol_data.json";
/// A CSI volume's mount point in a pod.
pub const CSI_MOUNT: &str = "mount";
/// A CSI volume's node-wide mount point.
pub const CSI_STAGE_MOUNT: &str = "globalmount";
/// The folder of staging paths in [`csi_blocks`]. No volume can have this name.
pub const CSI_BLOCK_STAGING: &str = "staging";
/// The folder of publications in [`csi_blocks`]. No volume can have this name.
pub const CSI_BLOCK_PUBLISH: &str = "publish";
/// The folder in [`csi_stages`] in which a kubelet before 1.24 staged every CSI volume.
pub const OLD_CSI_STAGES: &str = "pv";
/// The folder of a pod that holds its volumes.
pub const VOLUMES: &str = "volumes";
/// The folder of a pod that holds its block devices.
pub const VOLUME_DEVICES: &str = "volumeDevices";
/// The folder of a pod that holds its subPath binds.
pub const SUBPATHS: &str = "volume-subpaths";
/// The link to the current version of a volume of files that we write.
pub const DATA_LINK: &str = "..data";
/// The link that is renamed over [`DATA_LINK`].
pub const NEXT_DATA_LINK: &str = "..data_tmp";

const PODS: &str = "pods";
const LOCAL_STAGES: &str = "plugins/kubernetes.io/local-volume/mounts";
const BLOCK_MAPS: &str = "plugins/kubernetes.io~local-volume/volumeDevices";
const CSI_STAGES: &str = "plugins/kubernetes.io/csi";
const CINDER_STAGES: &str = "plugins/kubernetes.io/cinder/mounts";

fn in_pod(pod: &PodUid) -> Trail {
    Trail::new(PODS).join(pod)
}

fn in_plugin(pod: &PodUid, plugin: &Plugin) -> Trail {
    let shelf = if plugin.is_block() { VOLUME_DEVICES } else { VOLUMES };
    in_pod(pod).then(shelf).join(FolderOf(plugin))
}

fn in_slot(slot: &Slot) -> Trail {
    in_plugin(&slot.pod, &slot.plugin).join(&slot.inner)
}

fn in_markers(pod: &PodUid, plugin: &Plugin) -> Trail {
    in_pod(pod).then("plugins").join(FolderOf(plugin))
}

fn in_subpaths(slot: &Slot) -> Trail {
    in_pod(&slot.pod).then(SUBPATHS).join(&slot.inner)
}

fn in_csi_blocks() -> Trail {
    Trail::new(CSI_STAGES).then(VOLUME_DEVICES)
}

fn in_stage(folder: &StageFolder) -> Trail {
    match folder {
        StageFolder::Local(name) => Trail::new(LOCAL_STAGES).join(name),
        StageFolder::LocalBlock(name) => Trail::new(BLOCK_MAPS).join(name),
        StageFolder::Csi { driver, digest } => Trail::new(CSI_STAGES).join(driver).join(digest),
        StageFolder::CsiBlock(name) => in_csi_blocks().join(name),
        StageFolder::Cinder(id) => Trail::new(CINDER_STAGES).join(id),
    }
}

/// The folder of all pods.
pub fn pods() -> Path {
    Trail::new(PODS).path()
}

/// One pod's folder.
pub fn pod_dir(pod: &PodUid) -> Path {
    in_pod(pod).path()
}

/// The folder that holds a pod's volumes of one kind.
pub fn plugin_dir(pod: &PodUid, plugin: &Plugin) -> Path {
    in_plugin(pod, plugin).path()
}

/// One volume's folder in one pod. For a block volume, it is a link to the device.
pub fn slot_dir(slot: &Slot) -> Path {
    in_slot(slot).path()
}

/// What a container is given for the volume in `slot`.
pub fn slot_mount(slot: &Slot) -> Path {
    let dir = in_slot(slot);
    if slot.plugin == Plugin::Csi { dir.then(CSI_MOUNT).path() } else { dir.path() }
}

/// The folder of the `ready` marker, by which a kubelet knows that an emptyDir is set up.
pub fn marker_dir(slot: &Slot) -> Path {
    let markers = in_markers(&slot.pod, &Plugin::EmptyDir);
    if slot.plugin == Plugin::EmptyDir {
        markers.join(&slot.inner).path()
    } else {
        markers.join(&FileName(["wrapped_", slot.inner.as_str()].concat().into())).path()
    }
}

/// The folder of the subPath binds into the volume in `slot`.
pub fn subpath_dir(slot: &Slot) -> Path {
    in_subpaths(slot).path()
}

/// Where one part of the volume in `slot` is bound.
pub fn subpath_mount(slot: &Slot, sub_path: &SubPath) -> Path {
    let index = FileName(format!("{}", sub_path.index).into());
    in_subpaths(slot).join(&sub_path.container).join(&index).path()
}

/// The folder of all local block volumes.
pub fn block_maps() -> Path {
    Trail::new(BLOCK_MAPS).path()
}

/// The file on which the device of the block volume in `slot` is bound.
pub fn block_map(slot: &Slot) -> Path {
    let folder = if slot.plugin == Plugin::CsiBlock {
        csi_block_maps(&slot.inner)
    } else {
        block_maps().join(&slot.inner)
    };
    folder.join(&slot.pod)
}

/// The folder of all CSI block volumes, which lies beside the drivers' folders.
pub fn csi_blocks() -> Path {
    in_csi_blocks().path()
}

/// The folder that holds each pod's bind of a CSI block volume.
pub fn csi_block_maps(volume: &InnerName) -> Path {
    in_csi_blocks().join(volume).then("dev").path()
}

/// The folder in which a driver publishes a block volume, once for each pod.
pub fn csi_block_publications(volume: &InnerName) -> Path {
    in_csi_blocks().then(CSI_BLOCK_PUBLISH).join(volume).path()
}

/// Where a driver publishes the CSI volume in `slot`.
pub fn csi_target(slot: &Slot) -> Path {
    if slot.plugin == Plugin::CsiBlock {
        csi_block_publications(&slot.inner).join(&slot.pod)
    } else {
        slot_mount(slot)
    }
}

/// The folder of all staged local volumes.
pub fn local_stages() -> Path {
    Trail::new(LOCAL_STAGES).path()
}

/// The folder of all staged CSI volumes, by driver.
pub fn csi_stages() -> Path {
    Trail::new(CSI_STAGES).path()
}

/// The folder of all mounted Cinder volumes, by ID.
pub fn cinder_stages() -> Path {
    Trail::new(CINDER_STAGES).path()
}

/// The folder of all Cinder block volumes, by ID. Each holds a bind of its device for each pod.
pub fn cinder_block_maps() -> Path {
    Trail::new("plugins/kubernetes.io/cinder/volumeDevices").path()
}

/// The folder that has a folder for each Cinder volume that we may have attached, by ID.
pub fn attachments() -> Path {
    Trail::new("mountright/attachments").path()
}

/// The stamp of the last request to attach a volume, for as long as that has had no clear answer.
pub fn unanswered_attachment(id: &CinderId) -> Path {
    attachments().join(id).join("unanswered")
}

/// The folder in which an empty folder is named after the Cinder volume that is in `slot`.
pub fn cinder_marker_dir(slot: &Slot) -> Path {
    in_markers(&slot.pod, &Plugin::Cinder).join(&slot.inner).path()
}

/// What stands for a Cinder volume in [`format_intent`]. No PersistentVolume can have this name.
pub fn cinder_disk_name(id: &CinderId) -> InnerName {
    InnerName(format!("cinder:{id}").into())
}

/// A staged volume's folder.
pub fn stage_dir(folder: &StageFolder) -> Path {
    in_stage(folder).path()
}

/// A staged volume's node-wide mount point.
pub fn stage_mount(folder: &StageFolder) -> Path {
    match folder {
        StageFolder::Local(_) | StageFolder::LocalBlock(_) | StageFolder::Cinder(_) => {
            stage_dir(folder)
        }
        StageFolder::Csi { .. } => in_stage(folder).then(CSI_STAGE_MOUNT).path(),
        StageFolder::CsiBlock(name) => in_csi_blocks().then(CSI_BLOCK_STAGING).join(name).path(),
    }
}

/// The folder that holds a staged CSI volume's record.
pub fn stage_record_dir(folder: &StageFolder) -> Path {
    let dir = stage_dir(folder);
    if matches!(folder, StageFolder::CsiBlock(_)) { dir.join("data") } else { dir }
}

/// The folder of all intents to format.
pub fn format_intents() -> Path {
    Trail::new("mountright/formatting").path()
}

/// The name of the intent to format the disk of the local volume `volume`, in [`format_intents`].
pub fn format_intent(volume: &InnerName) -> FileName {
    FileName(format!("{}.json", sha256_hex(&[volume.as_str()])).into())
}

/// The name under which the record `name` is written before it is renamed into place.
pub fn draft(name: &str) -> FileName {
    FileName([".", &name.replace(['/', '\0'], "_"), ".tmp"].concat().into())
}

/// Where files that may be a user's are moved, when they stand in a teardown's way.
pub fn quarantine() -> Path {
    Trail::new("quarantine").path()
}
