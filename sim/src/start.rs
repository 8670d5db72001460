//! The state in which a world begins.

mod found;
mod kubelet;
mod stores;

use std::sync::Arc;

use mountright_model::PodPhase;

use self::kubelet::leave_as_a_kubelet_would;
use self::stores::furnished_host;
pub(crate) use self::stores::{bystander, neighbour};
use crate::cluster::{Cluster, Edition};
use crate::host::Host;
use crate::moves::Budget;
use crate::setting::{Freedom, PodId, Setting};
use crate::state::State;
use crate::world::{Start, Trait};

pub(crate) fn initial_state(setting: &Setting) -> State {
    let mut cluster = Cluster::default();
    if setting.freedom == Freedom::Budgeted {
        cluster.progress = vec![0; setting.scripts.len()];
    }
    let present = setting.pods.iter().enumerate().filter(|(_, pod)| pod.start != Start::Absent);
    cluster.pods = present.map(|(id, _)| (id, PodPhase::Active)).collect();
    for (id, volume) in setting.volumes.iter().enumerate() {
        if !volume.has(Trait::Missing)
            && setting.forms_of(id).iter().any(|form| form.spec.objects().next().is_some())
        {
            cluster.objects.insert(id, Edition::First);
        }
    }

    // Running pods are set up by the engine itself, along one fixed schedule without faults.
    let mut state =
        State::boot(setting, Arc::new(furnished_host(setting)), Arc::new(cluster), Budget::SPENT);
    if !state.cluster.pods.is_empty() {
        state.calm_down(setting);
    }
    state.budget = Budget::full(setting);

    let is_kubelets =
        |pod: &PodId| matches!(setting.pods[*pod].start, Start::Inherited | Start::Orphaned);
    let inherited: Vec<PodId> = (0..setting.pods.len()).filter(is_kubelets).collect();
    if inherited.is_empty() && !setting.world.has_marks() {
        return state;
    }
    let (mut host, mut cluster) = (Host::clone(&state.host), Cluster::clone(&state.cluster));
    for pod in inherited {
        leave_as_a_kubelet_would(setting, pod, &mut host, &mut cluster);
    }
    let (host, cluster) = found::apply(setting, host, cluster);
    State::boot(setting, host, cluster, state.budget)
}
