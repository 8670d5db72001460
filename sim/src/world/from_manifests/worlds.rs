//! The worlds that stand for one volume of a user's manifests.

use mountright_model::Access;

use crate::world::group::{Group, free_name, world_name};
use crate::world::{
    Allowance, CrashKind, Definition, FaultKind, Limit, PodDefinition, Reduction, Runtime, Source,
    Start, Trait, VolumeDefinition, World,
};

impl Group<Access> {
    pub(super) fn join(&self, whole: &mut Definition) {
        let name = free_name([self.name.clone()], |name| whole.volumes.contains_key(name));
        for (user, access) in &self.users {
            whole.pods.entry(user.clone()).or_default().mount(name.clone(), *access);
        }
        // In a random run, whatever has a capacity may be enlarged.
        let becomes = self.definition.with.contains(&Trait::Sized).then_some(self.definition.kind);
        whole.volumes.insert(name, VolumeDefinition { becomes, ..self.definition.clone() });
    }

    pub(super) fn world(&self, earlier: &[World]) -> Definition {
        let pod = |access: &Access, start| {
            // Only an attachable volume has anything to do with the API server.
            let source =
                if self.definition.kind.is_attached() { Source::Api } else { Source::Files };
            let mut pod = PodDefinition { source, start, ..PodDefinition::default() };
            pod.mount(self.name.clone(), *access);
            pod
        };
        let mut users = self.users.iter();
        let (first, access) = users.next().expect("a group has a pod");
        let mut world = match users.next() {
            None => lone_pod(first, pod(access, Start::Absent)),
            Some((second, its_access)) => Definition {
                pods: [
                    (first.clone(), pod(access, Start::Running)),
                    (second.clone(), pod(its_access, Start::Absent)),
                ]
                .into(),
                user: vec![
                    vec![format!("delete pod {first}")],
                    vec![format!("create pod {second}")],
                ],
                crashes: Allowance { kinds: [CrashKind::Restart].into(), budget: Limit::AtMost(1) },
                faults: one_fault(),
                reduction: Reduction::BookkeepingFirst,
                reach: vec![format!("{first} is gone and {second} is not deleted")],
                ..Definition::default()
            },
        };
        if self.definition.has_token() {
            world.user[0].insert(1, format!("renew the token of {}", self.name));
        } else if self.definition.has_object() {
            world.user[0].insert(1, format!("edit the object of {}", self.name));
        }
        let base = format!("{}.{}", &first[..first.len().min(90)], self.name);
        world.name = world_name(&base, earlier);
        world.about = format!(
            "{}: {}",
            self.definition.kind,
            Vec::from_iter(self.labels.iter().cloned()).join(", ")
        );
        world.volumes.insert(self.name.clone(), self.definition.clone());
        world
    }
}

fn one_fault() -> Allowance<FaultKind> {
    Allowance { kinds: [FaultKind::Refusal, FaultKind::Timeout].into(), budget: Limit::AtMost(1) }
}

/// One pod from its creation to its deletion, through any number of crashes.
pub(super) fn lone_pod(name: &str, pod: PodDefinition) -> Definition {
    let kinds = [CrashKind::Restart, CrashKind::Reboot].into();
    Definition {
        pods: [(name.to_owned(), pod)].into(),
        user: vec![vec![format!("create pod {name}"), format!("delete pod {name}")]],
        crashes: Allowance { kinds, budget: Limit::UNLIMITED },
        faults: one_fault(),
        reduction: Reduction::BookkeepingFirst,
        reach: vec![format!("a crash when {name} is deleted and {name} is not gone")],
        ..Definition::default()
    }
}

/// Variations on `world` with one of its pods, and the faults that a reduced search cannot have.
pub(super) fn harsher(world: &Definition) -> Vec<Definition> {
    let (name, pod) = world.pods.first_key_value().expect("a world has a pod");
    let variation = |suffix: &str, start, crashes: &[CrashKind], faults: &[FaultKind]| Definition {
        name: format!("{}.{suffix}", &world.name[..world.name.len().min(180)]),
        pods: [(name.clone(), PodDefinition { start, ..pod.clone() })].into(),
        user: vec![vec![format!(
            "{} pod {name}",
            if start == Start::Absent { "create" } else { "delete" }
        )]],
        crashes: Allowance { kinds: crashes.iter().copied().collect(), budget: Limit::AtMost(1) },
        faults: Allowance { kinds: faults.iter().copied().collect(), budget: Limit::AtMost(1) },
        reduction: Reduction::Off,
        reach: Vec::new(),
        ..world.clone()
    };
    let damage = [FaultKind::Failure, FaultKind::StrayFile, FaultKind::DamagedRecord];
    let mut worlds = vec![variation(
        "damage",
        Start::Running,
        &[CrashKind::Restart, CrashKind::PowerCut],
        &damage,
    )];
    if world.volumes.values().any(|volume| volume.kind.is_shared()) {
        // A kubelet does not ask the runtime before it unmounts what it has reconstructed.
        let lookup =
            variation("lookup", Start::Running, &[CrashKind::Restart], &[FaultKind::LookupFailure]);
        worlds.push(Definition { runtime: Runtime::Absent, ..lookup });
    }
    if world.volumes.values().any(|volume| volume.with.contains(&Trait::Blank)) {
        let mut damaged = variation("superblock", Start::Absent, &[], &[]);
        damaged
            .volumes
            .values_mut()
            .for_each(|volume| volume.with = [Trait::DamagedSuperblock].into());
        worlds.push(damaged);
    }
    worlds
}
