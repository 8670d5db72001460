//! One state and one step, laid out for a person. The replay page and the Explorer both show these.

mod comparison;
mod inventory;

use mountright_model::{Containers, Holder, MountMatch, Outcome};

pub(crate) use self::comparison::{Agreement, compare};
pub(crate) use self::inventory::{Change, Inventory, Item};
use crate::action::Action;
use crate::agent::{Process, Running};
use crate::moves::{Edit, Reads};
use crate::setting::Setting;
use crate::state::State;
use crate::story::Scene;
use crate::words::Words;

/// What the engine is in the middle of: each operation with its next effect, and each timer.
pub(crate) fn under_way(setting: &Setting, state: &State) -> Vec<(String, String)> {
    let words = Words(setting);
    let operation = |running: &Running| {
        let next = match running.effect() {
            Some(effect) if running.is_hung => format!("hangs trying to {effect}"),
            Some(effect) => format!("next: {effect}"),
            None => "next: report to the reconciler".into(),
        };
        let whose = if running.by == Process::Cleaner { "cleaner: " } else { "" };
        (format!("{whose}{}", words.work(running.work())), words.shorten(next))
    };
    let timers = state.agent.timers.iter();
    let timers = timers.map(|id| (words.subject(*id), "waits for its timer".into()));
    state.running.iter().map(operation).chain(timers).collect()
}

/// What an effect that met no mishap answered, unless that was only "done".
pub(crate) fn answer(setting: &Setting, Scene { before, action, .. }: &Scene) -> Option<String> {
    let Action::Effect(work, _, None) = action else { return None };
    let State { mut agent, mut host, mut cluster, .. } = before.clone();
    let edit = Edit::new(setting, Reads::ALL, &mut agent, &mut host, &mut cluster);
    let outcome = edit.answer(before.operation_for(*work)?)?;
    let words = Words(setting);
    (outcome != Outcome::Done).then(|| words.shorten(phrase(words, &outcome)))
}

fn phrase(words: Words<'_>, outcome: &Outcome) -> String {
    let list = |all: Vec<&str>| if all.is_empty() { "none".into() } else { all.join(", ") };
    match outcome {
        Outcome::Failed(error) => format!("fails: {error}"),
        Outcome::Kind(kind) => kind.to_string(),
        Outcome::Entries(all) => list(all.iter().map(|entry| entry.name.as_str()).collect()),
        Outcome::Paths(all) => list(all.iter().map(|path| path.as_str()).collect()),
        Outcome::Name(name) => name.to_string(),
        Outcome::Record(_) => "a record".into(),
        Outcome::StoppedAtMount(path) => format!("stopped at the mount {path}"),
        Outcome::Mount(MountMatch::Unmounted) => "nothing is mounted".into(),
        Outcome::Mount(found) => spell(found),
        Outcome::Disk(_, content) => inventory::disk_content(content),
        Outcome::Sizes { filesystem, device } => format!("{filesystem} of {device} bytes"),
        Outcome::CloudVolume(status, Holder::Another(_)) => {
            format!("{status}, at another instance")
        }
        Outcome::CloudVolume(status, _) => status.to_string(),
        Outcome::Serials(_, all) => list(all.iter().map(String::as_str).collect()),
        Outcome::Exit(code) => format!("exit code {code}"),
        Outcome::Containers(Containers::NoRuntime) => "there is no runtime".into(),
        Outcome::Containers(word) => spell(word),
        Outcome::Tenancy(word) => spell(word),
        Outcome::Volumes(all) => list(all.iter().map(|it| it.handle.as_str()).collect()),
        Outcome::Node(status) => format!(
            "volumesInUse {}, volumesAttached {}",
            words.list(&status.in_use),
            words.list(status.attached.keys())
        ),
        Outcome::Done
        | Outcome::Absent
        | Outcome::Damaged
        | Outcome::Same
        | Outcome::Different
        | _ => spell(outcome),
    }
}

/// The name of a plain variant as words: `OtherStore` is "other store".
fn spell(variant: &impl std::fmt::Debug) -> String {
    let mut text = String::new();
    for letter in format!("{variant:?}").chars() {
        text.extend((letter.is_uppercase() && !text.is_empty()).then_some(' '));
        text.extend(letter.to_lowercase());
    }
    text
}
