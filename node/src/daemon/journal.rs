//! Logging what changes. A line is logged when it becomes true, and not again while it stays so.

use std::collections::BTreeSet;

use mountright_engine::Subject;

use super::status::{Fate, Status};

#[derive(Default)]
pub(super) struct Journal {
    standing: BTreeSet<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Line {
    Error(String),
    Warning(String),
    Info(String),
}

impl Journal {
    pub(super) fn record(&mut self, status: &Status) {
        let lines = [manifest_lines(status), pod_lines(status), leftover_lines(status)];
        self.news(lines.concat()).iter().for_each(Line::log);
    }

    /// Logs what a single run's printed result leaves out, and says why it did not succeed.
    pub(super) fn record_trouble(&mut self, status: &Status) {
        let mut volumes = [pod_lines(status), leftover_lines(status)].concat();
        volumes.retain(|line| !matches!(line, Line::Info(_)));
        self.news([manifest_lines(status), volumes].concat()).iter().for_each(Line::log);
    }

    fn news(&mut self, mut lines: Vec<Line>) -> Vec<Line> {
        let before = std::mem::replace(&mut self.standing, lines.iter().cloned().collect());
        lines.retain(|line| !before.contains(line));
        lines
    }
}

impl Line {
    fn log(&self) {
        match self {
            Self::Error(text) => tracing::error!("{text}"),
            Self::Warning(text) => tracing::warn!("{text}"),
            Self::Info(text) => tracing::info!("{text}"),
        }
    }
}

fn manifest_lines(status: &Status) -> Vec<Line> {
    let mut lines: Vec<_> = status.manifest_errors.iter().cloned().map(Line::Error).collect();
    if !lines.is_empty() {
        lines.push(Line::Warning("nothing is torn down until all manifests can be read".into()));
    }
    lines.extend(status.api_errors.iter().map(|it| Line::Warning(format!("API server: {it}"))));
    if !status.skipped_kinds.is_empty() {
        lines.push(Line::Info(format!("skipped kinds: {}", status.skipped_kinds.join(", "))));
    }
    lines
}

fn pod_lines(status: &Status) -> Vec<Line> {
    let mut lines = Vec::new();
    for pod in &status.pods {
        let name = &pod.name;
        if !pod.unsupported.is_empty() {
            let features = pod.unsupported.join(", ");
            lines.push(Line::Warning(format!("pod {name}: not supported yet: {features}")));
        }
        lines.extend(pod.errors.iter().map(|error| Line::Warning(format!("pod {name}: {error}"))));
        if pod.ready {
            lines.push(Line::Info(format!("pod {name} ({}) is ready", pod.uid)));
        }
    }
    lines.extend(status.unfinished.iter().cloned().map(Line::Warning));
    lines
}

/// One warning for each class of failure, so that a hundred stuck pods are not a hundred alerts.
fn leftover_lines(status: &Status) -> Vec<Line> {
    let with = |fate| status.leftovers.iter().filter(move |leftover| leftover.state == fate);
    let (volumes, folders): (Vec<_>, Vec<_>) = with(Fate::Failed).partition(|leftover| {
        matches!(leftover.subject, Some(Subject::Slot(_) | Subject::Stage(_)))
    });
    let mut lines = Vec::new();
    for (class, failures) in [("volumes", volumes), ("folders", folders)] {
        let Some(first) = failures.first() else { continue };
        let (count, what, reason) = (failures.len(), &first.what, &first.reason);
        let summary = format!("{class} that cannot be removed: {count}; first, {what}: {reason}");
        lines.push(Line::Warning(summary));
        lines.extend(failures.iter().map(|failure| Line::Info(failure.to_string())));
    }
    lines.extend(with(Fate::Kept).map(|leftover| Line::Info(leftover.to_string())));
    lines
}

#[cfg(test)]
mod tests {
    use mountright_model::{InnerName, PodUid, StageFolder};

    use super::*;
    use crate::daemon::status::Leftover;

    fn failed(subject: Subject) -> Leftover {
        let (what, reason) = (subject.to_string(), "busy".into());
        Leftover { what, path: None, state: Fate::Failed, reason, subject: Some(subject) }
    }

    #[test]
    fn each_class_of_failure_gets_one_summary_and_then_its_details() {
        let pod = |uid| Subject::Pod(PodUid::new(uid).unwrap());
        let volume = Subject::Stage(StageFolder::Local(InnerName::new("v").unwrap()));
        let leftovers = [pod("a"), pod("b"), volume].map(failed).into();
        let expected = [
            Line::Warning("volumes that cannot be removed: 1; first, local volume v: busy".into()),
            Line::Info("not removed: local volume v: busy".into()),
            Line::Warning("folders that cannot be removed: 2; first, pod a: busy".into()),
            Line::Info("not removed: pod a: busy".into()),
            Line::Info("not removed: pod b: busy".into()),
        ];
        assert_eq!(leftover_lines(&Status { leftovers, ..Status::default() }), expected);
    }

    #[test]
    fn a_line_is_logged_again_only_after_it_stopped_being_true() {
        let (mut journal, line) = (Journal::default(), vec![Line::Warning("busy".into())]);
        assert_eq!(journal.news(line.clone()), line);
        assert_eq!(journal.news(line.clone()), []);
        assert_eq!(journal.news(Vec::new()), []);
        assert_eq!(journal.news(line.clone()), line);
    }
}
