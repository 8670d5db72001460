//! The small files that explain what is on disk, and their formats.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    CsiVolume, DiskId, DriverName, InnerName, Label, NodeName, SourceId, VolumeHandle, VolumeSpec,
};

/// The newest version of our own records. The CSI records are the kubelet's, and have none.
const VERSION: u64 = 1;

/// A file that says what the things beside it are.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::EnumDiscriminants,
)]
#[strum_discriminants(name(RecordKind), derive(Hash, Serialize, Deserialize), non_exhaustive)]
#[strum_discriminants(doc = "Which [`Record`] a file is expected to hold.")]
#[non_exhaustive]
pub enum Record {
    /// The source that may retire a pod.
    Pod(SourceId),
    /// The CSI volume that is staged in a folder, and the label that it is mounted with.
    Stage(CsiVolume, Option<Label>),
    /// The CSI volume that is published in a pod's folder.
    Publish(PublishRecord),
    /// The CSI volume that is staged and published as a block device.
    Block(BlockRecord),
    /// The disk that we began to format, and have not mounted since.
    FormatIntent(DiskId),
}

/// What the kubelet writes beside a pod's CSI mount.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PublishRecord {
    /// The volume.
    pub volume: CsiVolume,
    /// Its name on disk.
    pub inner: InnerName,
    /// The node that it was published on.
    pub node: NodeName,
    /// Whether it is staged as well.
    pub lifecycle: Lifecycle,
    /// The label that it is mounted with.
    pub label: Option<Label>,
}

impl PublishRecord {
    /// The record of `volume`, published as `inner` on `node`.
    pub fn new(volume: CsiVolume, inner: InnerName, node: NodeName, lifecycle: Lifecycle) -> Self {
        Self { volume, inner, node, lifecycle, label: None }
    }
}

/// What the kubelet writes once for a CSI block volume, however many pods have it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlockRecord {
    /// The volume.
    pub volume: CsiVolume,
    /// Its name on disk.
    pub inner: InnerName,
    /// The node that it was staged on.
    pub node: NodeName,
}

/// How a pod came by a CSI volume.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Lifecycle {
    /// Through a claim.
    #[default]
    Persistent,
    /// Inline: it is neither attached nor staged.
    Ephemeral,
}

impl Lifecycle {
    /// How a pod came by the volume of `spec`.
    pub fn of(spec: &VolumeSpec) -> Self {
        if spec.persistent.is_some() { Self::Persistent } else { Self::Ephemeral }
    }
}

/// Why a file's bytes are not a record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// It is empty, cut short, or something else.
    #[error("the record is damaged")]
    Damaged,
    /// A later release wrote it. It must be neither guessed at nor replaced.
    #[error("the record has format version {0}, and this release reads up to {VERSION}")]
    Newer(u64),
}

/// Every field of every record, so that one reader serves them all.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    source: Option<SourceId>,
    disk: Option<DiskId>,
    driver_name: Option<DriverName>,
    volume_handle: Option<VolumeHandle>,
    #[serde(rename = "specVolID")]
    inner: Option<InnerName>,
    node_name: Option<NodeName>,
    #[serde(default)]
    volume_lifecycle_mode: Lifecycle,
    se_linux_mount_context: Option<String>,
}

impl Record {
    /// The bytes of its file: one line of JSON with sorted keys, as the kubelet writes.
    pub fn encode(&self) -> Vec<u8> {
        let mut fields = match self {
            Self::Pod(source) => json!({ "source": source, "version": VERSION }),
            Self::FormatIntent(disk) => json!({ "disk": disk, "version": VERSION }),
            Self::Stage(volume, _) => {
                json!({ "driverName": volume.driver, "volumeHandle": volume.handle })
            }
            Self::Publish(PublishRecord { volume, inner, node, .. })
            | Self::Block(BlockRecord { volume, inner, node }) => json!({
                "attachmentID": volume.attachment_name(node),
                "driverName": volume.driver,
                "nodeName": node,
                "specVolID": inner,
                "volumeHandle": volume.handle,
            }),
        };
        if let Self::Publish(record) = self {
            fields["volumeLifecycleMode"] = json!(record.lifecycle);
        }
        if let Self::Stage(_, Some(label))
        | Self::Publish(PublishRecord { label: Some(label), .. }) = self
        {
            fields["seLinuxMountContext"] = label.as_str().into();
        }
        let line: String = fields.to_string() + "\n";
        line.into_bytes()
    }

    /// Reads a file that should hold a record of `kind`. Unknown fields are ignored.
    pub fn decode(kind: RecordKind, bytes: &[u8]) -> Result<Self, RecordError> {
        let value: serde_json::Value =
            serde_json::from_slice(bytes).map_err(|_| RecordError::Damaged)?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(RecordError::Newer(version));
        }
        let fields = Fields::deserialize(value).ok();
        fields.and_then(|fields| fields.into_record(kind)).ok_or(RecordError::Damaged)
    }
}

impl Fields {
    fn into_record(self, kind: RecordKind) -> Option<Record> {
        let label = self.se_linux_mount_context.filter(|text| !text.is_empty());
        let label = label.map(Label::try_from).transpose().ok()?;
        let volume = || Some(CsiVolume { driver: self.driver_name?, handle: self.volume_handle? });
        Some(match kind {
            RecordKind::Pod => Record::Pod(self.source?),
            RecordKind::FormatIntent => Record::FormatIntent(self.disk?),
            RecordKind::Stage => Record::Stage(volume()?, label),
            RecordKind::Block => Record::Block(BlockRecord {
                volume: volume()?,
                inner: self.inner?,
                node: self.node_name?,
            }),
            RecordKind::Publish => Record::Publish(PublishRecord {
                volume: volume()?,
                inner: self.inner?,
                node: self.node_name?,
                lifecycle: self.volume_lifecycle_mode,
                label,
            }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The unlabelled CSI lines are what kubelet 1.34 wrote.  Ours are at version 1.
    #[test]
    fn stored_records_read_and_write_back_unchanged() {
        let stored = [
            (RecordKind::Pod, r#"{"source":"api","version":1}"#),
            (RecordKind::FormatIntent, r#"{"disk":"wwid:x","version":1}"#),
            (
                RecordKind::Stage,
                r#"{"driverName":"attach.hostpath.csi.k8s.io","volumeHandle":"vol-att"}"#,
            ),
            (
                RecordKind::Stage,
                r#"{"driverName":"d","seLinuxMountContext":"u:r:t:s0:c1,c2","volumeHandle":"h"}"#,
            ),
            (
                RecordKind::Publish,
                r#"{"attachmentID":"csi-14898dadcd50293b025b04c9ae045532d0fd03bcc7d9b84ad379842673793d67","driverName":"attach.hostpath.csi.k8s.io","nodeName":"lab","specVolID":"pv-att","volumeHandle":"vol-att","volumeLifecycleMode":"Persistent"}"#,
            ),
            (
                RecordKind::Block,
                r#"{"attachmentID":"csi-888910ca3965693080b4c2365dabda83c44eab6d782a18fd2c5852695a0b4504","driverName":"hostpath.csi.k8s.io","nodeName":"lab","specVolID":"pv-cblk","volumeHandle":"vol-blk"}"#,
            ),
        ];
        for (kind, line) in stored {
            let bytes = (line.to_string() + "\n").into_bytes();
            assert_eq!(Record::decode(kind, &bytes).unwrap().encode(), bytes);
        }
    }

    #[test]
    fn damage_is_told_apart_from_a_newer_format() {
        for bytes in ["", "{", "[]", "{}", r#"{"source":""}"#] {
            let result = Record::decode(RecordKind::Pod, bytes.as_bytes());
            assert_eq!(result, Err(RecordError::Damaged), "{bytes}");
        }
        let newer = Record::decode(RecordKind::Pod, br#"{"source":[],"version":2}"#);
        assert_eq!(newer, Err(RecordError::Newer(2)));
    }
}
