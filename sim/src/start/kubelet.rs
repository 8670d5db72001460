//! Makes a pod that the engine has set up look like one that a kubelet has left.

use mountright_model::{Effect, MountOptions, PodUid, VolumeHandle, layout};

use super::stores::{make_dirs, put_data};
use crate::cluster::Cluster;
use crate::form::Form;
use crate::host::{Bytes, Extent, Fs, Host, Location, Mount, Node};
use crate::setting::{PodId, Setting, foreign_slot, mount_point};
use crate::world::{Start, Trait};

/// A kubelet makes a pod's mount of a volume, or its link to a device, last, and removes it first.
fn remove_from_pod(host: &mut Host, form: &Form) {
    let place = layout::slot_dir(&form.slot);
    let effects = match form.kind.is_block() {
        true => {
            let publications = layout::csi_block_publications(&form.slot.inner);
            vec![Effect::Sync(publications), Effect::RemoveFile(place)]
        }
        false => {
            let part = form.sub_path.iter().map(|part| layout::subpath_mount(&form.slot, part));
            let unmounts = part.chain([mount_point(&form.slot)]).map(Effect::Unmount);
            unmounts.chain([Effect::RemoveDir(place)]).collect()
        }
    };
    for effect in effects {
        host.perform(&effect, Extent::Whole, &|_| Ok(None));
    }
}

pub(super) fn mount_foreign_volume(host: &mut Host, pod: &PodUid) {
    let target = layout::slot_dir(&foreign_slot(pod));
    let store = Location::top(Fs::Remote(VolumeHandle::new("flex~").expect("not empty")));
    make_dirs(host, &target);
    put_data(host, &store);
    host.attach(&target, Mount::new(store, MountOptions::default())).expect("it exists");
}

pub(super) fn leave_as_a_kubelet_would(
    setting: &Setting,
    id: PodId,
    host: &mut Host,
    cluster: &mut Cluster,
) {
    let pod = &setting.pods[id];
    let dir = layout::pod_dir(&pod.uid);
    for effect in [Effect::RemoveFile(dir.join(layout::POD_RECORD)), Effect::Sync(dir.clone())] {
        host.perform(&effect, Extent::Whole, &|_| Ok(None));
    }
    host.put(host.resolve(&dir.join("etc-hosts")), Node::file(Bytes::Empty));
    for used in &pod.uses {
        let form = &used.forms()[0];
        if setting.volumes[used.volume].has(Trait::HalfUndone) && Trait::HalfUndone.suits(form.kind)
        {
            remove_from_pod(host, form);
            host.containers.remove(&pod.uid);
        }
    }
    for form in pod.uses.iter().map(|used| &used.forms()[0]).filter(|form| form.kind.is_shared()) {
        let (source, target) =
            (layout::slot_mount(&form.slot), layout::subpath_dir(&form.slot).join("app/0"));
        if host.mount_at(&source).is_some() && host.node(&target).is_none() {
            make_dirs(host, &target);
            host.bind(&source, &target).expect("both exist");
        }
    }
    if pod.start == Start::Orphaned {
        mount_foreign_volume(host, &pod.uid);
        host.containers.remove(&pod.uid);
        host.disown(&dir);
        cluster.pods.remove(&id);
        cluster.doubt_unwanted(setting);
    }
}
