//! Files that lie among a pod's volumes and belong to none.

use mountright_model::{Entry, FileKind, Path, Plugin, PodUid, layout};

use super::examination::Examination;

/// The files in a pod's folder that no manager put there: beside a CSI record, under a mount point
/// with nothing on it, or where only volumes belong.
pub(super) fn strays(of: &Examination<'_>, pod: &PodUid) -> Vec<Path> {
    let all_in = |dir: &Path, is_stray: &dyn Fn(&Entry) -> bool| -> Vec<Path> {
        of.list(dir).iter().filter(|it| is_stray(it)).map(|it| dir.join(&it.name)).collect()
    };
    let is_file = |entry: &Entry| entry.kind != FileKind::Directory;
    let shelf = layout::pod_dir(pod).join(layout::VOLUMES);
    let mut strays = all_in(&shelf, &is_file);
    for plugin in all_in(&shelf, &|entry| !is_file(entry)) {
        strays.extend(all_in(&plugin, &is_file));
    }
    let draft = layout::draft(layout::CSI_RECORD);
    let expected = [layout::CSI_MOUNT, layout::CSI_RECORD, draft.as_str()];
    for slot in of.found.present_volumes(pod) {
        if slot.plugin == Plugin::Csi {
            strays.extend(all_in(&layout::slot_dir(slot), &|it| {
                !expected.contains(&it.name.as_str())
            }));
        }
        let point = layout::slot_mount(slot);
        if matches!(slot.plugin, Plugin::Csi | Plugin::Local | Plugin::Nfs | Plugin::Cinder)
            && !of.mounts.has(&point)
        {
            strays.extend(all_in(&point, &|_| true));
        }
    }
    strays
}
