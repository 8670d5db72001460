//! The real engine on the real interpreter, driven one effect at a time so that it can be stopped.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::mem;
use std::sync::Arc;

use mountright_engine::{Command, Config, Guards, Input, Operation, Reconciler, Step, Subject};
use mountright_model::manifests::{Catalog, Context, ManifestFile};
use mountright_model::{Effect, Event, NodeName, Part, Pod, PodUid, PodVolume, SourceId, SubPath};
use mountright_node::{Completeness, Host, Objects};

use super::audit;
use super::machine::Machine;
use crate::sandbox::eventually;

/// Dropping it is a crash.
pub(super) struct Agent {
    reconciler: Reconciler,
    host: Host,
    operations: VecDeque<Operation>,
    timers: BTreeSet<Subject>,
    /// The pods whose subPaths have been asked for.
    started: BTreeSet<PodUid>,
    /// The pods with a subPath that could not be bound.
    stalled: BTreeSet<PodUid>,
    /// Why each operation that failed did so.
    pub(super) problems: Vec<String>,
}

impl Agent {
    /// Publishes the machine's manifests, and starts on them.
    pub(super) fn start(machine: &Machine<'_>, guards: Guards) -> Self {
        machine.publish();
        let catalog = Catalog::new([ManifestFile::read("manifests/all.yaml").unwrap()]);
        let (source, objects) = (SourceId::new("files").unwrap(), Objects::default());
        let held = catalog.objects(&source).map(|(name, data)| (name, Arc::new(data.clone())));
        objects.replace(source.clone(), held.collect(), Completeness::Complete);

        let mut config = Config::new(NodeName::new("node").unwrap());
        config.sources.insert(source.clone());
        config.guards = guards;
        let (reconciler, commands) = Reconciler::start(config);
        let (operations, timers, started, stalled, problems) = Default::default();
        let host = machine.node.host(&objects);
        let mut agent = Self { reconciler, host, operations, timers, started, stalled, problems };
        agent.obey(commands);
        for found in catalog.pods(&Context::new(source.clone())) {
            agent.feed(Input::Event(Event::PodListed(source.clone(), Arc::new(found.pod))));
        }
        agent.feed(Input::Event(Event::SourceLoaded(source)));
        agent
    }

    /// Starts afresh, does all that there is to do, audits that, and runs the containers.
    #[track_caller]
    pub(super) fn settle(machine: &mut Machine<'_>, moment: impl Display) {
        Self::start(machine, Guards::default()).finish(&moment);
        audit::expect_none(audit::settled(machine), moment);
        machine.run_containers();
    }

    /// Performs effects, and fires timers, until every pod is ready and nothing is left over.
    #[track_caller]
    pub(super) fn finish(&mut self, moment: impl Display) {
        const MOST_RETRIES: usize = 100;
        let mut retries = 0..MOST_RETRIES;
        // Whoever looks at the machine's loop devices keeps ours busy for a moment.
        eventually(|| {
            self.run(usize::MAX);
            let leftovers = self.reconciler.leftovers();
            let is_done = self.timers.is_empty() && self.stalled.is_empty() && leftovers.is_empty();
            let problem = self.problems.last();
            assert!(retries.next().is_some(), "{moment}: {problem:?}, {leftovers:?}");
            for subject in mem::take(&mut self.timers) {
                self.feed(Input::TimerFired(subject));
            }
            self.started = &self.started - &mem::take(&mut self.stalled);
            is_done && self.ready().len() == self.reconciler.pods().count()
        });
    }

    /// Performs at most `limit` effects, and returns them. No timer fires.
    pub(super) fn run(&mut self, limit: usize) -> Vec<Effect> {
        let mut performed = Vec::new();
        while performed.len() < limit {
            if self.operations.is_empty() {
                self.ask_for_sub_paths();
            }
            let Some(operation) = self.operations.front_mut() else { break };
            match operation.next() {
                Step::Perform(effect) => {
                    operation.record(self.host.perform(&effect));
                    performed.push(effect);
                }
                Step::Finished(report) => {
                    let subject = self.operations.pop_front().unwrap().subject();
                    self.problems.extend(report.problem().map(ToString::to_string));
                    if let (Subject::Slot(slot), Some(_)) = (&subject, report.problem()) {
                        self.stalled.insert(slot.pod.clone());
                    }
                    self.feed(Input::Finished(subject, report));
                }
            }
        }
        performed
    }

    /// The pods that the engine calls ready.
    pub(super) fn ready(&self) -> Vec<PodUid> {
        let is_ready = |pod: &&PodUid| self.reconciler.pod_status(pod).unwrap().hindrance.is_none();
        self.reconciler.pods().filter(is_ready).cloned().collect()
    }

    fn ask_for_sub_paths(&mut self) {
        for pod in self.ready() {
            if self.started.insert(pod.clone()) {
                let requests = sub_path_requests(self.reconciler.pod(&pod).unwrap());
                requests.into_iter().for_each(|event| self.feed(Input::Event(event)));
            }
        }
    }

    fn feed(&mut self, input: Input) {
        let commands = self.reconciler.handle(input);
        self.obey(commands);
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => self.operations.push_back(operation),
                Command::SetTimer(subject, _) => drop(self.timers.insert(subject)),
                Command::ClearTimer(subject) => drop(self.timers.remove(&subject)),
                Command::Notice(_) | _ => panic!("{command:?}"),
            }
        }
    }
}

fn sub_path_requests(pod: &Pod) -> Vec<Event> {
    let mut requests = Vec::new();
    for (name, container) in &pod.containers {
        for (index, mount) in container.mounts.iter().enumerate() {
            if let (Part::Path(path), PodVolume::Resolved(spec)) =
                (&mount.part, &pod.volumes[&mount.volume])
            {
                let part = SubPath { container: name.clone(), index, path: path.clone() };
                requests.push(Event::SubPathWanted(spec.slot(&pod.uid), part));
            }
        }
    }
    requests
}
