//! Each mark is true of the first state, is not without the mark, and breaks no property by itself.

use mountright_model::{PodPhase, layout};

use super::{Place, beneath};
use crate::host::{Bytes, Health, Node};
use crate::property::breaches;
use crate::setting::{Setting, foreign_slot};
use crate::start::initial_state;
use crate::state::State;
use crate::{Check, World};

/// The first state of a world with one pod and one volume.
struct First(Setting, State);

impl First {
    fn of(kind: &str, [pod, in_pod, staging]: [&str; 3]) -> Self {
        let in_pod = if in_pod.is_empty() { String::new() } else { format!("v: [{in_pod}]") };
        let text = format!(
            "version: 2\nname: w\nvolumes: {{v: {{kind: {kind}, found: [{staging}]}}}}\n\
             pods: {{p: {{start: inherited, writes: [v], found: [{pod}], found-in: {{{in_pod}}}}}}}"
        );
        let setting = Check::new(World::parse("test", &text).unwrap()).setting();
        let state = initial_state(&setting);
        Self(setting, state)
    }

    fn in_pod(&self) -> Place {
        Place::in_pod(&self.0, &self.0.forms_of(0)[0])
    }

    fn staging(&self) -> Place {
        Place::of_staging(&self.0, self.0.forms_of(0)[0].stage.as_ref().unwrap())
    }

    fn mounts(&self, place: &Place) -> usize {
        self.1.host.mounts_under(&place.mount_point).count()
    }

    fn is_held(&self, place: &Place) -> bool {
        self.1.host.driver_holds.contains_key(&place.mount_point)
    }

    fn has_mount_point(&self, place: &Place) -> bool {
        self.1.host.node_at(&beneath(&place.mount_point)).is_some()
    }

    fn beside_record(&self, place: &Place, name: &'static str) -> Option<&Bytes> {
        let dir = self.0.subjects[place.subject].record_dir().unwrap();
        self.1.host.node(&dir.join(name))?.bytes()
    }

    fn record(&self, place: &Place) -> Option<&Bytes> {
        self.beside_record(place, layout::CSI_RECORD)
    }

    fn has_folder(&self, place: &Place) -> bool {
        self.1.host.node(self.0.subjects[place.subject].dir().unwrap()).is_some()
    }
}

#[track_caller]
fn assert_shown(kind: &str, marks: [&str; 3], shows: impl Fn(&First) -> bool) {
    let marked = First::of(kind, marks);
    assert!(shows(&marked), "{kind} with {marks:?}");
    assert!(!shows(&First::of(kind, [""; 3])), "{kind} without {marks:?}");
    assert_eq!(breaches(&marked.0, &marked.1), [], "{kind} with {marks:?}");
}

#[test]
fn a_mark_on_a_place_is_there_at_the_start() {
    type Shows = fn(&First, &Place) -> bool;
    let table: [(&str, Shows); 8] = [
        ("absent", |it, at| !it.has_folder(at) && it.mounts(at) == 0 && !it.is_held(at)),
        ("unmounted", |it, at| it.mounts(at) == 0 && it.has_mount_point(at) && it.is_held(at)),
        ("released", |it, at| !it.has_mount_point(at) && !it.is_held(at) && it.has_folder(at)),
        ("empty-record", |it, at| it.record(at) == Some(&Bytes::Empty) && it.mounts(at) == 1),
        ("missing-record", |it, at| it.record(at).is_none() && it.mounts(at) == 1),
        ("stray-beside-record", |it, at| it.beside_record(at, "stray").is_some()),
        ("stray-under-mount", |it, at| {
            it.1.host.node_at(&beneath(&at.mount_point.join("stray"))).is_some()
        }),
        ("stacked", |it, at| it.mounts(at) == 2),
    ];
    for (mark, shows) in table {
        assert_shown("csi", ["", mark, ""], |it| shows(it, &it.in_pod()));
        assert_shown("csi", ["", "", mark], |it| shows(it, &it.staging()));
    }
}

#[test]
fn what_is_staged_outlives_a_pods_folder_mount_or_link() {
    assert_shown("csi-attached", ["deleted, no-folder", "", ""], |it| {
        it.1.host.entries(&layout::pods()).is_empty() && it.mounts(&it.staging()) == 1
    });
    assert_shown("local-disk", ["", "absent", ""], |it| {
        !it.has_folder(&it.in_pod()) && it.mounts(&it.staging()) == 1
    });
    assert_shown("local-block", ["", "unlinked", ""], |it| {
        !it.has_folder(&it.in_pod()) && it.1.host.pinned.contains(&it.in_pod().mount_point)
    });
    assert_shown("local-block", ["", "unmounted", ""], |it| {
        it.has_folder(&it.in_pod()) && it.1.host.pinned.is_empty()
    });
}

#[test]
fn a_mark_on_a_whole_volume_is_there_at_the_start() {
    assert_shown("csi-attached", ["", "", "not-in-use"], |it| it.1.cluster.in_use.is_empty());
    assert_shown("csi-attached", ["", "", "detached"], |it| it.1.cluster.attachments.is_empty());
    assert_shown("csi", ["", "", "dead"], |it| {
        let healths: Vec<_> = it.1.host.mounts().map(|(_, mount)| mount.health).collect();
        !healths.is_empty() && healths.iter().all(|health| *health == Health::Dead)
    });
}

#[test]
fn a_mark_on_a_pod_is_there_at_the_start() {
    let of_pod = |marks, shows: fn(&First) -> bool| assert_shown("memory", [marks, "", ""], shows);
    of_pod("terminating", |it| it.1.cluster.pods[&0] == PodPhase::Ending);
    of_pod("deleted", |it| it.1.cluster.pods.is_empty() && !it.1.host.containers.is_empty());
    of_pod("stopped", |it| it.1.host.containers.is_empty());
    of_pod("stray-mount", |it| it.1.host.mounts().count() == 2);
    of_pod("deleted, unknown-mount", |it| it.1.host.mounts().count() == 2);
    of_pod("deleted, unknown-folder", |it| {
        let file = layout::slot_dir(&foreign_slot(&it.0.pods[0].uid)).join("data");
        it.1.host.node_at(&beneath(&file)).is_some_and(Node::is_precious)
    });
}
