//! The engine's belief beside the ground truth.

use mountright_engine::{Belief, Subject};
use mountright_model::PodPhase;
use serde::Serialize;

use super::spell;
use crate::agent::{Listing, Lookup};
use crate::claims::Claims;
use crate::cluster::Attachment;
use crate::focus::Focus;
use crate::property::Property;
use crate::setting::{PodId, Setting, SubjectId, VolumeId};
use crate::state::State;
use crate::story;
use crate::words::Words;

/// One thing, as it is and as the engine has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Row {
    pub(crate) thing: String,
    pub(crate) truth: String,
    pub(crate) belief: String,
    pub(crate) agreement: Agreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Agreement {
    /// The belief is true, or leaves the matter open.
    Sound,
    /// A watch has yet to deliver. The engine must be safe all the same.
    Behind,
    /// The engine asserts something that is false.
    Wrong,
}

/// The properties that an assertion of the engine breaks by being false.
const OF_CLAIMS: [Property; 4] = [
    Property::BeliefIsSound,
    Property::ReadyMeansRightStore,
    Property::ContentIsWhole,
    Property::SizeIsHonest,
];

/// The same rows, in the same order, for every state of a world.
pub(crate) fn compare(setting: &Setting, state: &State) -> Vec<Row> {
    let table = Table { setting, state, claims: state.agent.claims(setting) };
    let has_false_claim = table.is_false(&table.claims);
    let places = (0..setting.subjects.len()).filter(|id| setting.subjects[*id].dir().is_some());
    let pods = (0..setting.pods.len()).map(|pod| table.pod(pod));
    pods.chain(places.map(|id| table.place(id, has_false_claim)))
        .chain(setting.attachable().map(|(stage, _)| table.attachment(stage)))
        .collect()
}

struct Table<'a> {
    setting: &'a Setting,
    state: &'a State,
    claims: Claims,
}

impl Table<'_> {
    /// Asks the properties themselves, so that a mark never differs from a verdict.
    fn is_false(&self, claims: &Claims) -> bool {
        let breaches = self.state.facts(self.setting, claims).breaches(Focus::All);
        breaches.iter().any(|(property, _)| OF_CLAIMS.contains(property))
    }

    fn pod(&self, pod: PodId) -> Row {
        let (setting, state, info) = (self.setting, self.state, &self.setting.pods[pod]);
        let told = state.agent.told.pods.get(&pod);
        let current = Listing::current(setting, &state.cluster, pod);
        let phrase = |listing: Option<&Listing>| {
            let Some(listing) = listing else { return "absent".to_owned() };
            let phase = if listing.phase == PodPhase::Active { "wanted" } else { "ending" };
            let changed = if listing.changed.is_empty() { "" } else { ", changed" };
            let claims = if listing.claims == Lookup::Failed { ", claims unread" } else { "" };
            format!("{phase}{changed}{claims}")
        };
        let runs = state.host.containers.contains_key(&info.uid);
        let belief = match told {
            None if !state.agent.told.loaded.contains(&info.source) => "not heard yet".into(),
            _ if self.claims.ready_pods.contains(&pod) => phrase(told) + "; ready",
            _ => phrase(told),
        };
        Row {
            thing: format!("pod {}", info.uid),
            truth: phrase(current.as_ref()) + if runs { "; running" } else { "" },
            belief,
            agreement: if current.as_ref() == told { Agreement::Sound } else { Agreement::Behind },
        }
    }

    fn place(&self, id: SubjectId, has_false_claim: bool) -> Row {
        let (setting, info) = (self.setting, &self.setting.subjects[id]);
        let mut belief = spell(&self.claims.beliefs[id]);
        let beliefs = vec![Belief::Unscanned; setting.subjects.len()];
        let mut own = Claims { beliefs, ..Claims::default() };
        own.beliefs[id] = self.claims.beliefs[id];
        if let Some(key @ (_, volume)) = self.ready_use(id) {
            belief += "; ready";
            own.ready_volumes.insert(key, self.claims.ready_volumes[&key].clone());
            own.bound_parts.extend(self.claims.bound_parts.get(&key));
            if let Some(size) = self.claims.sizes.get(&volume) {
                belief += &format!(", {size} bytes");
                own.sizes.insert(volume, *size);
            }
        }
        let is_wrong = has_false_claim && self.is_false(&own);
        Row {
            thing: Words(setting).subject(id),
            truth: story::truth_of(self.state.facts(setting, &self.claims), info).into(),
            belief,
            agreement: if is_wrong { Agreement::Wrong } else { Agreement::Sound },
        }
    }

    /// The pod and volume that are called ready in this slot, if any.
    fn ready_use(&self, id: SubjectId) -> Option<(PodId, VolumeId)> {
        let info = &self.setting.subjects[id];
        let key @ (pod, volume) = (info.pod?, info.volume?);
        self.claims.ready_volumes.get(&key)?;
        let slot = &self.state.agent.told_form(self.setting, pod, volume).slot;
        matches!(&info.subject, Subject::Slot(it) if it == slot).then_some(key)
    }

    fn attachment(&self, stage: SubjectId) -> Row {
        let (name, cluster) = (&self.setting.staged_at(stage).name, &self.state.cluster);
        let stand = match cluster.attachments.get(name) {
            None => "detached",
            Some(Attachment::Listed | Attachment::Doubted) => "attached",
            Some(Attachment::Unlisted) => "attached, unlisted",
            Some(Attachment::Detaching) => "detaching",
        };
        let in_use = if cluster.in_use.contains(name) { "in use" } else { "not in use" };
        let heard = self.state.agent.told.attached.contains(name);
        let is_current = heard == cluster.listed().contains(name);
        Row {
            thing: format!("the attachment of {}", Words(self.setting).volume_of(stage)),
            truth: format!("{stand}; {in_use}"),
            belief: if heard { "attached" } else { "not attached" }.into(),
            agreement: if is_current { Agreement::Sound } else { Agreement::Behind },
        }
    }
}
