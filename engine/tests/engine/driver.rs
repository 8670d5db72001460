//! The fixture: an interpreter that runs operations on a fake host until the engine is idle.
//!
//! A test picks an effect by its `Display` text. Timers fire only when a test says so.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mountright_engine::{
    Backoff, Belief, Command, Config, Hindrance, Input, Mandate, Operation, PodStatus, Problem,
    Reconciler, Selinux, SelinuxMetrics, Step, Subject, TaskKind, Wait,
};
use mountright_model::{Effect, EffectKind, Event, NodeName, Outcome, Path, Pod, layout};

use crate::host::Host;
use crate::specs::{api, csi_volume, files, uid};

pub(crate) const STAGE: &str = "call NodeStageVolume";
pub(crate) const PUBLISH: &str = "call NodePublishVolume";
pub(crate) const UNPUBLISH: &str = "call NodeUnpublishVolume";
pub(crate) const UNSTAGE: &str = "call NodeUnstageVolume";
pub(crate) const EXPAND: &str = "call NodeExpandVolume";
pub(crate) const READ_NODE: &str = "read the node's status";
pub(crate) const WRITE_IN_USE: &str = "write volumesInUse";
pub(crate) const ASK_RUNTIME: &str = "ask the container runtime";

pub(crate) struct Driver {
    pub(crate) engine: Reconciler,
    pub(crate) host: Host,
    /// The timers that are set, with their delays.
    pub(crate) timers: BTreeMap<Subject, Duration>,
    /// Operations that have started and not ended.
    pub(crate) running: Vec<Operation>,
    /// The operations started since the log was cleared.
    pub(crate) started: Vec<(TaskKind, Subject)>,
    /// The effects answered since the log was cleared.
    pub(crate) effects: Vec<Effect>,
    /// The notices given since the log was cleared.
    pub(crate) notices: Vec<String>,
    pub(crate) metrics: SelinuxMetrics,
    config: Config,
    backoff: Backoff,
    held: BTreeSet<String>,
    always: BTreeMap<String, Outcome>,
    once: BTreeMap<String, Outcome>,
}

impl Driver {
    /// An idle node with an empty root, whose API server and manifest folder are both loaded.
    pub(crate) fn new() -> Self {
        Self::with_config(|_| {})
    }

    pub(crate) fn with_selinux(selinux: Selinux) -> Self {
        Self::with_config(|config| config.selinux = selinux)
    }

    pub(crate) fn with_config(edit: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::new(NodeName::new("node").unwrap());
        config.sources = [api(), files()].into();
        config.cluster = Some(api());
        edit(&mut config);
        let mut driver = Self {
            engine: Reconciler::start(config.clone()).0,
            host: Host::new(),
            timers: BTreeMap::new(),
            running: Vec::new(),
            started: Vec::new(),
            effects: Vec::new(),
            notices: Vec::new(),
            metrics: SelinuxMetrics::default(),
            config,
            backoff: Backoff::default(),
            held: BTreeSet::new(),
            always: BTreeMap::new(),
            once: BTreeMap::new(),
        };
        driver.restart();
        driver.load();
        driver.clear_log();
        driver
    }

    /// [`Driver::new`], with these pods listed and ready and the log cleared.
    pub(crate) fn with_ready(pods: impl IntoIterator<Item = Pod>) -> Self {
        let mut driver = Self::new();
        for pod in pods {
            let name = pod.uid.to_string();
            driver.list(pod);
            assert_eq!(driver.status(&name).hindrance, None);
        }
        driver.clear_log();
        driver
    }

    /// Loses all but the host. No source is loaded afterwards.
    pub(crate) fn restart(&mut self) {
        let commands;
        (self.engine, commands) = Reconciler::start(self.config.clone());
        self.backoff = Backoff::default();
        self.metrics = SelinuxMetrics::default();
        self.timers.clear();
        self.running.clear();
        self.clear_log();
        self.obey(commands);
        self.run();
    }

    /// Stops the engine, and starts one with this mandate in its place.
    pub(crate) fn restart_as(&mut self, mandate: Mandate) {
        self.config.mandate = mandate;
        self.restart();
    }

    pub(crate) fn input(&mut self, input: Input) {
        let commands = self.engine.handle(input);
        self.obey(commands);
        self.run();
    }

    pub(crate) fn send(&mut self, event: Event) {
        self.input(Input::Event(event));
    }

    pub(crate) fn load(&mut self) {
        for source in self.config.sources.clone() {
            self.send(Event::SourceLoaded(source));
        }
    }

    pub(crate) fn list(&mut self, pod: Pod) {
        self.send(Event::PodListed(api(), Arc::new(pod)));
    }

    pub(crate) fn unlist(&mut self, pod: &str) {
        self.send(Event::PodUnlisted(api(), uid(pod)));
    }

    /// Attaches exactly these volumes, each as `/dev/<handle>`, and tells the engine.
    pub(crate) fn attach(&mut self, handles: &[&str]) {
        let device = |handle: &&str| (csi_volume(handle).unique_name(), format!("/dev/{handle}"));
        self.host.node.attached = handles.iter().map(device).collect();
        self.send(Event::VolumesAttached(self.host.node.attached.keys().cloned().collect()));
    }

    /// Fires a timer that is set, and returns how long it ran.
    pub(crate) fn fire(&mut self, subject: &Subject) -> Duration {
        let delay = self.timers.remove(subject).unwrap_or_else(|| panic!("no timer: {subject}"));
        self.input(Input::TimerFired(subject.clone()));
        delay
    }

    /// Answers `effect` with `outcome` instead of performing it, until [`Driver::heal`].
    pub(crate) fn answer(&mut self, effect: impl Into<String>, outcome: impl Into<Outcome>) {
        self.always.insert(effect.into(), outcome.into());
    }

    pub(crate) fn answer_once(&mut self, effect: impl Into<String>, outcome: impl Into<Outcome>) {
        self.once.insert(effect.into(), outcome.into());
    }

    pub(crate) fn heal(&mut self) {
        self.always.clear();
    }

    /// Lets `effect` hang until it is released.
    pub(crate) fn hold(&mut self, effect: impl Into<String>) {
        self.held.insert(effect.into());
    }

    pub(crate) fn release(&mut self, effect: impl Into<String>) {
        assert!(self.held.remove(&effect.into()));
        self.run();
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => {
                    self.started.push((operation.kind(), operation.subject()));
                    self.running.push(operation);
                }
                Command::SetTimer(subject, pace) => {
                    self.timers.insert(subject.clone(), self.backoff.delay(&subject, pace));
                }
                Command::ClearTimer(subject) => {
                    self.backoff.clear(&subject);
                    self.timers.remove(&subject);
                }
                Command::Notice(notice) => {
                    self.metrics.count(&notice);
                    self.notices.push(notice.to_string());
                }
                other => panic!("unknown command {other:?}"),
            }
        }
    }

    /// Advances the oldest operation that does not hang, until there is none.
    fn run(&mut self) {
        for _ in 0..10_000 {
            let hangs = |step: &Step| match step {
                Step::Perform(effect) => self.held.contains(&effect.to_string()),
                Step::Finished(_) => false,
            };
            let mut steps = self.running.iter().map(Operation::next).enumerate();
            match steps.find(|(_, step)| !hangs(step)) {
                None => return,
                Some((index, Step::Perform(effect))) => {
                    self.effects.push(effect.clone());
                    let text = effect.to_string();
                    let chosen = self.once.remove(&text).or(self.always.get(&text).cloned());
                    self.running[index].record(chosen.unwrap_or_else(|| self.host.perform(effect)));
                }
                Some((index, Step::Finished(report))) => {
                    let subject = self.running.remove(index).subject();
                    let commands = self.engine.handle(Input::Finished(subject, report));
                    self.obey(commands);
                }
            }
        }
        panic!("the engine never goes idle");
    }

    pub(crate) fn clear_log(&mut self) {
        self.started.clear();
        self.effects.clear();
        self.notices.clear();
    }

    /// The kinds of the operations started.
    pub(crate) fn tasks(&self) -> Vec<TaskKind> {
        self.started.iter().map(|(kind, _)| *kind).collect()
    }

    pub(crate) fn in_flight(&self) -> Vec<(TaskKind, Subject)> {
        self.running.iter().map(|operation| (operation.kind(), operation.subject())).collect()
    }

    pub(crate) fn count(&self, kind: EffectKind) -> usize {
        self.effects.iter().filter(|effect| effect.kind() == kind).count()
    }

    /// The effects in words, with `dir` written as `$`. Those that name only other places under
    /// the root are left out.
    pub(crate) fn story(&self, dir: &Path) -> Vec<String> {
        let told = self.effects.iter().map(|it| it.to_string().replace(dir.as_str(), "$"));
        let elsewhere = |text: &str| text.contains(" pods") || text.contains(" plugins");
        told.filter(|text| text.contains('$') || !elsewhere(text)).collect()
    }

    /// The calls to CSI drivers.
    pub(crate) fn calls(&self) -> Vec<String> {
        self.effects.iter().map(Effect::to_string).filter(|it| it.starts_with("call ")).collect()
    }

    /// The handles in the node's `volumesInUse`.
    pub(crate) fn in_use(&self) -> Vec<&str> {
        let names = self.host.node.in_use.iter().map(|name| name.as_str());
        names.map(|name| name.trim_start_matches("kubernetes.io/csi/driver^")).collect()
    }

    #[track_caller]
    pub(crate) fn status(&self, pod: &str) -> PodStatus {
        self.engine.pod_status(&uid(pod)).expect("the pod is active")
    }

    /// What an active pod waits for. With nothing, it is ready.
    #[track_caller]
    pub(crate) fn wait(&self, pod: &str) -> Option<Wait> {
        self.status(pod).hindrance.map(|hindrance| hindrance.wait)
    }

    #[track_caller]
    pub(crate) fn problem(&self, pod: &str) -> Option<Problem> {
        self.status(pod).hindrance?.problem
    }

    #[track_caller]
    pub(crate) fn leftover(&self, subject: &Subject) -> Hindrance {
        self.engine.leftovers().remove(subject).expect("it is left over")
    }

    pub(crate) fn belief(&self, subject: &Subject) -> Belief {
        self.engine.belief(subject)
    }

    /// Asserts that no pod folder, mount, pin, record, in-use entry or pending work is left.
    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        assert_eq!(self.engine.leftovers(), BTreeMap::new());
        assert_eq!((self.in_flight(), self.timers.len()), (vec![], 0));
        assert_eq!(self.host.mounts, []);
        assert_eq!(self.host.pins, [].into());
        assert_eq!(self.in_use(), [""; 0]);
        let is_left = |path: &&Path| {
            path.as_str().starts_with("pods/")
                || path.parent() == Some(layout::block_maps())
                || (path.as_str().starts_with("plugins/") && path.components().count() > 4)
        };
        let shelves = [layout::CSI_BLOCK_STAGING, layout::CSI_BLOCK_PUBLISH];
        let shelves = shelves.map(|name| layout::csi_blocks().join(name));
        let is_left = |path: &&Path| is_left(path) && !shelves.contains(path);
        assert_eq!(self.host.files.keys().find(is_left), None);
    }
}
