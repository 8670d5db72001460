//! Logging what changes. A line is logged when it becomes true, and not again while it stays so.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Notice, Subject};
use mountright_model::PodUid;
use tracing::Level;
use tracing::field::{DisplayValue, display};

use super::status::{Fate, Leftover, Pod, Status, pod_of};

/// A word with this many digits is taken for a time, a port or a request's ID.
const DIGITS_OF_NOISE: usize = 4;

#[derive(Default)]
pub(super) struct Journal {
    sources: Standing,
    /// Every active pod has an entry.
    pods: BTreeMap<PodUid, Standing>,
    rest: Standing,
}

/// The lines on one matter that were true when it was last looked at.
#[derive(Default)]
struct Standing(BTreeSet<Line>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    level: Level,
    message: String,
    pod: Option<String>,
    uid: Option<String>,
    volume: Option<String>,
    error: Option<String>,
}

impl Journal {
    /// Takes the status of the `visited` pods. What stands of any other pod stays.
    pub(super) fn record(&mut self, visited: &BTreeSet<PodUid>, status: &Status) {
        let mut before: BTreeMap<_, _> =
            visited.iter().filter_map(|uid| self.pods.remove_entry(uid)).collect();
        let mut news = self.sources.news(source_lines(status));
        for pod in &status.pods {
            let mut standing = before.remove(&pod.uid).unwrap_or_default();
            news.extend(standing.news(pod_lines(pod)));
            self.pods.insert(pod.uid.clone(), standing);
        }
        news.extend(self.rest.news([unfinished_lines(status), leftover_lines(status)].concat()));
        news.iter().for_each(Line::log);
    }

    pub(super) fn active_pods(&self) -> usize {
        self.pods.len()
    }
}

impl Standing {
    fn news(&mut self, mut lines: Vec<Line>) -> Vec<Line> {
        let before = std::mem::replace(&mut self.0, lines.iter().map(Line::gist).collect());
        lines.retain(|line| !before.contains(&line.gist()));
        lines
    }
}

/// Logs what a single run's printed result leaves out, and says why it did not succeed.
pub(super) fn log_trouble(status: &Status) {
    let pods = status.pods.iter().flat_map(pod_lines);
    let volumes = pods.chain(unfinished_lines(status)).chain(leftover_lines(status));
    let troubles = volumes.filter(|line| line.level != Level::INFO);
    source_lines(status).into_iter().chain(troubles).for_each(|line| line.log());
}

/// The engine gives a notice once, when its pod is listed or changed.
pub(super) fn log_notice(notice: &Notice) {
    let level = if notice.is_problem() { Level::WARN } else { Level::INFO };
    let (uid, volume) = (notice.slot().pod.to_string(), notice.slot().inner.to_string());
    Line { uid: Some(uid), volume: Some(volume), ..Line::new(level, notice.to_string()) }.log();
}

/// An error without what differs from one attempt to the next.
pub(super) fn gist(error: &str) -> String {
    let is_noise = |word: &&str| word.matches(char::is_numeric).count() >= DIGITS_OF_NOISE;
    error.split(' ').filter(|word| !is_noise(word)).collect::<Vec<_>>().join(" ")
}

impl Line {
    fn new(level: Level, message: impl Into<String>) -> Self {
        Self { level, message: message.into(), pod: None, uid: None, volume: None, error: None }
    }

    fn about(self, pod: &Pod) -> Self {
        Self { pod: Some(pod.name.clone()), uid: Some(pod.uid.to_string()), ..self }
    }

    fn because(self, error: &str) -> Self {
        Self { error: Some(error.into()), ..self }
    }

    fn gist(&self) -> Self {
        Self { error: self.error.as_deref().map(gist), ..self.clone() }
    }

    fn log(&self) {
        // What a driver or a tool says must not pass for a line of ours.
        let one_line = |text: &String| text.replace(char::is_control, " ");
        let field = |it: &Option<String>| -> Option<DisplayValue<_>> {
            it.as_ref().map(one_line).map(display)
        };
        let [pod, uid, volume, error] =
            [&self.pod, &self.uid, &self.volume, &self.error].map(field);
        let message = one_line(&self.message);
        match self.level {
            Level::ERROR => tracing::error!(pod, uid, volume, error, "{message}"),
            Level::WARN => tracing::warn!(pod, uid, volume, error, "{message}"),
            _ => tracing::info!(pod, uid, volume, error, "{message}"),
        }
    }
}

fn source_lines(status: &Status) -> Vec<Line> {
    let errors = status.manifest_errors.iter();
    let mut lines: Vec<_> = errors.map(|error| Line::new(Level::ERROR, error)).collect();
    if !lines.is_empty() {
        let message = "no pod of the manifests is torn down until all of them can be read";
        lines.push(Line::new(Level::WARN, message));
    }
    let outage = Line::new(Level::WARN, "cannot follow the API server");
    lines.extend(status.api_errors.iter().map(|error| outage.clone().because(error)));
    if !status.skipped_kinds.is_empty() {
        let kinds = status.skipped_kinds.join(", ");
        lines.push(Line::new(Level::INFO, format!("skipped kinds: {kinds}")));
    }
    lines
}

fn pod_lines(pod: &Pod) -> Vec<Line> {
    let mut lines = Vec::new();
    let warning = |message: &str| Line::new(Level::WARN, message).about(pod);
    if !pod.unsupported.is_empty() {
        lines.push(warning(&format!("not supported yet: {}", pod.unsupported.join(", "))));
    }
    for volume in &pod.volumes {
        let Some(error) = &volume.trouble else { continue };
        let state = if volume.ready { "a volume is out of date" } else { "a volume has failed" };
        lines.push(Line { volume: Some(volume.name.clone()), ..warning(state).because(error) });
    }
    if pod.volumes.iter().all(|volume| volume.trouble.is_none()) {
        lines.extend(pod.errors.iter().map(|it| warning("a pod is held up").because(it)));
    }
    if pod.ready {
        let message = format!("pod {} ({}) is ready", pod.name, pod.uid);
        lines.push(Line::new(Level::INFO, message).about(pod));
    }
    lines
}

fn unfinished_lines(status: &Status) -> Vec<Line> {
    status.unfinished.iter().map(|call| Line::new(Level::WARN, call)).collect()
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
        let (count, what) = (failures.len(), &first.what);
        let summary = format!("{class} that cannot be removed: {count}; first, {what}");
        lines.push(Line::new(Level::WARN, summary).because(&first.reason));
        let detail = |it: &&Leftover| leftover_line(it, format!("not removed: {}", it.what));
        lines.extend(failures.iter().map(|it| detail(it).because(&it.reason)));
    }
    lines.extend(with(Fate::Kept).map(|leftover| leftover_line(leftover, leftover.to_string())));
    lines
}

fn leftover_line(Leftover { subject, .. }: &Leftover, message: String) -> Line {
    let volume = if let Some(Subject::Slot(slot)) = subject { Some(&slot.inner) } else { None };
    Line {
        uid: subject.as_ref().and_then(pod_of).map(ToString::to_string),
        volume: volume.map(ToString::to_string),
        ..Line::new(Level::INFO, message)
    }
}

#[cfg(test)]
mod tests {
    use mountright_model::{InnerName, PodUid, StageFolder};

    use super::*;

    fn failed(subject: Subject) -> Leftover {
        let (what, reason) = (subject.to_string(), "busy".into());
        Leftover { what, path: None, state: Fate::Failed, reason, subject: Some(subject) }
    }

    fn failure(error: &str) -> Vec<Line> {
        vec![Line::new(Level::WARN, "a volume has failed").because(error)]
    }

    #[test]
    fn each_class_of_failure_gets_one_summary_and_then_its_details() {
        let pod = |uid| Subject::Pod(PodUid::new(uid).unwrap());
        let volume = Subject::Stage(StageFolder::Local(InnerName::new("v").unwrap()));
        let leftovers = [pod("a"), pod("b"), volume].map(failed).into();
        let expected = [
            (Level::WARN, "volumes that cannot be removed: 1; first, local volume v"),
            (Level::INFO, "not removed: local volume v"),
            (Level::WARN, "folders that cannot be removed: 2; first, pod a"),
            (Level::INFO, "not removed: pod a"),
            (Level::INFO, "not removed: pod b"),
        ];
        let lines = leftover_lines(&Status { leftovers, ..Status::default() });
        assert_eq!(lines.iter().map(|it| (it.level, &*it.message)).collect::<Vec<_>>(), expected);
        assert!(lines.iter().all(|line| line.error.as_deref() == Some("busy")));
    }

    #[test]
    fn a_line_is_logged_again_only_after_it_stopped_being_true() {
        let (mut journal, line) = (Standing::default(), failure("busy"));
        assert_eq!(journal.news(line.clone()), line);
        assert_eq!(journal.news(line.clone()), []);
        assert_eq!(journal.news(Vec::new()), []);
        assert_eq!(journal.news(line.clone()), line);
    }

    #[test]
    fn an_error_is_no_news_for_its_time_or_its_request_id() {
        let mut journal = Standing::default();
        assert_eq!(journal.news(failure("10:00:01 req-7f31a92c: error 500")).len(), 1);
        assert_eq!(journal.news(failure("10:00:03 req-01bc4478: error 500")), []);
        assert_eq!(journal.news(failure("10:00:07 req-9a8b7c6d: error 403")).len(), 1);
    }
}
