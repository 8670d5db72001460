//! Containers, which hold on to what was mounted when they started, and write to it.

use mountright_model::{Access, Mode, Path, PodUid, layout};

use super::{Bytes, Health, Host, Keeper, Location, Node};
use crate::setting::{Changed, PodInfo, mount_point};
use crate::world::Kind;

/// A pod's running containers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sandbox {
    /// The pod's volumes that had been changed when they started.
    pub(crate) changed: Changed,
    /// Each path that they were given, and what was there.
    pub(crate) held: Vec<(Path, Location)>,
}

impl Host {
    pub(crate) fn start_containers(&mut self, pod: &PodInfo, changed: Changed) {
        let mut held = Vec::new();
        let forms = pod.uses.iter().map(|used| used.form(&changed));
        for form in forms.filter(|form| form.kind != Kind::HostPath) {
            let path = mount_point(&form.slot);
            let root = self.resolve(&path);
            let keeper = match form.kind {
                _ if form.spec.access == Access::ReadOnly => None,
                Kind::EmptyDir | Kind::Memory => Some(Keeper::Pod),
                Kind::Nfs
                | Kind::LocalDirectory
                | Kind::LocalDisk
                | Kind::Cinder
                | Kind::Csi
                | Kind::CsiAttached => Some(Keeper::Owner),
                Kind::HostPath
                | Kind::ConfigMap
                | Kind::Secret
                | Kind::DownwardApi
                | Kind::Projected
                | Kind::LocalBlock
                | Kind::CinderBlock
                | Kind::CsiInline
                | Kind::CsiBlock
                | Kind::CsiBlockAttached => None,
            };
            if let Some(keeper) = keeper {
                let (data, mut file) = (root.join("data"), Node::file(Bytes::Data(keeper)));
                if self.inherit_group(&path, &data) {
                    // As a later grant would leave it, so that one makes no new state.
                    file = file.with_mode(Mode(0o664));
                }
                self.put(data, file);
            }
            held.push((path, root));
        }
        let parts = pod.uses.iter().map(|used| used.form(&changed));
        let parts = parts
            .filter_map(|form| Some(layout::subpath_mount(&form.slot, form.sub_path.as_ref()?)));
        held.extend(parts.map(|path| (path.clone(), self.resolve(&path))));
        self.containers.insert(pod.uid.clone(), Sandbox { changed, held });
    }

    /// Whether any of the pod's mounts answers with errors.
    pub(crate) fn has_dead_mount(&self, pod: &PodUid) -> bool {
        let dir = layout::pod_dir(pod);
        let is_its_device = |path: &Path| {
            path.starts_with(&layout::csi_blocks())
                && path.components().next_back() == Some(pod.as_str())
        };
        let mut dead = self.mounts().filter(|(_, mount)| mount.health != Health::Live);
        dead.any(|(path, _)| path.starts_with(&dir) || is_its_device(path))
    }
}
