//! What `clean` reports: its plan, what it did, and what it left.

use std::fmt::{self, Write};

use mountright_engine::{Hindrance, Problem, Subject, TaskKind, Wait};
use mountright_model::layout;
use serde::Serialize;

use super::examination::{Examination, is_sign_of_life, place};
use super::finding::printable;

const NEEDS_KUBELET_STOPPED: &str = "it needs the kubelet stopped";

#[derive(Serialize)]
pub(super) struct Cleaning {
    plan: Vec<Step>,
    applied: bool,
    done: Vec<Step>,
    /// The places whose files were moved to the quarantine.
    quarantined: Vec<String>,
    /// What should go, and stays.
    left: Vec<Remainder>,
    /// The folders of pods that no source lists, and that are rightly there.
    kept: Vec<Remainder>,
    #[serde(skip)]
    quarantine: String,
}

#[derive(PartialEq, Serialize)]
struct Step {
    action: Action,
    path: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum Action {
    Unmount,
    TearDown,
    RemovePod,
    Unstage,
}

#[derive(Serialize)]
struct Remainder {
    path: String,
    reason: String,
}

impl Cleaning {
    pub(super) fn planned(rehearsal: &Examination<'_>) -> Self {
        let (left, kept) = remainders(rehearsal);
        Self {
            plan: steps(rehearsal),
            applied: false,
            done: Vec::new(),
            quarantined: Vec::new(),
            left,
            kept,
            quarantine: rehearsal.site.shown(&layout::quarantine()),
        }
    }

    pub(super) fn conclude(&mut self, run: &Examination<'_>) {
        self.applied = true;
        self.done = steps(run);
        self.quarantined = run.seen.quarantined.iter().map(|path| run.site.shown(path)).collect();
        (self.left, self.kept) = remainders(run);
    }

    pub(super) fn is_clean(&self) -> bool {
        self.left.is_empty() && (self.applied || self.plan.is_empty())
    }

    pub(super) fn plan_text(&self) -> String {
        let mut text = String::new();
        let _ = section(&mut text, "Plan", self.plan.iter());
        text
    }
}

fn steps(of: &Examination<'_>) -> Vec<Step> {
    let actions = [
        (TaskKind::Vacate, Action::Unmount),
        (TaskKind::TearDown, Action::TearDown),
        (TaskKind::Sweep, Action::RemovePod),
        (TaskKind::Unstage, Action::Unstage),
    ];
    let step = |(subject, done): &(Subject, TaskKind)| {
        let (_, action) = actions.into_iter().find(|(kind, _)| kind == done)?;
        Some(Step { action, path: of.site.shown(&place(subject)) })
    };
    let real = of.pass.done.iter().filter(|(subject, _)| !of.phantoms.contains(subject));
    let mut steps: Vec<_> = real.filter_map(step).collect();
    steps.sort_by(|one, other| (one.action, &one.path).cmp(&(other.action, &other.path)));
    steps
}

fn remainders(of: &Examination<'_>) -> (Vec<Remainder>, Vec<Remainder>) {
    let (mut left, mut kept) = (Vec::new(), Vec::new());
    for (subject, hindrance) in &of.left {
        let Hindrance { wait, problem, .. } = hindrance;
        // A volume that a pod's folder holds shares that folder's fate.
        if matches!(wait, Wait::HeldBy(_)) || of.phantoms.contains(subject) {
            continue;
        }
        let is_right =
            problem.as_ref().is_some_and(is_sign_of_life) || matches!(wait, Wait::OtherSource(_));
        let reason = if *wait == Wait::OtherManager || *problem == Some(Problem::ManagerRuns) {
            NEEDS_KUBELET_STOPPED.to_owned()
        } else if *wait == Wait::LostIdentity {
            format!("{hindrance}, so it stays reserved")
        } else if of.pass.running.contains_key(subject) && problem.is_none() {
            format!("a call has not returned: {hindrance}")
        } else {
            hindrance.to_string()
        };
        let list = if is_right { &mut kept } else { &mut left };
        list.push(Remainder { path: of.site.shown(&place(subject)), reason });
    }
    (left, kept)
}

fn section(
    to: &mut impl Write,
    title: &str,
    lines: impl ExactSizeIterator<Item = impl fmt::Display>,
) -> fmt::Result {
    if lines.len() > 0 {
        writeln!(to, "{title}:")?;
    }
    lines.into_iter().try_for_each(|line| writeln!(to, "  {}", printable(&line.to_string())))
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:10} {}", self.action, self.path)
    }
}

impl fmt::Display for Remainder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.reason)
    }
}

/// Once it is applied, this leaves out the plan, which was printed before.
impl fmt::Display for Cleaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.applied {
            f.write_str(&self.plan_text())?;
        }
        let unplanned: Vec<_> = self.done.iter().filter(|it| !self.plan.contains(it)).collect();
        section(f, "Also done, since the root had changed", unplanned.iter())?;
        section(f, &format!("Moved to {}", self.quarantine), self.quarantined.iter())?;
        section(f, "Kept", self.kept.iter())?;
        section(f, "Left", self.left.iter())?;
        match (self.applied, self.plan.len()) {
            (_, 0) if self.left.is_empty() && self.done.is_empty() => {
                writeln!(f, "There is nothing to clean.")?
            }
            (true, _) => {
                writeln!(f, "Steps done: {}. Left: {}.", self.done.len(), self.left.len())?
            }
            (false, 0) => writeln!(f, "Nothing can be cleaned now.")?,
            (false, _) => writeln!(f, "Nothing was changed. Pass --apply to carry the plan out.")?,
        }
        if self.left.iter().any(|it| it.reason == NEEDS_KUBELET_STOPPED) {
            writeln!(
                f,
                "A kubelet runs on this root. For staged volumes, loop devices, static pods and pods \
                 that it is still tearing down, stop it and run this again."
            )?;
        }
        Ok(())
    }
}
