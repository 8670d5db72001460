//! One search, of either kind of world.

use std::time::Duration;

use mountright_sim::{Check, Report, provision};

use super::Arguments;
use crate::either::{AnyGuard, AnyWorld};

/// A counterexample, ready to be saved.
pub(super) struct File {
    /// The guards that it comes down to.
    pub(super) without: Vec<&'static str>,
    pub(super) text: String,
}

pub(super) fn search(
    arguments: &Arguments,
    world: &AnyWorld,
    elapsed: Duration,
    progress: impl FnMut(usize) + Send,
) -> Report<File> {
    let timeout = arguments.timeout.map(|it| it.saturating_sub(elapsed));
    let max_states = arguments.max_states.map(usize::from);
    match world {
        AnyWorld::Node(world) => {
            let check = Check::new(world.clone());
            let check = AnyGuard::of_node(&arguments.without).fold(check, Check::without);
            let check = arguments.profile.into_iter().fold(check, Check::profile);
            let check = max_states.into_iter().fold(check, Check::max_states);
            let check = timeout.into_iter().fold(check, Check::timeout);
            check.run_with_progress(progress).map_scenarios(|it| {
                let guards = it.lead.as_ref().map_or(it.scenario.guards_off(), |it| &it.guards);
                let without = guards.iter().map(Into::into).collect();
                File { without, text: it.scenario.to_commented_yaml(&it.story) }
            })
        }
        AnyWorld::Provisioner(world) => {
            use provision::Check;
            let check = Check::new(world.clone());
            let check = AnyGuard::of_provisioner(&arguments.without).fold(check, Check::without);
            let check = max_states.into_iter().fold(check, Check::max_states);
            let check = timeout.into_iter().fold(check, Check::timeout);
            check.run_with_progress(progress).map_scenarios(|it| File {
                without: it.scenario.guards_off().iter().map(Into::into).collect(),
                text: it.scenario.to_commented_yaml(&it.story),
            })
        }
    }
}
