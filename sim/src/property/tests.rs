//! Each guard's world shows that a property can fail. These show it for the rest, by holding the
//! judge to states that the real engine never stays in.

use super::{Property, unmet_goals};
use crate::calm::Calm;
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::state::State;
use crate::words::Words;
use crate::{Guards, World};

struct Stage {
    setting: Setting,
    state: State,
}

impl Stage {
    fn new(world: &str) -> Self {
        let definition = World::built_in(world).unwrap().0;
        let setting = Setting::new(definition, Guards::default(), Freedom::Scripted).unwrap();
        Self { state: initial_state(&setting), setting }
    }

    /// Takes `step`, after whatever is due before it.
    fn take(mut self, step: &str) -> Self {
        let mut calm = Calm::new(&self.setting);
        loop {
            let mut actions = self.state.actions(&self.setting).into_iter();
            if let Some(action) = actions.find(|it| Words(&self.setting).step(it) == step) {
                self.state.take(&self.setting, &action);
                return self;
            }
            let due = calm.next(&self.setting, &self.state).unwrap();
            self.state.take(&self.setting, &due);
        }
    }

    fn settle(mut self) -> Self {
        self.state.calm_down(&self.setting);
        self
    }

    fn unmet(&self) -> Vec<Property> {
        unmet_goals(&self.setting, &self.state).into_iter().map(|(property, _)| property).collect()
    }
}

#[test]
fn a_hung_volume_excuses_itself_and_no_other() {
    let hung = Stage::new("hung-volume")
        .take("delete pod db")
        .take("hang trying to unmount to tear down data for pod db");
    assert_eq!(hung.unmet(), []);
    let waiting = hung.take("create pod web");
    assert_eq!(waiting.unmet(), [Property::TroubleStaysLocal]);
    assert_eq!(waiting.settle().unmet(), []);
}

#[test]
fn a_lost_api_server_is_no_excuse_for_a_pod_from_a_file() {
    let lost = Stage::new("api-lost").take("take the API server away for good");
    assert_eq!(lost.unmet(), []);
    let waiting = lost.take("delete pod etcd");
    assert_eq!(waiting.unmet(), [Property::ProgressWithoutApi]);
    assert_eq!(waiting.settle().unmet(), []);
}

#[test]
fn work_on_a_node_that_lacks_nothing_is_not_quiet() {
    let ready = Stage::new("config-map").take("create pod web").settle();
    let rewritten = ready.take("edit the object of settings").take("edit the object of settings");
    assert_eq!(rewritten.unmet(), []);
    let refreshing = rewritten.take("tell the engine that the object of settings changed");
    assert_eq!(refreshing.unmet(), [Property::SettlesQuietly]);
}

#[test]
fn stale_content_is_not_ready_enough() {
    let ready = Stage::new("config-map").take("create pod web").settle();
    assert_eq!(ready.take("edit the object of settings").unmet(), [Property::WantedBecomesReady]);
}

#[test]
fn a_blocker_excuses_a_volume_only_once_the_engine_reports_it() {
    let silent = Stage::new("one-pod-only").take("create pod second");
    assert_eq!(silent.unmet(), [Property::WantedBecomesReady]);
    assert_eq!(silent.settle().unmet(), []);
}

#[test]
fn a_renewal_is_quiet_and_a_token_that_the_driver_lacks_is_not_ready_enough() {
    let ready = Stage::new("republish").take("create pod web").settle();
    assert_eq!(ready.unmet(), []);
    let outdated = ready.take("renew the token of secrets");
    assert_eq!(outdated.unmet(), [Property::WantedBecomesReady]);
    let mut renewed = outdated.settle();
    assert_eq!(renewed.unmet(), []);
    std::sync::Arc::make_mut(&mut renewed.state.agent).timers.clear();
    assert_eq!(renewed.unmet(), [Property::WantedBecomesReady]);
}

#[test]
fn a_grown_volume_whose_claim_lags_is_not_ready_enough() {
    let grown = Stage::new("csi-growth")
        .take("create pod db")
        .settle()
        .take("change volume data")
        .take("let the engine ask the driver to expand data");
    assert!(grown.unmet().contains(&Property::WantedBecomesReady));
    assert_eq!(grown.settle().unmet(), []);
}
