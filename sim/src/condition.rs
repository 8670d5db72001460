//! Things that can be said of a state: what a world must reach, and what a scenario waits for or
//! expects.

use mountright_engine::Subject;
use mountright_model::{DiskContent, layout};

use crate::form::{Form, LARGE};
use crate::property::Facts;
use crate::setting::{PodId, Setting, SubjectId, VolumeId, mount_point};
use crate::words::Words;
use crate::world::Source;

/// Statements joined by "and", such as `data is staged and web is not ready`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition(Vec<Statement>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Statement {
    fact: Fact,
    expected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fact {
    Pod(PodId, OfPod),
    Volume(VolumeId, OfVolume),
    MountedFor(VolumeId, PodId),
    LateCall,
    ApiDown,
    DriverDown,
    Quarantine,
    CleanerRuns,
    /// The cleaner that runs has removed this pod folder or staging.
    Cleaned(SubjectId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
enum OfPod {
    Running,
    Ready,
    Deleted,
    /// It has no folder.
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
enum OfVolume {
    Staged,
    Attached,
    #[strum(to_string = "in use")]
    InUse,
    Formatted,
    #[strum(to_string = "half formatted")]
    HalfFormatted,
    /// Its filesystem has its larger size.
    Grown,
    /// Its claim's status has that size.
    Resized,
    /// What its driver was last given for some pod is the token as it is now.
    #[strum(to_string = "given its token")]
    GivenToken,
    /// Its driver counts it as staged or published.
    Held,
    /// The engine reports an error for it.
    Failing,
}

/// A condition that a world must reach, perhaps while a crash is still to come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Situation {
    pub(crate) condition: Condition,
    pub(crate) needs_crash: bool,
}

impl Situation {
    pub(crate) fn parse(setting: &Setting, text: &str) -> Result<Self, String> {
        let rest = text.strip_prefix("a crash when ");
        Ok(Self {
            condition: Condition::parse(setting, rest.unwrap_or(text))?,
            needs_crash: rest.is_some(),
        })
    }
}

impl Condition {
    pub(crate) fn parse(setting: &Setting, text: &str) -> Result<Self, String> {
        let all = Statement::all(setting);
        let statement = |text: &str| {
            all.iter().copied().find(|it| it.phrase(setting) == text).ok_or_else(|| {
                let known: Vec<_> =
                    all.iter().filter(|it| it.expected).map(|it| it.phrase(setting)).collect();
                format!(
                    "`{text}` cannot be said of this world, only (with or without `not`): {}",
                    known.join("; ")
                )
            })
        };
        text.split(" and ").map(statement).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn holds(&self, facts: Facts<'_>) -> bool {
        self.0.iter().all(|statement| statement.holds(facts))
    }
}

impl Statement {
    /// Everything that can be said of this world, the most telling first.
    pub(crate) fn all(setting: &Setting) -> Vec<Self> {
        use strum::VariantArray;
        let pods = (0..setting.pods.len())
            .flat_map(|pod| OfPod::VARIANTS.iter().map(move |it| Fact::Pod(pod, *it)));
        let volumes = (0..setting.volumes.len())
            .flat_map(|id| OfVolume::VARIANTS.iter().map(move |it| Fact::Volume(id, *it)));
        let mounts = setting.uses().map(|(pod, used)| Fact::MountedFor(used.volume, pod));
        let facts = mounts.chain(volumes).chain(pods).chain([
            Fact::LateCall,
            Fact::ApiDown,
            Fact::DriverDown,
            Fact::Quarantine,
        ]);
        let is_removed_whole = |id: &SubjectId| {
            let info = &setting.subjects[*id];
            matches!(info.subject, Subject::Pod(_) | Subject::Stage(_)) && info.dir().is_some()
        };
        let cleaned = (0..setting.subjects.len()).filter(is_removed_whole).map(Fact::Cleaned);
        let of_cleaner = cleaned.chain([Fact::CleanerRuns]);
        let facts = facts.chain(of_cleaner.filter(|_| setting.world.cleaner.is_some()));
        facts.flat_map(|fact| [true, false].map(|expected| Self { fact, expected })).collect()
    }

    pub(crate) fn phrase(self, setting: &Setting) -> String {
        let (pod, volume) =
            (|id: PodId| &setting.pods[id].uid, |id: VolumeId| &setting.volumes[id].name);
        let is = if self.expected { "is" } else { "is not" };
        match self.fact {
            Fact::Pod(id, state) => format!("{} {is} {state}", pod(id)),
            Fact::Volume(id, state) => format!("{} {is} {state}", volume(id)),
            Fact::MountedFor(id, user) => format!("{} {is} mounted for {}", volume(id), pod(user)),
            Fact::LateCall => format!("a late call {is} pending"),
            Fact::ApiDown => format!("the API server {is} down"),
            Fact::DriverDown => format!("the driver {is} down"),
            Fact::Quarantine => format!("the quarantine {is} used"),
            Fact::CleanerRuns => format!("the cleaner {is} at work"),
            Fact::Cleaned(id) => format!("{} {is} cleaned away", Words(setting).subject(id)),
        }
    }

    pub(crate) fn holds(self, facts: Facts<'_>) -> bool {
        let Facts { setting, claims, host, cluster } = facts;
        let truth = match self.fact {
            Fact::Pod(id, OfPod::Running) => host.containers.contains_key(&setting.pods[id].uid),
            Fact::Pod(id, OfPod::Ready) => claims.ready_pods.contains(&id),
            Fact::Pod(id, OfPod::Deleted) => !cluster.is_active(id),
            Fact::Pod(id, OfPod::Gone) => {
                host.node(&layout::pod_dir(&setting.pods[id].uid)).is_none()
            }
            Fact::Volume(id, state) => {
                setting.forms_of(id).iter().any(|form| state.holds(facts, id, form))
            }
            Fact::MountedFor(id, pod) => {
                let mut forms = setting.pods[pod]
                    .uses
                    .iter()
                    .filter(|used| used.volume == id)
                    .flat_map(|used| used.forms());
                forms.any(|form| host.mount_at(&mount_point(&form.slot)).is_some())
            }
            Fact::LateCall => {
                !host.late_calls.is_empty()
                    || !cluster.late_writes.is_empty()
                    || !host.guest().late_calls.is_empty()
            }
            Fact::ApiDown => !cluster.is_up(Source::Api),
            Fact::DriverDown => host.traits.lacks_driver,
            Fact::Quarantine => host.history.has_quarantined,
            Fact::CleanerRuns => claims.cleaned.is_some(),
            Fact::Cleaned(id) => claims.cleaned.as_ref().is_some_and(|all| all.contains(&id)),
        };
        truth == self.expected
    }
}

impl OfVolume {
    fn holds(self, facts: Facts<'_>, volume: VolumeId, form: &Form) -> bool {
        let Facts { claims, host, cluster, .. } = facts;
        let name = || form.spec.unique_name(&form.slot.pod);
        let disk = || host.content_under(form).filter(|_| form.kind.has_own_filesystem());
        match self {
            Self::Staged => form
                .stage
                .as_ref()
                .is_some_and(|it| host.mount_at(&layout::stage_mount(it)).is_some()),
            Self::Attached => match form.spec.kind.cinder() {
                Some(id) => host.guest().has(id),
                None => cluster.attachments.contains_key(&name()),
            },
            Self::InUse => cluster.in_use.contains(&name()),
            Self::Formatted => matches!(disk(), Some((_, DiskContent::Filesystem(_)))),
            Self::HalfFormatted => {
                matches!(disk(), Some((id, DiskContent::Unrecognised)) if !host.holds_data(&id))
            }
            Self::Grown => host.sizes_of(form).is_some_and(|it| it.filesystem == LARGE),
            Self::Resized => cluster.claim_sizes.get(&volume) == Some(&LARGE),
            Self::GivenToken => {
                let mut forms = facts.setting.uses_of(volume).flat_map(|(_, used)| used.forms());
                forms.any(|form| facts.has_current_token(volume, form) == Some(true))
            }
            Self::Held => host.driver_holds.values().any(|held| Some(held) == form.csi_volume()),
            Self::Failing => claims.errors.iter().any(|(_, failing)| *failing == volume),
        }
    }
}
