//! What the binary cannot be brought to on demand: a stalled disk, operations that are under way
//! at every checkpoint, and a driver that repeats its secrets.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use mountright_engine::recording::header;
use mountright_engine::{Operation, Step};
use mountright_model::{
    Attach, Claim, Containers, Csi, CsiCall, CsiVolume, DriverName, Error, ErrorKind, Event,
    InnerName, MountMatch, NodeName, ObjectKind, ObjectName, ObjectRef, OuterName, Persistent, Pod,
    PodUid, PodVolume, Republish, Resize, SourceId, VolumeHandle, VolumeKind, VolumeSpec,
};
use mountright_sim::{Playback, Recording};

use super::spool::Flow;
use super::*;

const SECRET: &str = "planted";

/// A main loop whose operations take turns, on a host whose driver fails most calls.
struct Rig {
    recorder: Recorder,
    reconciler: Reconciler,
    operations: VecDeque<Operation>,
    round: usize,
}

fn source() -> SourceId {
    SourceId::new("files").unwrap()
}

fn config() -> Config {
    let mut config = Config::new(NodeName::new("a").unwrap());
    config.sources.insert(source());
    config
}

fn uid(round: usize) -> PodUid {
    PodUid::new(&format!("pod-{round}")).unwrap()
}

fn pod(round: usize, edition: usize) -> Event {
    let (mut pod, name) =
        (Pod::new(uid(round), ObjectName::new("default", "web")), OuterName::new("v").unwrap());
    let volume = CsiVolume::inline(DriverName::new("driver").unwrap(), &pod.uid, &name);
    let mut csi = Csi::new(volume, Attach::NotNeeded);
    csi.attributes.insert(format!("{SECRET}-key"), format!("{SECRET}-{round}-{edition}"));
    csi.pod_context.insert("token".into(), format!("{SECRET}-context"));
    let spec = VolumeSpec::new(InnerName::from(name.clone()), VolumeKind::Csi(csi));
    pod.volumes.insert(name, PodVolume::Resolved(spec.into()));
    Event::PodListed(source(), pod.into())
}

/// A claim's volume that is to grow, with all that a driver can be given.
fn claimed(name: &str, kind: fn(Csi) -> VolumeKind) -> (OuterName, PodVolume) {
    let object =
        |kind, name| ObjectRef { source: source(), kind, name: ObjectName::new("default", name) };
    let (driver, handle) = (DriverName::new("driver").unwrap(), VolumeHandle::new(name).unwrap());
    let mut csi = Csi::new(CsiVolume { driver, handle }, Attach::NotNeeded);
    csi.attributes.insert(format!("{SECRET}-key"), format!("{SECRET}-attribute"));
    csi.pod_context.insert(format!("{SECRET}-key"), format!("{SECRET}-context"));
    csi.stage_secret = Some(object(ObjectKind::Secret, "for-staging"));
    csi.publish_secret = Some(object(ObjectKind::Secret, "for-publishing"));
    csi.expand_secret = Some(object(ObjectKind::Secret, "for-growing"));
    csi.tokens.insert("audience".into(), object(ObjectKind::Token, "for-the-driver"));
    csi.republish = Republish::Periodically;

    let mut persistent = Persistent::default();
    persistent.capacity = Some(2);
    persistent.mount_options = [SECRET, &format!("password={SECRET}")].into_iter().collect();
    let claim = ObjectName::new("default", name);
    persistent.claim =
        Some(Claim { name: claim, uid: name.into(), size: Some(1), resize: Resize::Asked });
    let name = OuterName::new(name).unwrap();
    let mut spec = VolumeSpec::new(name.clone().into(), kind(csi));
    spec.persistent = Some(persistent);
    (name, PodVolume::Resolved(spec.into()))
}

fn is_accepted(call: &CsiCall) -> bool {
    call.volume.handle.as_str().starts_with("good-")
}

#[expect(clippy::wildcard_enum_match_arm, reason = "the rest just succeed")]
fn perform(effect: &Effect) -> Outcome {
    match effect {
        Effect::Stat(_) | Effect::ListDir(_) | Effect::ReadRecord(..) => Outcome::Absent,
        Effect::InspectMount(_) => Outcome::Mount(MountMatch::Unmounted),
        Effect::ListMounts(_) => Outcome::Paths(Vec::new()),
        Effect::AskRuntime(_) => Outcome::Containers(Containers::Stopped),
        Effect::ResolveDevice(device) => Outcome::Paths(vec![device.clone()]),
        Effect::CsiStage(call, _) | Effect::CsiPublish(call, _) if is_accepted(call) => {
            Outcome::Done
        }
        Effect::CsiStage(..) | Effect::CsiPublish(..) | Effect::CsiExpand(..) => {
            Outcome::Failed(Error::new(ErrorKind::Uncertain, &format!("{SECRET} is wrong")))
        }
        _ => Outcome::Done,
    }
}

impl Rig {
    fn new(recorder: Recorder) -> Self {
        let (reconciler, commands) = Reconciler::start(config());
        let mut rig = Self { recorder, reconciler, operations: VecDeque::new(), round: 0 };
        rig.obey(commands);
        rig.feed(Input::Event(Event::SourceLoaded(source())));
        rig
    }

    fn feed(&mut self, input: Input) {
        let commands = self.reconciler.handle(input.clone());
        self.recorder.handled(&input, &commands, &self.reconciler);
        self.obey(commands);
    }

    fn obey(&mut self, commands: Vec<Command>) {
        let started = |it| if let Command::Start(operation) = it { Some(operation) } else { None };
        self.operations.extend(commands.into_iter().filter_map(started));
    }

    /// A pod comes, one is listed as it was, one changes and one goes, with effects in flight.
    fn play_round(&mut self) {
        self.round += 1;
        let ago = |rounds| self.round.saturating_sub(rounds);
        let gone = Event::PodUnlisted(source(), uid(ago(3)));
        for event in [pod(ago(0), 0), pod(ago(1), 0), pod(ago(2), 1), gone] {
            for turn in 0..12 {
                let Some(mut operation) = self.operations.pop_front() else { break };
                let subject = operation.subject();
                match operation.next() {
                    Step::Finished(report) => self.feed(Input::Finished(subject, report)),
                    Step::Perform(effect) => {
                        self.recorder.asked(&subject, &effect);
                        if turn % 4 == 0 {
                            self.feed(Input::Event(Event::SourceLoaded(source())));
                        }
                        self.recorder.answered(&subject, &perform(&effect));
                        operation.record(perform(&effect));
                        self.operations.push_back(operation);
                    }
                }
            }
            self.feed(Input::Event(event));
        }
    }

    fn play(&mut self, rounds: usize) {
        (0..rounds).for_each(|_| self.play_round());
    }

    fn spool(&self) -> &Spool {
        self.recorder.spool.as_ref().unwrap()
    }

    #[track_caller]
    fn await_flow(&self, flow: Flow) {
        eventually(|| self.spool().flow() == flow);
    }
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Stops the run, and replays all that `read` then gives.
#[track_caller]
fn conclude(rig: Rig, read: impl Fn() -> Vec<u8>) -> (Playback, String) {
    drop(rig);
    let text = || String::from_utf8(read()).unwrap();
    eventually(|| text().lines().last().is_some_and(|it| it.starts_with(r#"{"entry":"stop""#)));
    let playback = Recording::parse("test", read()).unwrap().replay().unwrap();
    assert!(playback.passed(), "{playback}");
    assert!(!text().contains(SECRET));
    (playback, text())
}

/// A rig that records to memory. `take` says how many bytes of each line get there.
fn in_memory(
    backlog: usize,
    mut take: impl FnMut(&[u8]) -> usize + Send + 'static,
) -> (Rig, impl Fn() -> Vec<u8>) {
    let bytes = Arc::new(Mutex::new(header().into_bytes()));
    let sink = bytes.clone();
    let write = move |line: &[u8]| {
        let taken = &line[..take(line)];
        sink.lock().unwrap().extend(taken);
        if taken == line { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    };
    let spool = Spool::start("memory".into(), backlog, write).unwrap();
    (Rig::new(Recorder::new(spool, u64::MAX, &config())), move || bytes.lock().unwrap().clone())
}

/// As [`on_disk`], with any limit and any interval between checkpoints.
fn on_disk_with(file: &Path, limit: u64, interval: u64) -> Rig {
    let mut bounded = BoundedFile::open(file, limit).unwrap();
    let spool = Spool::start(file.into(), BACKLOG, move |line| bounded.append(line)).unwrap();
    Rig::new(Recorder::new(spool, interval, &config()))
}

fn on_disk(file: &Path, limit: u64) -> Rig {
    Rig::new(Recorder::open(&RecordSettings { file: file.into(), limit }, &config()).unwrap())
}

#[test]
fn a_long_run_keeps_its_newest_history_within_the_limit() {
    const LIMIT: u64 = 200_000;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("recording");
    let mut rig = on_disk(&file, LIMIT);
    for _ in 0..60 {
        rig.play_round();
        assert!(fs::metadata(&file).unwrap().len() <= LIMIT);
    }
    let (playback, text) = conclude(rig, || fs::read(&file).unwrap());
    assert_eq!((playback.starts, &playback.resumed_at[..]), (0, &[2][..]), "{playback}");
    assert!(playback.gaps.is_empty() && playback.effects > 20, "{playback}");
    assert!(text.contains("pod-60") && !text.contains("\"pod-1\"") && text.len() as u64 <= LIMIT);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_replay_can_begin_at_every_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("recording");
    let mut rig = on_disk_with(&file, u64::MAX, 1);
    rig.play(10);
    let (_, text) = conclude(rig, || fs::read(&file).unwrap());
    assert!(text.contains("CsiPublish") && text.contains("CsiUnpublish"));
    let checkpoints: Vec<_> = text.match_indices(r#"{"entry":"checkpoint""#).collect();
    let is_busy = |at: usize| !text[at..].lines().next().unwrap().contains(r#""outcomes":[]}]"#);
    assert!(checkpoints.iter().filter(|(at, _)| is_busy(*at)).count() > 5);
    for (at, _) in checkpoints {
        let rest = Recording::parse("rest", (header() + &text[at..]).into_bytes());
        let playback = rest.unwrap().replay().unwrap();
        assert!(playback.passed(), "from byte {at}: {playback}");
    }
}

#[test]
fn every_csi_call_replays_with_its_parameters_and_the_drivers_words_hidden() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("recording");
    let mut rig = on_disk_with(&file, u64::MAX, 1);
    let mut pod = Pod::new(PodUid::new("db").unwrap(), ObjectName::new("default", "db"));
    pod.volumes.extend([
        claimed("good-files", VolumeKind::Csi),
        claimed("good-device", VolumeKind::CsiBlock),
        claimed("bad", VolumeKind::Csi),
    ]);
    let gone = Event::PodUnlisted(source(), pod.uid.clone());
    for event in [Event::PodListed(source(), pod.into()), gone] {
        rig.feed(Input::Event(event));
        rig.play(25);
    }
    let (_, text) = conclude(rig, || fs::read(&file).unwrap());
    for call in ["Stage", "Publish", "Expand", "Unpublish", "Unstage"] {
        for handle in [r#""good-files""#, r#""good-device""#] {
            let effect = format!(r#""effect":{{"Csi{call}":"#);
            let is_made = text.lines().any(|it| it.contains(&effect) && it.contains(handle));
            assert!(is_made, "{call} on {handle}");
        }
    }
    for shown in ["for-staging", "for-growing", r#""audience""#, "for-the-driver", "password=<"] {
        assert!(text.contains(shown), "{shown}");
    }
    assert!(text.contains(r#"{"Failed":{"detail":"<redacted "#));
}

#[test]
fn a_stalled_disk_holds_nothing_up_and_leaves_one_gap() {
    let (stall, stalled) = mpsc::channel::<()>();
    let (mut rig, read) = in_memory(1 << 19, move |line| {
        let _ = stalled.recv();
        line.len()
    });
    while rig.spool().flow() == Flow::Open {
        rig.play_round();
    }
    rig.play(2);
    drop(stall);
    rig.await_flow(Flow::AwaitsCheckpoint);
    rig.play(3);
    let (playback, _) = conclude(rig, read);
    let [gap] = &playback.gaps[..] else { panic!("{playback}") };
    assert_eq!(gap.cause, "writing is too slow");
    assert_eq!(playback.resumed_at, [gap.line + 1]);
}

#[test]
fn a_disk_that_never_answers_does_not_keep_the_node_from_stopping() {
    let (_stall, stalled) = mpsc::channel::<()>();
    let (rig, read) = in_memory(BACKLOG, move |_| stalled.recv().map_or(0, |()| 0));
    drop(rig);
    assert_eq!(read(), header().as_bytes());
}

#[test]
fn a_failing_disk_leaves_one_gap_however_often_it_fails() {
    let is_full = Arc::new(AtomicBool::new(true));
    let (full, mut room) = (is_full.clone(), 20_usize);
    let (mut rig, read) = in_memory(BACKLOG, move |line| {
        room = room.saturating_sub(1);
        if room == 0 && full.load(Ordering::SeqCst) { 0 } else { line.len() }
    });
    rig.play(2);
    rig.await_flow(Flow::Broken);
    rig.play(2);
    is_full.store(false, Ordering::SeqCst);
    rig.await_flow(Flow::AwaitsCheckpoint);
    rig.play(3);
    let (playback, _) = conclude(rig, read);
    assert_eq!(playback.gaps.iter().map(|gap| gap.line).collect::<Vec<_>>(), [21]);
    assert_eq!(playback.resumed_at, [22]);
}

#[test]
fn a_file_that_is_moved_away_is_begun_again() {
    let folder = tempfile::tempdir().unwrap();
    let [file, moved] = ["recording", "moved"].map(|name| folder.path().join(name));
    let mut rig = on_disk(&file, 1 << 30);
    eventually(|| fs::read_to_string(&file).unwrap().lines().count() == 3);
    fs::rename(&file, &moved).unwrap();
    rig.feed(Input::Event(pod(0, 0)));
    rig.await_flow(Flow::AwaitsCheckpoint);
    rig.play(2);
    let (playback, _) = conclude(rig, || fs::read(&file).unwrap());
    assert_eq!(playback.gaps[0].cause, "the file was moved or changed");
    assert!(playback.effects > 0 && Recording::read(moved).unwrap().replay().unwrap().passed());
}

#[test]
fn a_limit_too_small_for_a_checkpoint_is_kept_all_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("recording");
    let mut rig = on_disk_with(&file, 2000, 250);
    rig.play(5);
    rig.await_flow(Flow::AwaitsCheckpoint);
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.len() <= 2000 && text.contains(r#"{"entry":"gap""#), "{text}");
}
