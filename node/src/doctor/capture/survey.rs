//! Turns an examination into a world.

mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{Path, Plugin, PodUid, PodVolume, layout};

use super::names::{Names, word};
use super::place::exists;
use super::world::{Mark, Pod, PodMark, Source, Start, World};
use crate::cluster;
use crate::doctor::examination::{Departure, Examination};
use crate::doctor::mounts::within;
use crate::doctor::strays::strays;
use crate::host::health::Ailment;
use crate::root::Occupant;

struct Survey<'a> {
    of: &'a Examination<'a>,
    world: World,
    folders: BTreeSet<PodUid>,
    pod_names: Names,
    volume_names: Names,
    /// Each pod's name in the world.
    pods: BTreeMap<PodUid, String>,
    /// The mount points that the world stands for, or says that it leaves out.
    accounted: BTreeSet<Path>,
}

pub(super) fn world(of: &Examination<'_>) -> World {
    let (pods, accounted) = Default::default();
    let mut survey = Survey {
        of,
        world: World::new(),
        folders: of.found.present_pods(),
        pod_names: Names::new(),
        volume_names: Names::new(),
        pods,
        accounted,
    };
    survey.note_limits();
    let known: BTreeSet<_> = of.found.pods().chain(&survey.folders).cloned().collect();
    known.iter().for_each(|uid| survey.add_contents(uid));
    survey.add_volumes();
    survey.add_other_mounts();
    survey.conclude()
}

impl Survey<'_> {
    fn assume(&mut self, what: impl Into<String>) {
        self.world.assumed.insert(what.into());
    }

    fn leave_out(&mut self, what: impl Into<String>) {
        self.world.left_out.insert(what.into());
    }

    fn note_limits(&mut self) {
        let options = self.of.site.options;
        if !options.has_source() {
            self.assume("with no source of pods, each pod that has a folder is listed");
        } else if !options.has_runtime() {
            self.assume("with no runtime to ask, an unlisted pod is deleted and may still run");
        }
        if !self.of.found.is_reconstructed() {
            self.leave_out("a folder that cannot be scanned, which `inspect` names");
        }
    }

    /// The pod in the world and its name there. It is added if it is new.
    fn pod(&mut self, uid: &PodUid) -> (String, &mut Pod) {
        if !self.pods.contains_key(uid) {
            let listed = self.of.found.pod(uid).map(|pod| pod.name.to_string());
            let name = self.pod_names.claim(listed.as_deref().unwrap_or(uid.as_str()));
            let pod = self.standing(uid);
            self.world.pods.insert(name.clone(), pod);
            self.pods.insert(uid.clone(), name);
        }
        let name = self.pods[uid].clone();
        let pod = self.world.pods.get_mut(&name).expect("it has been added");
        (name, pod)
    }

    /// Who lists the pod, who set it up, and whether it runs.
    fn standing(&self, uid: &PodUid) -> Pod {
        let (of, has_folder) = (self.of, self.folders.contains(uid));
        let (listed_by, departure) = (of.found.source_of(uid), of.departure(uid));
        let fate = match listed_by {
            Some(_) => of.found.pod(uid).is_none().then_some(PodMark::Terminating),
            // One that runs though no source lists it is a static pod.
            None => (departure.is_some() || !has_folder).then_some(PodMark::Deleted),
        };
        let is_from_api = match listed_by {
            Some(source) => source.as_str() == cluster::SOURCE,
            None => fate.is_some() && of.cluster.is_some(),
        };
        let is_ours = match has_folder {
            true => exists(of, &layout::pod_dir(uid).join(layout::POD_RECORD)),
            false => of.site.occupant == Occupant::Mountright,
        };
        let source = if is_from_api { Source::Api } else { Source::Files };
        let mut pod = Pod::new(source, if is_ours { Start::Running } else { Start::Inherited });
        let is_stopped = matches!(
            departure,
            Some(Departure::Certain | Departure::NotForGood | Departure::Foreign)
        );
        pod.found.extend(fate.into_iter().chain(is_stopped.then_some(PodMark::Stopped)));
        pod.found.extend((!has_folder).then_some(PodMark::NoFolder));
        pod
    }

    /// Adds a pod with all that it has but the volumes of a kind that worlds know.
    fn add_contents(&mut self, uid: &PodUid) {
        let of = self.of;
        let (name, pod) = self.pod(uid);
        let is_leaving =
            pod.found.iter().any(|it| matches!(it, PodMark::Terminating | PodMark::Deleted));
        // The reason is left out too, since it may quote the volume's definition.
        for (outer, volume) in of.found.pod(uid).iter().flat_map(|pod| &pod.volumes) {
            if matches!(volume, PodVolume::Unresolved(_)) {
                let outer = word(outer.as_str());
                self.leave_out(format!("{outer} of {name}: it is unsupported or unresolved"));
            }
        }
        for slot in
            of.found.present_volumes(uid).filter(|it| matches!(it.plugin, Plugin::Unknown(_)))
        {
            let dir = layout::slot_dir(slot);
            let is_mounted = self.account_below(&dir);
            let mark = if is_mounted { PodMark::UnknownMount } else { PodMark::UnknownFolder };
            if is_leaving {
                self.pod(uid).1.found.insert(mark);
            } else {
                let inner = word(slot.inner.as_str());
                self.leave_out(format!(
                    "{inner} of {name}: a live pod's volume of an unknown plugin"
                ));
            }
        }
        let is_marked = |stray: &Path| {
            let mut slots = of.found.present_volumes(uid);
            slots.any(|slot| {
                matches!(slot.plugin, Plugin::Csi | Plugin::Local)
                    && stray.below(&layout::slot_dir(slot)).is_some()
            })
        };
        if !strays(of, uid).iter().all(is_marked) {
            self.leave_out(format!("a stray file among the volumes of {name}"));
        }
    }

    fn mount_points_below(&self, dir: &Path) -> Vec<Path> {
        let mounts = self.of.mounts.below(dir);
        mounts.filter_map(|mount| within(&self.of.site.root.path, &mount.point)).collect()
    }

    /// Returns whether anything is mounted there.
    fn account_below(&mut self, dir: &Path) -> bool {
        let points = self.mount_points_below(dir);
        let is_any = !points.is_empty();
        self.accounted.extend(points);
        is_any
    }

    /// The mounts that are no volume's own.
    fn add_other_mounts(&mut self) {
        for point in self.mount_points_below(&Path::root()) {
            let mut folders = self.folders.iter();
            match folders.find(|uid| point.starts_with(&layout::pod_dir(uid))).cloned() {
                _ if self.accounted.contains(&point) => {}
                Some(uid) => _ = self.pod(&uid).1.found.insert(PodMark::StrayMount),
                None => self.leave_out(format!("the mount at {}", spell(&point))),
            }
        }
        for (point, _) in self.of.mounts.ailing.iter().filter(|(_, it)| **it == Ailment::Hung) {
            self.leave_out(format!("that the mount at {} hangs", spell(point)));
        }
    }

    fn conclude(mut self) -> World {
        for (name, pod) in &mut self.world.pods {
            let is_bare = pod.found_in.values().flatten().all(|mark| *mark == Mark::Absent);
            if is_bare && pod.found.contains(&PodMark::NoFolder) {
                pod.found_in.clear();
            } else if pod.found.remove(&PodMark::NoFolder) {
                self.world.assumed.insert(format!("{name}, which has only a device, has a folder"));
            }
        }
        if self.world.pods.is_empty() {
            self.assume("a first pod may come to this empty node");
            self.world.pods.insert("newcomer".into(), Pod::new(Source::Api, Start::Absent));
        }
        self.world
    }
}

/// `path` in words that a world's names may have.
fn spell(path: &Path) -> String {
    Vec::from_iter(path.components().map(word)).join("/")
}
