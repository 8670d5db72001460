//! The volumes of a captured world: which places are one volume, of what kind, and in what state.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::Subject;
use mountright_model::{
    Access, Attach, Medium, Plugin, Slot, StageFolder, VolumeKind, VolumeSpec, layout,
};

use super::Survey;
use crate::doctor::capture::names::word;
use crate::doctor::capture::place::{self, Marks, exists, is_mounted, mount_points};
use crate::doctor::capture::world::{Kind, Mark, Pod, PodMark, Source, Start, Trait, Volume};

/// The places of one volume. It has at least one.
struct Places {
    staging: Option<StageFolder>,
    slots: BTreeSet<Slot>,
}

impl Survey<'_> {
    pub(super) fn add_volumes(&mut self) {
        for places in self.places() {
            let label = self.label(&places);
            let points = places.slots.iter().flat_map(mount_points);
            let points =
                Vec::from_iter(points.chain(places.staging.iter().map(layout::stage_mount)));
            self.accounted.extend(points.iter().cloned());
            let mut has_parts = false;
            for slot in &places.slots {
                has_parts |= self.account_below(&layout::subpath_dir(slot));
            }
            let Some(kind) = self.kind(&places) else {
                self.leave_out(format!("{}: its kind is not captured", word(&label)));
                continue;
            };
            let name = self.volume_names.claim(&label);
            let mut volume = self.volume(&name, &places, kind);
            volume.with.extend((has_parts && !kind.is_block()).then_some(Trait::SubPath));
            if points.iter().any(|point| self.of.mounts.ailing.contains_key(point)) {
                if kind.can_die() {
                    volume.found.insert(Mark::Dead);
                } else {
                    self.leave_out(format!("that a mount of {name} does not work"));
                }
            }
            if kind.is_block() && points.iter().any(|point| self.of.mounts.height(point) > 1) {
                self.leave_out(format!("that mounts of {name} are stacked"));
            }
            self.add_users(&name, &places, kind);
            self.world.volumes.insert(name, volume);
        }
    }

    /// Every place that is there or is wanted, by its volume.
    fn places(&mut self) -> Vec<Places> {
        let of = self.of;
        let mut staged = BTreeMap::new();
        let mut shared = BTreeMap::<_, BTreeSet<_>>::new();
        for (folder, holders) in of.found.present_stages() {
            staged.extend(holders.iter().map(|slot| (slot, folder)));
            shared.insert(folder.clone(), self.bound_slots(folder));
        }
        let mut all = Vec::new();
        for (uid, name) in self.pods.clone() {
            let wanted = of.found.wanted_volumes(&uid).map(|(slot, _)| slot);
            let present = of.found.present_volumes(&uid);
            let known = present.filter(|it| !matches!(it.plugin, Plugin::Unknown(_)));
            for slot in BTreeSet::from_iter(wanted.chain(known)) {
                let spec = of.found.wanted_spec(slot);
                if spec.is_none() && of.found.pod(&uid).is_some() {
                    let inner = word(slot.inner.as_str());
                    self.leave_out(format!("that {name} has {inner} and does not ask for it"));
                }
                let staging = spec.and_then(|it| it.stage_folder());
                match staging.or_else(|| staged.get(slot).copied().cloned()) {
                    Some(folder) => _ = shared.entry(folder).or_default().insert(slot.clone()),
                    None => all.push(Places { staging: None, slots: [slot.clone()].into() }),
                }
            }
        }
        all.extend(shared.into_iter().map(|(it, slots)| Places { staging: Some(it), slots }));
        all
    }

    /// The places for which a raw device is bound or published, whether or not a link says so.
    fn bound_slots(&self, folder: &StageFolder) -> BTreeSet<Slot> {
        let (plugin, inner, dirs) = if let StageFolder::LocalBlock(inner) = folder {
            (Plugin::LocalBlock, inner, vec![layout::stage_dir(folder)])
        } else if let StageFolder::CsiBlock(inner) = folder {
            let dirs = vec![layout::csi_block_maps(inner), layout::csi_block_publications(inner)];
            (Plugin::CsiBlock, inner, dirs)
        } else {
            return BTreeSet::new();
        };
        let pods = dirs.iter().flat_map(|dir| self.of.list(dir)).map(|entry| entry.name.into());
        let slots = pods.map(|pod| Slot { pod, plugin: plugin.clone(), inner: inner.clone() });
        slots.filter(|slot| is_mounted(self.of, slot)).collect()
    }

    /// What to name it after, which is never a CSI volume's handle.
    fn label(&mut self, Places { staging, slots }: &Places) -> String {
        match (slots.first(), staging) {
            (Some(slot), None) => format!("{}.{}", self.pod(&slot.pod).0, slot.inner),
            (Some(slot), Some(_)) => slot.inner.to_string(),
            (None, Some(StageFolder::Csi { digest, .. })) => {
                format!("staged-{:.12}", digest.as_str())
            }
            (None, folder) => {
                let name = folder.as_ref().and_then(|it| layout::stage_dir(it).file_name());
                name.map(|it| it.to_string()).unwrap_or_default()
            }
        }
    }

    fn specs<'a>(&'a self, places: &'a Places) -> impl Iterator<Item = &'a VolumeSpec> {
        places.slots.iter().filter_map(|slot| Some(&**self.of.found.wanted_spec(slot)?))
    }

    fn kind(&mut self, places: &Places) -> Option<Kind> {
        let (of, slot) = (self.of, places.slots.first());
        let spec = self.specs(places).next().cloned();
        let asked = spec.as_ref().map(|it| &it.kind);
        Some(match (&places.staging, slot.map(|it| &it.plugin)) {
            (Some(folder @ StageFolder::Local(_)), _) => {
                let is_disk = match asked {
                    Some(VolumeKind::Local(it)) => it.path.components().next() == Some("dev"),
                    _ => exists(of, &layout::stage_dir(folder)),
                };
                let is_disk = is_disk || of.mounts.has(&layout::stage_mount(folder));
                if is_disk { Kind::LocalDisk } else { Kind::LocalDirectory }
            }
            (Some(StageFolder::LocalBlock(_)), _) => Kind::LocalBlock,
            (Some(folder), _) if folder.is_csi() => {
                let attach = spec.as_ref().map_or_else(|| self.attach(folder), VolumeSpec::attach);
                match (folder, attach) {
                    (StageFolder::Csi { .. }, Attach::Needed) => Kind::CsiAttached,
                    (StageFolder::Csi { .. }, Attach::NotNeeded) => Kind::Csi,
                    (_, Attach::Needed) => Kind::CsiBlockAttached,
                    (_, Attach::NotNeeded) => Kind::CsiBlock,
                }
            }
            (None, Some(Plugin::EmptyDir)) => {
                let wants_memory =
                    matches!(asked, Some(VolumeKind::EmptyDir(it)) if *it != Medium::Disk);
                if wants_memory || is_mounted(of, slot?) { Kind::Memory } else { Kind::EmptyDir }
            }
            (None, Some(Plugin::Csi)) => {
                let is_named = of.found.csi_volume_of(&Subject::Slot(slot?.clone())).is_some();
                if is_named || spec.is_some() { Kind::CsiInline } else { Kind::Csi }
            }
            (None, Some(Plugin::HostPath)) => Kind::HostPath,
            (None, Some(Plugin::ConfigMap)) => Kind::ConfigMap,
            (None, Some(Plugin::Secret)) => Kind::Secret,
            (None, Some(Plugin::DownwardApi)) => Kind::DownwardApi,
            (None, Some(Plugin::Projected)) => Kind::Projected,
            (None, Some(Plugin::Nfs)) => Kind::Nfs,
            _ => return None,
        })
    }

    /// Whether the controller attaches a CSI volume that no listed pod asks for.
    fn attach(&mut self, folder: &StageFolder) -> Attach {
        let (of, subject) = (self.of, Subject::Stage(folder.clone()));
        match of.cluster.as_ref().zip(of.found.driver_of(&subject)) {
            Some((cluster, driver)) if cluster.attaches(driver) => return Attach::Needed,
            Some(_) => {}
            None => self.assume("a CSI volume needs no attaching, unless the API server says so"),
        }
        Attach::NotNeeded
    }

    fn volume(&mut self, name: &str, places: &Places, kind: Kind) -> Volume {
        let (of, mut with) = (self.of, BTreeSet::new());
        let mut found = match &places.staging {
            Some(folder) => &place::of_staging(of, folder, kind) | &self.reservation(folder, kind),
            None if kind == Kind::Csi => {
                self.assume(format!("{name}, whose record is lost, is none of the staged volumes"));
                [Mark::Absent].into()
            }
            None => Marks::new(),
        };
        let is_bare = |it: &Mark| matches!(it, Mark::Absent | Mark::Unmounted | Mark::Released);
        let is_published = places.slots.iter().any(|slot| is_mounted(of, slot));
        if kind.is_staged_csi() && is_published && found.iter().any(is_bare) {
            self.assume("a driver that has published what it has not mounted does not stage");
            with.insert(Trait::NoStaging);
            found.retain(|it| !matches!(it, Mark::Unmounted | Mark::Released));
        }
        let takes_group = !kind.is_block() && !matches!(kind, Kind::HostPath | Kind::Nfs);
        // A world sets up all its pods first, which a volume for one pod would not allow.
        let is_alone = places.staging.is_some() && places.slots.len() == 1;
        for spec in self.specs(places) {
            with.extend((takes_group && spec.fs_group.is_some()).then_some(Trait::FsGroup));
            with.extend((is_alone && spec.is_exclusive()).then_some(Trait::OnePodOnly));
        }
        if places.slots.len() > 1 && self.specs(places).any(VolumeSpec::is_exclusive) {
            self.leave_out(format!("that only one of its pods may hold {name}"));
        }
        Volume { kind, with, found }
    }

    /// What the Node's status lacks of the volume in `folder`.
    fn reservation(&self, folder: &StageFolder, kind: Kind) -> Marks {
        let found = &self.of.found;
        let Some(cluster) = self.of.cluster.as_ref().filter(|_| kind.is_attached()) else {
            return Marks::new();
        };
        let wanted = found.wanted_slots(folder).find_map(|it| found.wanted_spec(it)?.kind.csi());
        let volume = found.csi_volume_of(&Subject::Stage(folder.clone()));
        // The status was searched for a lost name, so it lacks a volume that is still nameless.
        let name = volume.or(wanted.map(|it| &it.volume)).map(|it| it.unique_name());
        let is_in_use = name.as_ref().is_some_and(|it| cluster.status.in_use.contains(it));
        let is_attached = name.as_ref().is_some_and(|it| cluster.status.attached.contains_key(it));
        let lacks = [(Mark::NotInUse, is_in_use), (Mark::Detached, is_attached)];
        lacks.into_iter().filter_map(|(mark, is_so)| (!is_so).then_some(mark)).collect()
    }

    fn add_users(&mut self, name: &str, places: &Places, kind: Kind) {
        let of = self.of;
        let add = |pod: &mut Pod, access, marks: Marks| {
            let uses = if access == Access::ReadOnly { &mut pod.reads } else { &mut pod.writes };
            uses.insert(name.to_owned());
            pod.found_in.extend((!marks.is_empty()).then(|| (name.to_owned(), marks)));
            if kind.is_attached() {
                pod.source = Source::Api;
            }
        };
        for slot in &places.slots {
            let access = match of.found.wanted_spec(slot) {
                _ if kind.has_content() => Access::ReadOnly,
                Some(spec) => spec.access,
                None => Access::ReadWrite,
            };
            add(self.pod(&slot.pod).1, access, place::in_pod(of, slot, kind));
        }
        if places.slots.is_empty() {
            let mut pod = Pod::new(Source::Files, Start::Inherited);
            pod.found.extend([PodMark::Deleted, PodMark::NoFolder]);
            add(&mut pod, Access::ReadWrite, Marks::new());
            self.world.pods.insert(self.pod_names.claim(&format!("last-pod-of-{name}")), pod);
        }
    }
}
