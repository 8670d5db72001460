//! A crash after each effect, and a restart with the pod kept and with it deleted.

use mountright_engine::{Guard, Guards};
use mountright_model::Effect;

use super::agent::Agent;
use super::kind::{Kind, STAGES};
use super::machine::Machine;
use super::{audit, report, scale};
use crate::sandbox::{Sandbox, isolated_as_root};

const POD: &str = "web";
const GROUP: Option<u32> = Some(2000);

/// What is interrupted.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    FirstSetUp,
    SetUpWithData,
    Update,
    Teardown,
}

/// What the manifests say of the pod at the restart.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Listed,
    Deleted,
}

impl Work {
    fn of(kind: Kind) -> Vec<Self> {
        let mut all = vec![Self::FirstSetUp, Self::Teardown];
        all.extend(kind.is_persistent().then_some(Self::SetUpWithData));
        all.extend(kind.has_versions().then_some(Self::Update));
        all
    }

    /// Takes a machine with no pods to where this is about to begin.
    fn prepare(self, machine: &mut Machine<'_>, kind: Kind) {
        machine.wipe();
        machine.add(POD, &[kind], GROUP);
        if self != Self::FirstSetUp {
            Agent::settle(machine, "in the preparation");
        }
        match self {
            Self::FirstSetUp => {}
            Self::Update => machine.edit(),
            Self::Teardown => machine.delete(POD),
            Self::SetUpWithData => {
                clear(machine, "in the preparation");
                machine.add(POD, &[kind], GROUP);
            }
        }
    }
}

#[track_caller]
fn clear(machine: &mut Machine<'_>, moment: &str) {
    machine.delete(POD);
    Agent::settle(machine, moment);
}

/// Whether a stop after `effect` leaves other files or mounts than a stop before it.
fn changes_something(effect: &Effect) -> bool {
    use Effect::*;
    !matches!(
        effect,
        Stat(_)
            | ListDir(_)
            | ReadLink(_)
            | ReadRecord(..)
            | ComparePayload(..)
            | InspectMount(_)
            | InspectGroup(..)
            | ResolveDevice(_)
            | ProbeDisk(_)
            | MeasureFilesystem(_)
            | AskRuntime(_)
            | Sync(_)
    )
}

fn stop_at_each_effect(node: &Sandbox, kinds: &[Kind]) {
    let mut machine = Machine::new(node, kinds);
    for &kind in kinds {
        let mut restarts = 0;
        for work in Work::of(kind) {
            work.prepare(&mut machine, kind);
            let effects = Agent::start(&machine, Guards::default()).run(usize::MAX);
            clear(&mut machine, "with no crash");
            let stops =
                effects.iter().zip(1..).filter(|(it, _)| scale(changes_something(it), true));
            for ((effect, count), fate) in
                stops.flat_map(|it| [(it, Fate::Listed), (it, Fate::Deleted)])
            {
                let moment = format!("{kind:?}, {work:?}, {fate:?}, after {count} ({effect})");
                work.prepare(&mut machine, kind);
                let performed = Agent::start(&machine, Guards::default()).run(count);
                assert_eq!(performed.len(), count, "{moment}");
                audit::expect_none(audit::harm(&machine), &moment);
                if fate == Fate::Listed {
                    machine.add(POD, &[kind], GROUP);
                    Agent::settle(&mut machine, &moment);
                }
                clear(&mut machine, &moment);
                restarts += 1;
            }
        }
        assert_ne!(restarts, 0);
        report(&format!("stops: {restarts} restarts for {kind:?}"));
    }
    machine.expect_disks_to_be_free();
}

#[test]
fn in_directories_and_exports() {
    use Kind::*;
    isolated_as_root(|node| {
        stop_at_each_effect(node, &[EmptyDir, Memory, HostPath, Nfs, LocalDir])
    });
}

#[test]
fn in_versioned_files() {
    use Kind::*;
    isolated_as_root(|node| stop_at_each_effect(node, &[ConfigMap, Secret, Downward, Projected]));
}

#[test]
fn in_disks() {
    use Kind::*;
    isolated_as_root(|node| {
        stop_at_each_effect(node, scale(&[Ext4, Block][..], &[Ext4, Xfs, Block]))
    });
}

#[test]
fn an_engine_that_does_not_scan_staged_volumes_is_caught_leaking_one() {
    isolated_as_root(|node| {
        let mut machine = Machine::new(node, &[Kind::Ext4]);
        machine.add(POD, &[Kind::Ext4], None);
        let mut agent = Agent::start(&machine, Guards::default());
        while !matches!(agent.run(1)[0], Effect::MountDisk { .. }) {}
        machine.delete(POD);
        let careless = Guards::default().without(Guard::ScanStagedVolumes);
        Agent::start(&machine, careless).finish("without the guard");
        let leaks = ["mount", "entry"].map(|what| format!("leaked {what} {STAGES}/ext4"));
        assert_eq!(audit::settled(&machine), leaks);
        clear(&mut machine, "with the guard");
    });
}
