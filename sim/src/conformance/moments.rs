//! A scenario's steps, as what each does to the kernel.

use mountright_engine::Step;
use mountright_model::{Effect, ObjectRef};

use super::kernel::{Kernel, Objects, Reply};
use crate::action::{Action, Crash};
use crate::effects::is_remote;
use crate::host::Host;
use crate::setting::Setting;
use crate::story::Scene;
use crate::words::Words;
use crate::{Error, Scenario};

/// One step of a scenario.
#[derive(Debug)]
pub struct Moment {
    pub phrase: String,
    pub deed: Deed,
    pub after: Kernel,
}

#[derive(Debug)]
pub enum Deed {
    /// The engine has the kernel perform an effect, and nothing goes wrong.
    Effect(Box<Effect>, Objects, Reply),
    Reboot,
    /// What it loses is in the kernel after it.
    PowerCut,
    /// Anything else, including the start. All that it does to the node is in the kernel after it.
    Outside,
}

/// The start of a scenario and each of its steps.
pub fn moments(scenario: &Scenario) -> Result<Vec<Moment>, Error> {
    let (setting, scenes) = crate::on_deep_stack(|| scenario.scenes())?;
    let start = scenes.first().map(|scene| Moment {
        phrase: "start".into(),
        deed: Deed::Outside,
        after: Kernel(Host::clone(&scene.before.host)),
    });
    let steps = scenes.iter().map(|scene| Moment {
        phrase: Words(&setting).step(&scene.action),
        deed: deed(&setting, scene).unwrap_or(Deed::Outside),
        after: Kernel(Host::clone(&scene.after.host)),
    });
    Ok(start.into_iter().chain(steps).collect())
}

fn deed(setting: &Setting, Scene { before, action, .. }: &Scene) -> Option<Deed> {
    if let Some(crash) = action.crash() {
        return match crash {
            Crash::Restart | Crash::KillCleaner => None,
            Crash::Reboot => matches!(action, Action::Crash(_)).then_some(Deed::Reboot),
            Crash::PowerCut | Crash::PowerCutLosingNames => Some(Deed::PowerCut),
        };
    }
    let Action::Effect(work, _, None) = action else { return None };
    let running = before.operation_for(*work)?;
    let Step::Perform(effect) = running.operation.next() else { return None };
    // A loop device is not plugged in, linked or rescanned as a cloud's disk is.
    let is_of_guest = matches!(
        effect,
        Effect::CheckAge(..)
            | Effect::ProbeBus(_)
            | Effect::FindCloudDisk(_)
            | Effect::ReadSerials(_)
            | Effect::RescanDisk(_)
    );
    if is_remote(effect.kind()) || is_of_guest || matches!(effect, Effect::NameVolume(_)) {
        return None;
    }
    let mut objects = Objects::new();
    if let Effect::WritePayload(_, payload) | Effect::ComparePayload(_, payload) = &effect {
        let known = |it: &ObjectRef| Some((it.clone(), before.cluster.object(setting, it).ok()?));
        objects.extend(payload.objects().filter_map(known));
    }
    let reply = Kernel(Host::clone(&before.host)).perform(&effect, &objects);
    Some(Deed::Effect(Box::new(effect), objects, reply))
}
