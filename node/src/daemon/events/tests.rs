//! The real reconciler on a host that answers as each test says, with a clock that the test moves.

use mountright_engine::{Command, Config, Input, Step};
use mountright_model::{
    Access, Attach, Containers, Csi, CsiVolume, DiskContent, DiskId, DriverName, Effect, Error,
    ErrorKind, Event, FileKind, FsGroup, FsType, GroupPolicy, Local, MountMatch, NodeName,
    NodeStatus, Outcome, OuterName, Path, Persistent, PodVolume, Resize, Unresolved, VolumeHandle,
    VolumeKind, VolumeSpec,
};

use super::troubles::{GRACE, LONG_WAIT};
use super::*;

const NOTHING: [&str; 0] = [];

struct Node {
    reconciler: Reconciler,
    herald: Herald,
    now: Instant,
    /// The host refuses each effect whose debug form begins with this.
    refused: &'static str,
    posted: Vec<News>,
}

fn api() -> SourceId {
    SourceId::new("api").unwrap()
}

fn files() -> SourceId {
    SourceId::new("files").unwrap()
}

fn claimed(kind: VolumeKind) -> VolumeSpec {
    let (mut spec, mut persistent) =
        (VolumeSpec::new(InnerName::new("pv").unwrap(), kind), Persistent::default());
    let name = ObjectName::new("default", "data");
    persistent.claim =
        Some(Claim { name, uid: "c".into(), size: Some(1), resize: Resize::NotAsked });
    persistent.capacity = Some(1);
    spec.persistent = Some(persistent);
    spec
}

fn csi(attach: Attach) -> Csi {
    let (driver, handle) = (DriverName::new("d").unwrap(), VolumeHandle::new("h").unwrap());
    Csi::new(CsiVolume { driver, handle }, attach)
}

fn driven() -> VolumeSpec {
    claimed(VolumeKind::Csi(csi(Attach::NotNeeded)))
}

fn enlarged(mut spec: VolumeSpec) -> VolumeSpec {
    let persistent = spec.persistent.as_mut().unwrap();
    persistent.capacity = Some(2);
    persistent.claim.as_mut().unwrap().resize = Resize::Asked;
    spec
}

fn local(path: &str) -> VolumeSpec {
    claimed(VolumeKind::Local(Local::new(Path::host(path).unwrap())))
}

impl Node {
    fn refusing(refused: &'static str) -> Self {
        let mut config = Config::new(NodeName::new("a").unwrap());
        config.sources.extend([api(), files()]);
        config.cluster = Some(api());
        let (reconciler, commands) = Reconciler::start(config);
        let (herald, now) = (Herald::new(api()), Instant::now());
        let mut node = Self { reconciler, herald, now, refused, posted: Vec::new() };
        node.obey(commands);
        for source in [api(), files()] {
            node.feed(Input::Event(Event::SourceLoaded(source)));
        }
        node
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "the rest just succeed")]
    fn perform(&self, effect: &Effect) -> Outcome {
        match effect {
            _ if format!("{effect:?}").starts_with(self.refused) => {
                Outcome::Failed(Error::new(ErrorKind::Invalid, "no"))
            }
            Effect::Stat(path) if path.as_str() == "/folder" => Outcome::Kind(FileKind::Directory),
            Effect::Stat(path) if path.as_str() == "/disk" => Outcome::Kind(FileKind::BlockDevice),
            Effect::ProbeDisk(_) => {
                let content = DiskContent::Filesystem(FsType::new("xfs").unwrap());
                Outcome::Disk(DiskId::new("disk").unwrap(), content)
            }
            Effect::ReadNodeForUpdate | Effect::ReadNode => Outcome::Node(NodeStatus::default()),
            Effect::AskRuntime(_) => Outcome::Containers(Containers::Stopped),
            Effect::ResolveDevice(device) => Outcome::Paths(vec![device.clone()]),
            Effect::ListMounts(_) => Outcome::Paths(Vec::new()),
            Effect::InspectGroup(..) => Outcome::Same,
            Effect::InspectMount(_) => Outcome::Mount(MountMatch::Unmounted),
            Effect::ReadRecord(..) | Effect::ListDir(_) | Effect::Stat(_) => Outcome::Absent,
            _ => Outcome::Done,
        }
    }

    fn feed(&mut self, input: Input) {
        let commands = self.reconciler.handle(input);
        self.obey(commands);
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            let Command::Start(mut operation) = command else { continue };
            let report = loop {
                match operation.next() {
                    Step::Perform(effect) => operation.record(self.perform(&effect)),
                    Step::Finished(report) => break report,
                }
            };
            let (subject, kind) = (operation.subject(), operation.kind());
            if report.problem().is_none() {
                self.posted.extend(self.herald.note_success(&self.reconciler, &subject, kind));
            }
            self.feed(Input::Finished(subject, report));
        }
    }

    fn list_in(&mut self, source: SourceId, name: &str, volume: PodVolume) {
        let mut pod = Pod::new(PodUid::new(name).unwrap(), ObjectName::new("default", name));
        pod.volumes.insert(OuterName::new("v").unwrap(), volume);
        self.feed(Input::Event(Event::PodListed(source, pod.into())));
    }

    fn list(&mut self, name: &str, spec: VolumeSpec) {
        self.list_in(api(), name, PodVolume::Resolved(spec.into()));
    }

    /// What has been posted since the last call, once `time` has passed.
    fn after(&mut self, time: Duration) -> Vec<String> {
        self.now += time;
        self.posted.extend(self.herald.review(&self.reconciler, self.reconciler.pods(), self.now));
        let line = |Notice { about, severity, reason, message }| {
            format!("{severity:?} {reason} on {} {}: {message}", about.kind, about.name.name)
        };
        self.posted.drain(..).map(Notice::from).map(line).collect()
    }

    /// The same for now, without the messages.
    fn reasons(&mut self) -> Vec<String> {
        let head = |line: String| line.split_once(':').unwrap().0.to_owned();
        self.after(Duration::ZERO).into_iter().map(head).collect()
    }
}

#[test]
fn a_failure_is_posted_at_once_and_again_only_while_it_lasts() {
    let mut node = Node::refusing("CsiStage");
    node.list("web", driven());
    let first = node.after(Duration::ZERO);
    let [line] = &first[..] else { panic!("{first:?}") };
    assert!(line.starts_with("Warning FailedMount on Pod web: volume v is not ready: can"));
    assert_eq!(node.herald.review_at(), Some(node.now + REPEAT));

    let retry = Input::TimerFired(Subject::Stage(driven().stage_folder().unwrap()));
    node.feed(retry.clone());
    assert_eq!(node.after(REPEAT / 2), NOTHING);
    assert_eq!(node.after(REPEAT / 2), first);
    node.refused = "nothing";
    node.feed(retry);
    assert_eq!(node.after(REPEAT), NOTHING);
    assert_eq!(node.herald.review_at(), None);
}

#[test]
fn a_pod_from_a_file_and_a_teardown_have_no_events() {
    let mut node = Node::refusing("CsiPublish");
    node.list_in(files(), "static", PodVolume::Resolved(driven().into()));
    assert_eq!(node.reasons(), NOTHING);

    let mut node = Node::refusing("CsiUnpublish");
    node.list("web", driven());
    node.feed(Input::Event(Event::PodUnlisted(api(), PodUid::new("web").unwrap())));
    assert!(node.reconciler.leftovers().values().any(|why| why.is_error()));
    assert_eq!([node.after(Duration::ZERO), node.after(LONG_WAIT)].concat(), NOTHING);
}

#[test]
fn a_claim_that_is_unbound_gets_a_moment_and_an_attachment_two_minutes() {
    let mut node = Node::refusing("nothing");
    node.list_in(api(), "early", PodVolume::Unresolved(Unresolved::Lookup("it is unbound".into())));
    node.list("db", claimed(VolumeKind::Csi(csi(Attach::Needed))));
    assert_eq!(node.reasons(), NOTHING);
    let unbound = "Warning FailedMount on Pod early: volume v is not ready: it is unbound";
    assert_eq!(node.after(GRACE), [unbound]);
    let waiting = "Warning FailedMount on Pod db: volume v is not ready: waiting to be attached";
    assert_eq!(node.after(LONG_WAIT - GRACE), [waiting, unbound]);
}

#[test]
fn a_block_volume_has_reasons_of_its_own() {
    for (refused, expected) in [
        ("CsiPublish", "Warning FailedMapVolume on Pod db"),
        ("nothing", "Normal SuccessfulMountVolume on Pod db"),
    ] {
        let mut node = Node::refusing(refused);
        node.list("db", claimed(VolumeKind::CsiBlock(csi(Attach::NotNeeded))));
        assert_eq!(node.reasons(), [expected]);
    }
}

#[test]
fn a_disk_with_another_filesystem_is_told_to_its_volume_once_for_all_pods() {
    let mut node = Node::refusing("MountDisk");
    node.list("a", local("/disk"));
    node.list("b", local("/disk"));
    let expected = [
        "Warning FailedMount on Pod a",
        "Warning FailedMountOnFilesystemMismatch on PersistentVolume pv",
        "Warning FailedMount on Pod b",
    ];
    assert_eq!(node.reasons(), expected);
}

#[test]
fn a_pod_whose_group_is_not_applied_to_a_local_volume_is_warned() {
    let mut node = Node::refusing("nothing");
    let mut list = |name, gid| {
        let mut spec = local("/folder");
        spec.fs_group = Some(FsGroup { gid, policy: GroupPolicy::Always });
        node.list(name, spec);
        node.reasons()
    };
    assert_eq!([list("first", 7), list("alike", 7)].concat(), NOTHING);
    assert_eq!(list("other", 8), ["Warning AlreadyMountedVolume on Pod other"]);
}

#[test]
fn a_growth_is_told_as_it_fails_and_as_it_succeeds() {
    let mut node = Node::refusing("CsiExpand");
    node.list("db", driven());
    node.list("db", enlarged(driven()));
    assert_eq!(node.reasons(), ["Warning VolumeResizeFailed on Pod db"]);
    node.refused = "nothing";
    node.feed(Input::TimerFired(Subject::Stage(driven().stage_folder().unwrap())));
    let expected = [
        "Normal FileSystemResizeSuccessful on Pod db",
        "Normal FileSystemResizeSuccessful on PersistentVolumeClaim data",
    ];
    assert_eq!(node.reasons(), expected);
    assert_eq!(node.after(GRACE), NOTHING);
}

#[test]
fn a_read_only_volume_that_should_grow_warns_its_pod_and_its_claim() {
    let (mut node, mut spec) = (Node::refusing("nothing"), enlarged(driven()));
    spec.access = Access::ReadOnly;
    node.list("db", spec);
    assert_eq!(node.reasons(), NOTHING);
    node.now += GRACE;
    let expected = [
        "Warning FileSystemResizeFailed on Pod db",
        "Warning FileSystemResizeFailed on PersistentVolumeClaim data",
    ];
    assert_eq!(node.reasons(), expected);
}
