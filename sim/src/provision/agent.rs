//! One running provisioner: the real state machine, its operations and its timers.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::provision::{
    Call, Command, Config, Input, Operation, Provisioner, Reply, Step, Subject,
};
use mountright_model::ErrorKind;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Agent {
    provisioner: Provisioner,
    /// Each operation, with the call that it waits to make.
    pub(super) running: BTreeMap<Subject, (Operation, Call)>,
    pub(super) timers: BTreeSet<Subject>,
}

/// What a provisioner is told.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stimulus {
    Input(Input),
    Answer(Subject, Result<Reply, ErrorKind>),
}

impl Agent {
    pub(super) fn start(config: Config) -> Self {
        let (provisioner, commands) = Provisioner::start(config);
        let mut agent = Self { provisioner, running: BTreeMap::new(), timers: BTreeSet::new() };
        agent.obey(commands);
        agent
    }

    /// Returns whether the provisioner gave a warning.
    pub(super) fn take(&mut self, stimulus: Stimulus) -> bool {
        let commands = match stimulus {
            Stimulus::Input(input) => self.provisioner.handle(input),
            Stimulus::Answer(subject, answer) => {
                let (mut operation, _) = self.running.remove(&subject).expect("it made a call");
                operation.record(answer.map_err(Into::into));
                self.advance(operation)
            }
        };
        self.obey(commands)
    }

    /// Whether it has no work but the sweep.
    pub(super) fn is_idle(&self) -> bool {
        self.timers.is_empty() && self.running.keys().all(|it| *it == Subject::Sweep)
    }

    /// A report arrives with its last answer. News that overtook it could as well have come
    /// just before that answer.
    fn advance(&mut self, mut operation: Operation) -> Vec<Command> {
        let subject = operation.subject().clone();
        match operation.next() {
            Step::Perform(Call::ReadRegion) => {
                operation.record(Ok(Reply::Region("region".into())));
                self.advance(operation)
            }
            Step::Perform(call) => {
                let other = self.running.insert(subject, (operation, call));
                assert!(other.is_none(), "two operations have one subject");
                Vec::new()
            }
            Step::Finished(report) => self.provisioner.handle(Input::Finished(subject, report)),
        }
    }

    fn obey(&mut self, commands: Vec<Command>) -> bool {
        let mut has_warned = false;
        for command in commands {
            let more = match command {
                Command::Start(operation) => {
                    self.timers.remove(operation.subject());
                    self.advance(operation)
                }
                // Nothing else starts a sweep, and its one call can be put off as long as a timer.
                Command::SetTimer(Subject::Sweep, _) => {
                    self.provisioner.handle(Input::Timer(Subject::Sweep))
                }
                Command::SetTimer(subject, _) => {
                    self.timers.insert(subject);
                    continue;
                }
                Command::ClearTimer(_) => continue,
                Command::Tell(notice) => {
                    has_warned |= notice.reason.is_warning();
                    continue;
                }
            };
            has_warned |= self.obey(more);
        }
        has_warned
    }
}
