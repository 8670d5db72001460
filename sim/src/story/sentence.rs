//! One step of a run as a sentence. Unlike a scenario's [words](crate::words), these may be reworded.

use mountright_engine::{Belief, Guard, Problem, Step, TaskKind};
use mountright_model::{Effect, PodPhase};

use super::{Scene, Story};
use crate::action::{Action, Ailment, CleanerStep, Crash, Fault, Mishap, News, UserAction, Work};
use crate::cleaner::Cleaning;
use crate::cluster::ControllerStep;
use crate::host::CloudStep;
use crate::state::State;

impl Story<'_> {
    /// What a line of a story says whose last step is `scene`.
    pub(super) fn sentence(&self, scene: &Scene) -> String {
        let words = self.words;
        match &scene.action {
            _ if scene.is_scan() && scene.action.is_cleaners() => {
                "The cleaner scans the disk".into()
            }
            _ if scene.is_scan() => self.scan(&scene.after),
            Action::Effect(work, ..) | Action::Finish(work) => self.work(scene, *work),
            Action::Timer(subject) if scene.before.agent.is_content_with(words.0, *subject) => {
                format!("It is time to renew {}", words.subject(*subject))
            }
            Action::Timer(subject) => {
                format!("It is time to try again for {}", words.subject(*subject))
            }
            Action::Hear(news) => format!("The engine hears {}", self.news(*news, &scene.after)),
            Action::Control(stage, step) => control(*step, &words.volume_of(*stage)),
            Action::Cloud(stage, step) => {
                let mut clause = words.cloud(*stage, *step);
                clause[..usize::from(*step != CloudStep::Relink)].make_ascii_uppercase();
                clause
            }
            Action::Fault(Fault::Cloud(stage, step)) => {
                format!("FAULT: {}", words.cloud(*stage, *step))
            }
            Action::AskForSubPath(..) => {
                format!("The runtime {}", third_person(&words.step(&scene.action)))
            }
            Action::StartContainers(pod) => {
                format!("The containers of pod {} start", words.pod(*pod))
            }
            Action::StopContainers(pod) => {
                format!("The containers of pod {} stop", words.pod(*pod))
            }
            Action::Heal(Ailment::Outage(source)) => {
                format!("FAULT ENDS: {} can be read again", source.id())
            }
            Action::Heal(Ailment::FullDisk) => "FAULT ENDS: the disk has space again".into(),
            Action::Heal(Ailment::DriverOutage) => "FAULT ENDS: the driver registers".into(),
            Action::User(UserAction::Create(pod), _) => {
                format!("Pod {} is created", words.pod(*pod))
            }
            Action::User(UserAction::Delete(pod), _) => {
                format!("Pod {} is deleted", words.pod(*pod))
            }
            Action::User(action, _) => {
                format!("The user {}", third_person(&action.phrase(words.0)))
            }
            Action::Cleaner(step) => self.cleaner(*step, &scene.after),
            Action::Crash(kind) => format!("CRASH: {}", crash(*kind)),
            Action::Fault(fault) => format!("FAULT: {}", self.fault(fault)),
            Action::LandCall(verb, subject) => {
                format!("The late Node{verb}Volume lands on {}", words.subject(*subject))
            }
            Action::LandWrite(names) => {
                format!("A late write lands: volumesInUse is {}", words.list(names))
            }
        }
    }

    fn cleaner(&self, step: CleanerStep, after: &State) -> String {
        let (words, is_alone) = (self.words, self.words.0.cleans(Cleaning::Alone));
        match step {
            CleanerStep::Start if is_alone => {
                "The engine is stopped, and the cleaner starts".into()
            }
            CleanerStep::Start => "The cleaner starts beside the engine".into(),
            CleanerStep::List => {
                let listed = after.agent.cleaner.iter().flat_map(|it| it.agent.told.pods.keys());
                let names: Vec<_> = listed.map(|pod| words.pod(*pod)).collect();
                let found = if names.is_empty() { "none".into() } else { names.join(", ") };
                format!("The cleaner lists the pods, and finds {found}")
            }
            CleanerStep::Retry(id) => format!("The cleaner tries again for {}", words.subject(id)),
            CleanerStep::End if is_alone => "The cleaner ends, and the engine starts again".into(),
            CleanerStep::End => "The cleaner ends".into(),
        }
    }

    fn scan(&self, after: &State) -> String {
        let setting = self.words.0;
        let beliefs = after.agent.claims(setting).beliefs;
        let found: Vec<_> = (0..beliefs.len())
            .filter(|id| beliefs[*id] == Belief::Uncertain)
            .map(|id| self.words.subject(id))
            .collect();
        match (beliefs.contains(&Belief::Unscanned), found.is_empty()) {
            (true, _) => "The engine scans part of the disk".into(),
            (false, true) => "The engine scans the disk, and finds nothing".into(),
            (false, false) => format!("The engine scans the disk, and finds {}", found.join(", ")),
        }
    }

    pub(super) fn work(&self, scene: &Scene, work: Work) -> String {
        let (task, who) = (self.words.work(work), work.by);
        let effect = match scene.step_of(work) {
            Step::Perform(Effect::WriteInUse(names)) => {
                format!("write {} to volumesInUse", self.words.list(&names))
            }
            Step::Perform(effect) => effect.to_string(),
            Step::Finished(report) => {
                return match report.problem() {
                    Some(Problem::AwaitingCloud(wait)) => {
                        format!("The {who} waits to {task}: {wait}")
                    }
                    Some(problem) => format!("The {who} fails to {task}: {problem}"),
                    None if self.is_skipped(work.task) => {
                        format!("The {who} does not {task}, and goes on")
                    }
                    None if work.task == TaskKind::ReportInUse => {
                        format!(
                            "The engine reports {} as in use",
                            self.words.list(&scene.after.cluster.in_use)
                        )
                    }
                    None => format!("The {who} {}", third_person(&task)),
                };
            }
        };
        let mishap = if let Action::Effect(_, _, mishap) = scene.action { mishap } else { None };
        match mishap {
            None => format!("The {who}, on its way to {task}, {}", third_person(&effect)),
            Some(mishap) => {
                let (lead, fate) = match mishap {
                    Mishap::Fails => ("FAULT", "that fails".into()),
                    Mishap::FailsPartway => ("FAULT", "that fails, but has some effect".into()),
                    Mishap::TimesOut => ("FAULT", "that times out".into()),
                    Mishap::FindsNothing => ("BAD LUCK", "nothing names the volume".into()),
                    Mishap::Hangs => ("FAULT", "that hangs for good".into()),
                    Mishap::Interrupted(kind) => {
                        ("CRASH", format!("in the middle of that, {}", crash(kind)))
                    }
                };
                format!("{lead}: the {who}, on its way to {task}, tries to {effect}; {fate}")
            }
        }
    }

    /// Whether the operation is nothing but a guard, which is switched off.
    fn is_skipped(&self, task: TaskKind) -> bool {
        let guards = self.words.0.config.guards;
        (task == TaskKind::AskRuntime && !guards.has(Guard::WaitForContainers))
            || (task == TaskKind::VerifyAttached && !guards.has(Guard::ConfirmAttachment))
    }

    fn news(&self, news: News, after: &State) -> String {
        let (words, told) = (self.words, &after.agent.told);
        match news {
            News::Pod(pod) => match told.pods.get(&pod).map(|listing| listing.phase) {
                None => format!("that pod {} is gone", words.pod(pod)),
                Some(PodPhase::Active) => format!("of pod {}", words.pod(pod)),
                Some(_) => format!("that pod {} is ending", words.pod(pod)),
            },
            News::PodWithoutClaims(pod) => {
                format!("of pod {}, but its claims cannot be read", words.pod(pod))
            }
            News::Loaded(source) => format!("that {} has listed all its pods", source.id()),
            News::FolderUnreadable => "that the manifest folder cannot be read".into(),
            News::Object(volume) => {
                format!("that the object of {} has changed", words.volume(volume))
            }
            News::Attachments => format!("that volumesAttached is {}", words.list(&told.attached)),
        }
    }

    fn fault(&self, fault: &Fault) -> String {
        let by_controller = matches!(fault, Fault::FailedDetach(_) | Fault::ForcedDetach(_));
        let culprit = if by_controller { "the controller" } else { "something" };
        format!("{culprit} {}", third_person(&self.words.step(&Action::Fault(fault.clone()))))
    }
}

/// Turns "stage data" into "stages data".
fn third_person(phrase: &str) -> String {
    match phrase.split_once(' ').unwrap_or((phrase, "")) {
        ("empty", rest) => format!("empties {rest}"),
        (verb, rest) if verb.ends_with("sh") || verb.ends_with("ch") => format!("{verb}es {rest}"),
        (verb, rest) => format!("{verb}s {rest}"),
    }
}

fn crash(crash: Crash) -> &'static str {
    match crash {
        Crash::Restart => "the engine is killed, and starts again",
        Crash::KillCleaner => "the cleaner is killed",
        Crash::Reboot => "the node reboots",
        Crash::PowerCut => "the power fails, and files that were not synced come back empty",
        Crash::PowerCutLosingNames => {
            "the power fails, and directories that were not synced lose their changes"
        }
    }
}

fn control(step: ControllerStep, volume: &str) -> String {
    match step {
        ControllerStep::Attach => format!("The controller attaches {volume}"),
        ControllerStep::Unlist => format!("The controller takes {volume} off volumesAttached"),
        ControllerStep::Relist => format!("The controller puts {volume} back on volumesAttached"),
        ControllerStep::BeginDetach => {
            format!("The controller finds {volume} not in use, and begins to detach it")
        }
        ControllerStep::Detach => format!("The controller detaches {volume}"),
    }
}
