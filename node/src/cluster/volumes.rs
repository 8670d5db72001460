//! The CSI volumes that the cluster knows of, among which a lost record's name may be found.

use k8s_openapi::api::core::v1::PersistentVolume;
use mountright_model::{CsiVolume, DriverName, InnerName, VolumeHandle};

use super::api::Url;
use super::{Cluster, follow};
use crate::tasks::block_on;

impl Cluster {
    /// The CSI volume of one PersistentVolume. A node's identity may read only those of its pods.
    pub(crate) fn csi_volume(&self, name: &InnerName) -> Option<CsiVolume> {
        csi_volume(block_on(self.api.get(&Url::global::<PersistentVolume>(name.as_str()))).ok()?)
    }

    /// The CSI volumes that the Node's status names, and with the right to list them, all others.
    pub(crate) fn csi_volumes(&self) -> Vec<CsiVolume> {
        let status = self.read_node().unwrap_or_default();
        let named = status.in_use.iter().chain(status.attached.keys());
        let all = block_on(follow::list(&self.api, &Url::all::<PersistentVolume>(None)));
        let all = all.unwrap_or_default().into_iter().filter_map(csi_volume);
        named.filter_map(|name| name.csi_volume()).chain(all).collect()
    }
}

fn csi_volume(volume: PersistentVolume) -> Option<CsiVolume> {
    let csi = volume.spec?.csi?;
    let (driver, handle) = (DriverName::new(&csi.driver), VolumeHandle::new(&csi.volume_handle));
    Some(CsiVolume { driver: driver.ok()?, handle: handle.ok()? })
}
