//! Takes a recording line by line, and holds the engine to it.

use std::collections::BTreeMap;

use mountright_engine::recording::{Entry, Line, Order, check_header, decode, encode};
use mountright_engine::{
    Command, Config, Input, Operation, Problem, Reconciler, Report, Step, Subject, TaskKind,
};
use mountright_model::{Effect, Event, Outcome};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::compare::first_difference;
use super::names::{self, Names};
use super::panics::catch_quietly;
use super::playback::{Difference, Lapse, Playback};
use super::sight::{Engine, Happening, Running, Sight};
use crate::Guard;

/// Why a line cannot be followed.
enum Halt {
    Differs(Box<Difference>),
    /// This engine cannot read a value in it.
    Unfit(String),
    /// No node writes it there.
    Misplaced(&'static str),
}

impl From<serde_json::Error> for Halt {
    fn from(error: serde_json::Error) -> Self {
        Self::Unfit(error.to_string())
    }
}

/// How the run stands after the last line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    /// None has begun, or it stopped, or a gap leaves its fate open.
    Over,
    Followed,
    Cut,
    /// A power cut left zeros, after which later lines may have reached the disk.
    Zeroed,
    /// Its lines are passed over up to the next start or checkpoint.
    Skipped,
}

pub(super) struct Player<'a> {
    without: &'a [Guard],
    watcher: &'a mut dyn FnMut(Sight<'_>),
    run: Run,
    /// There is one while the run is followed, and after a cut until the next start.
    engine: Option<Engine>,
    names: Names,
    playback: Playback,
    at: u64,
}

impl<'a> Player<'a> {
    pub(super) fn new(without: &'a [Guard], watcher: &'a mut dyn FnMut(Sight<'_>)) -> Self {
        let (engine, names, playback, at) = Default::default();
        Self { without, watcher, run: Run::Over, engine, names, playback, at }
    }

    pub(super) fn play<'l>(
        mut self,
        lines: impl Iterator<Item = (usize, &'l [u8])>,
    ) -> Result<(Playback, Names), String> {
        for (line, bytes) in lines.filter(|(_, bytes)| !bytes.trim_ascii().is_empty()) {
            self.playback.lines = line;
            let followed = catch_quietly(|| self.take(bytes)).unwrap_or_else(|assertion| {
                let stops = format!("the engine stops at an assertion: {assertion}");
                Ok(Err(differ("where no engine should be", "this line", stops, None)))
            });
            match followed.map_err(|cause| format!("line {line} is damaged: {cause}"))? {
                Ok(()) => {}
                Err(Halt::Misplaced(why)) => return Err(format!("line {line} {why}")),
                Err(Halt::Unfit(cause)) => {
                    (self.run, self.engine) = (Run::Skipped, None);
                    self.show(Happening::Unfit(&cause));
                    self.playback.unfit.push(Lapse { line, cause });
                }
                Err(Halt::Differs(found)) => {
                    self.playback.difference =
                        Some(Difference { line, time: names::time(self.at), ..*found });
                    break;
                }
            }
        }
        if self.playback.releases.is_empty() && self.playback.difference.is_none() {
            return Err("the recording holds no start and no checkpoint".into());
        }
        Ok((self.playback, self.names))
    }

    fn take(&mut self, bytes: &[u8]) -> serde_json::Result<Result<(), Halt>> {
        // A power cut may leave zeros in place of what was not synced.
        let written = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        match serde_json::from_slice::<Line>(written) {
            Ok(Line { entry, at }) if written.len() == bytes.len() => {
                self.at = at;
                return Ok(self.follow(entry));
            }
            // The first line, or where two recordings were joined.
            Err(_) if is_header(bytes) => {
                (self.run, self.engine) = (Run::Over, None);
                return Ok(Ok(()));
            }
            Err(error) if !error.is_eof() => return Err(error),
            Ok(_) | Err(_) => {}
        }
        self.playback.cut_lines.push(self.playback.lines);
        self.run = match (written.len() < bytes.len(), self.run == Run::Over) {
            (true, _) => Run::Zeroed,
            (false, true) => Run::Over,
            (false, false) => Run::Cut,
        };
        Ok(Ok(()))
    }

    fn follow(&mut self, entry: Entry) -> Result<(), Halt> {
        match entry {
            Entry::Start { release, config, commands } => {
                self.playback.releases.insert(release);
                self.start(&config, &commands)
            }
            // The engine's own state is the better one: it may have changed shape since.
            Entry::Checkpoint { .. } if self.run == Run::Followed => Ok(()),
            Entry::Checkpoint { release, reconciler, operations } => {
                self.playback.releases.insert(release);
                self.resume(reconciler, operations)
            }
            Entry::Gap { cause } => {
                self.lose_track(Run::Over, cause);
                Ok(())
            }
            Entry::Stop => {
                (self.run, self.engine) = (Run::Over, None);
                self.show(Happening::Stop);
                Ok(())
            }
            _ if self.run == Run::Skipped => Ok(()),
            _ if self.run == Run::Zeroed => {
                self.lose_track(Run::Skipped, "the lines before it did not reach the disk".into());
                Ok(())
            }
            _ if self.run == Run::Cut => Err(Halt::Misplaced("follows a line that is cut short")),
            Entry::Input { input, commands } => self.input(decode(&input)?, &commands),
            Entry::Effect { subject, effect } => self.effect(&decode(&subject)?, &effect),
            Entry::Outcome { subject, outcome } => {
                self.outcome(&decode(&subject)?, decode(&outcome)?)
            }
        }
    }

    fn lose_track(&mut self, run: Run, cause: String) {
        (self.run, self.engine) = (run, None);
        self.show(Happening::Gap(&cause));
        self.playback.gaps.push(Lapse { line: self.playback.lines, cause });
    }

    fn start(&mut self, config: &Value, recorded: &[Value]) -> Result<(), Halt> {
        if self.run != Run::Over {
            self.playback.kills += 1;
            self.show(Happening::Kill);
        }
        self.playback.starts += 1;
        let (reconciler, commands) = Reconciler::start(self.config(config)?);
        self.engine = Some(Engine { reconciler, operations: BTreeMap::new() });
        self.run = Run::Followed;
        self.obey(&commands, recorded, |_| "as the engine starts".into())?;
        self.show(Happening::Start(&commands));
        Ok(())
    }

    fn resume(&mut self, reconciler: Value, operations: Vec<Value>) -> Result<(), Halt> {
        let reconciler: Reconciler = self.reconfigured(reconciler)?;
        let running = |value| {
            let operation: Operation = self.reconfigured(value)?;
            Ok((operation.subject(), Running { operation, may_have_asked: true }))
        };
        let operations = operations.into_iter().map(running).collect::<Result<_, Halt>>()?;
        for pod in reconciler.pods().filter_map(|uid| reconciler.pod(uid)) {
            self.names.learn(pod);
        }
        (self.run, self.engine) = (Run::Followed, Some(Engine { reconciler, operations }));
        self.playback.resumed_at.push(self.playback.lines);
        self.show(Happening::Resume);
        Ok(())
    }

    fn config(&self, recorded: &Value) -> Result<Config, Halt> {
        let mut config: Config = decode(recorded)?;
        config.guards = self.without.iter().fold(config.guards, |all, it| all.without(*it));
        Ok(config)
    }

    /// A reconciler or an operation, with this replay's guards.
    fn reconfigured<T: DeserializeOwned>(&self, mut state: Value) -> Result<T, Halt> {
        let config = state.get_mut("config").ok_or(Halt::Unfit("missing field `config`".into()))?;
        *config = encode(&self.config(config)?)?;
        Ok(decode(&state)?)
    }

    fn input(&mut self, mut input: Input, recorded: &[Value]) -> Result<(), Halt> {
        let mut ended = None;
        if let Input::Event(Event::PodListed(_, pod)) = &input {
            self.names.learn(pod);
        } else if let Input::Finished(subject, report) = &mut input {
            let did = || format!("it {}", names::report(report));
            let (kind, step) = self.next(subject, did)?;
            match step {
                // Its own report has the words that the recording hides.
                Step::Finished(own) if unlike(report, &own)?.is_none() => *report = own,
                Step::Perform(_) if is_aborted(report) => {}
                Step::Finished(ref own) => {
                    return Err(self.differ(kind, subject, did(), &step, unlike(report, own)?));
                }
                Step::Perform(_) => return Err(self.differ(kind, subject, did(), &step, None)),
            }
            self.engine()?.operations.remove(subject);
            ended = Some(kind);
        }
        let commands = self.engine()?.reconciler.handle(input.clone());
        self.obey(&commands, recorded, |names| format!("when {}", names.input(&input)))?;
        self.playback.inputs += 1;
        self.show(Happening::Input { input: &input, ended, commands: &commands });
        Ok(())
    }

    fn obey(
        &mut self,
        commands: &[Command],
        recorded: &[Value],
        situation: impl Fn(&Names) -> String,
    ) -> Result<(), Halt> {
        for at in 0..commands.len().max(recorded.len()) {
            let own = commands.get(at).map(|it| encode(&Order::from(it))).transpose()?;
            let detail = match recorded.get(at).zip(own.as_ref()) {
                Some((old, new)) => match first_difference(old, new) {
                    None => continue,
                    detail => detail,
                },
                None => None,
            };
            let [old, new] = [recorded.get(at), own.as_ref()]
                .map(|it| it.map_or("do nothing more".into(), |it| self.names.order(it)));
            return Err(differ(situation(&self.names), old, new, detail));
        }
        self.playback.commands += commands.len();
        for command in commands {
            let Command::Start(operation) = command else { continue };
            let running = Running { operation: operation.clone(), may_have_asked: false };
            self.engine()?.operations.insert(operation.subject(), running);
        }
        Ok(())
    }

    fn effect(&mut self, subject: &Subject, recorded: &Value) -> Result<(), Halt> {
        // Read back, its sets are in the placeholders' order, and it has every field of today.
        let old = decode::<Effect>(recorded).ok();
        let did = || old.as_ref().map_or_else(|| names::spell_json(recorded), Effect::to_string);
        let (kind, step) = self.next(subject, did)?;
        let detail = match (&old, &step) {
            (Some(old), Step::Perform(new)) => match unlike(old, new)? {
                None => {
                    self.running(subject)?.may_have_asked = true;
                    self.playback.effects += 1;
                    return Ok(());
                }
                detail => detail,
            },
            _ => None,
        };
        Err(self.differ(kind, subject, did(), &step, detail))
    }

    fn outcome(&mut self, subject: &Subject, outcome: Outcome) -> Result<(), Halt> {
        let did = || format!("take the answer: {}", names::answer(&outcome));
        let (kind, step) = self.next(subject, did)?;
        let running = self.running(subject)?;
        let (Step::Perform(effect), true) = (&step, running.may_have_asked) else {
            return Err(self.differ(kind, subject, did(), &step, None));
        };
        running.may_have_asked = false;
        running.operation.record(outcome.clone());
        self.show(Happening::Answer { kind, subject, effect, outcome: &outcome });
        Ok(())
    }

    /// What the operation on `subject` is and needs. The recording says that it `did` something.
    fn next(
        &mut self,
        subject: &Subject,
        did: impl Fn() -> String,
    ) -> Result<(TaskKind, Step), Halt> {
        if let Some(Running { operation, .. }) = self.engine()?.operations.get(subject) {
            return Ok((operation.kind(), operation.next()));
        }
        let situation = format!("in the work on {}", self.names.subject(subject));
        Err(differ(situation, did(), "no such work is under way", None))
    }

    fn engine(&mut self) -> Result<&mut Engine, Halt> {
        self.engine.as_mut().ok_or(Halt::Misplaced("follows no start and no checkpoint"))
    }

    fn running(&mut self, subject: &Subject) -> Result<&mut Running, Halt> {
        Ok(self.engine()?.operations.get_mut(subject).expect("its next step was just taken"))
    }

    fn differ(
        &self,
        kind: TaskKind,
        subject: &Subject,
        did: String,
        does: &Step,
        detail: Option<String>,
    ) -> Halt {
        let does = match does {
            Step::Perform(effect) => effect.to_string(),
            Step::Finished(report) => format!("it {}", names::report(report)),
        };
        differ(format!("in {}", self.names.work(kind, subject)), did, does, detail)
    }

    fn show(&mut self, happening: Happening<'_>) {
        let (line, at, engine) = (self.playback.lines, self.at, self.engine.as_ref());
        (self.watcher)(Sight { line, at, happening, engine });
    }
}

fn differ(
    situation: impl Into<String>,
    recorded: impl Into<String>,
    replayed: impl Into<String>,
    detail: Option<String>,
) -> Halt {
    let (situation, recorded, replayed) = (situation.into(), recorded.into(), replayed.into());
    let detail = detail.filter(|_| recorded == replayed);
    Halt::Differs(Difference { situation, recorded, replayed, detail, ..Default::default() }.into())
}

/// Nothing may follow it on its line, or that would be passed over.
fn is_header(line: &[u8]) -> bool {
    check_header(line).is_ok() && serde_json::from_slice::<Value>(line).is_ok()
}

fn unlike<T: Serialize>(recorded: &T, replayed: &T) -> Result<Option<String>, Halt> {
    Ok(first_difference(&encode(recorded)?, &encode(replayed)?))
}

/// Whether the node gave up on the operation, as when it could not start a thread.
fn is_aborted(report: &Report) -> bool {
    matches!(report.problem(), Some(Problem::Internal(why)) if *report == Report::aborted(why))
}
