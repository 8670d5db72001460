//! The goals that a world must reach and keep once faults stop.
//!
//! A goal is excused only for a blocker that the ground truth shows and the engine reports: a
//! fault that never heals, a refused disk, missing content, a conflict with another pod, or a lost
//! identity.

use mountright_engine::Subject;
use mountright_model::{Access, DiskContent, layout};

use super::{Breach, Facts, Property};
use crate::cluster::Outage;
use crate::form::Form;
use crate::setting::{Attachable, PodId, Setting, SubjectId, SubjectInfo, Use, VolumeId};
use crate::state::State;
use crate::words::Words;
use crate::world::{Kind, Source, Start, Trait};

/// The goals that would be missed if the world stayed in `state`, or kept coming back to it.
pub(crate) fn unmet_goals(setting: &Setting, state: &State) -> Vec<Breach> {
    let claims = state.agent.claims(setting);
    let facts = state.facts(setting, &claims);
    let judge = Judge { facts, state };
    // Under a fault that never heals, whatever else is held up has been held up by that fault.
    let blame = |property| match (judge.hung().next(), judge.api_is_lost()) {
        (Some(_), _) => Property::TroubleStaysLocal,
        (None, true) => Property::ProgressWithoutApi,
        (None, false) => property,
    };
    let verdicts = [
        (blame(Property::WantedBecomesReady), judge.unready()),
        (blame(Property::UnwantedGoesAway), judge.left_over().or_else(|| judge.still_reserved())),
        (Property::SettlesQuietly, judge.restless()),
    ];
    verdicts.into_iter().filter_map(|(property, why)| Some((property, why?))).collect()
}

struct Judge<'a> {
    facts: Facts<'a>,
    state: &'a State,
}

impl<'a> Judge<'a> {
    fn api_is_lost(&self) -> bool {
        self.facts.cluster.down.get(&Source::Api) == Some(&Outage::ForGood)
    }

    fn active_uses(&self) -> impl Iterator<Item = (PodId, &'a Use, &'a Form)> {
        let Facts { setting, cluster, .. } = self.facts;
        let active = setting.uses().filter(move |(pod, _)| cluster.is_active(*pod));
        active.map(move |(pod, used)| (pod, used, used.form(&cluster.changed)))
    }

    fn hung(&self) -> impl Iterator<Item = &'a SubjectInfo> {
        let (setting, running) = (self.facts.setting, &self.state.running);
        running.iter().filter(|it| it.is_hung).map(move |it| &setting.subjects[it.subject])
    }

    /// Whether nobody can say any more that this pod is gone, or what it wants.
    fn is_out_of_reach(&self, pod: PodId) -> bool {
        let info = &self.facts.setting.pods[pod];
        let has_record =
            self.facts.host.node(&layout::pod_dir(&info.uid).join(layout::POD_RECORD)).is_some();
        let is_foreign = matches!(info.start, Start::Inherited | Start::Orphaned) && !has_record;
        let is_gone = !self.facts.cluster.is_active(pod);
        (self.api_is_lost() && (info.source == Source::Api || (is_gone && !has_record)))
            || (is_gone && is_foreign && !self.facts.host.traits.has_runtime)
    }

    /// Whether a fault that never heals stands between this pod and this volume.
    fn is_stuck(&self, pod: Option<PodId>, volume: VolumeId) -> bool {
        let forms = self.facts.setting.forms_of(volume);
        let is_shared = forms.iter().any(|form| form.kind.is_shared());
        let needs_api = forms.iter().any(|form| form.kind == Kind::CsiAttached);
        let mut users = self.facts.setting.uses_of(volume).map(|(user, _)| user);
        self.hung().any(|hung| hung.volume == Some(volume) && (is_shared || hung.pod == pod))
            || (needs_api && self.api_is_lost())
            || users.any(|user| pod.is_none_or(|pod| pod == user) && self.is_out_of_reach(user))
    }

    /// Whether the ground truth shows that this use of a volume cannot be served.
    fn is_refused(&self, pod: PodId, volume: VolumeId, form: &Form) -> bool {
        let Facts { setting, host, cluster, .. } = self.facts;
        let info = &setting.volumes[volume];
        let has_rival = || {
            let mut rivals = self
                .active_uses()
                .filter(|(other, used, _)| *other != pod && used.volume == volume);
            rivals.any(|(_, _, theirs)| host.node(&layout::slot_dir(&theirs.slot)).is_some())
        };
        let has_no_writer = || {
            self.active_uses()
                .all(|(_, used, _)| used.volume != volume || used.access == Access::ReadOnly)
        };
        let is_unusable = match (form.kind, form.host_path()) {
            (Kind::LocalDisk, Some(device)) => match host.probe(device) {
                Ok((_, DiskContent::Filesystem(_))) => false,
                Ok((_, DiskContent::Zeros)) => has_no_writer(),
                Ok((disk, _)) => {
                    host.holds_data(&disk) || cluster.abandoned.contains(&disk) || has_no_writer()
                }
                Err(_) => true,
            },
            (Kind::HostPath, Some(path)) => host.node(path).is_none() && !info.has(Trait::OrCreate),
            (kind, _) => {
                kind.has_object()
                    && !cluster.objects.contains_key(&volume)
                    && !info.has(Trait::Optional)
            }
        };
        let cannot_attach = form.kind == Kind::CsiAttached && setting.config.cluster.is_none();
        let mut sharers = self.active_uses().filter(|(_, used, _)| used.volume == volume);
        let has_other_label = sharers.any(|(_, _, theirs)| {
            theirs.label != form.label && host.node(&layout::slot_dir(&theirs.slot)).is_some()
        });
        is_unusable
            || has_other_label
            || cannot_attach
            || (info.has(Trait::OnePodOnly) && has_rival())
    }

    fn is_excused(&self, pod: PodId, volume: VolumeId, form: &Form) -> bool {
        self.is_stuck(Some(pod), volume)
            || (self.is_refused(pod, volume, form)
                && self.facts.claims.errors.contains(&(pod, volume)))
    }

    /// Whether the volume's device is smaller than its capacity, or else `None` if it has none.
    fn is_too_small(&self, form: &Form) -> Option<bool> {
        Some(self.facts.host.sizes_at(form.host_path()?)?.device < form.capacity()?)
    }

    fn lags_in_size(&self, volume: VolumeId, form: &Form) -> bool {
        form.spec.access == Access::ReadWrite
            && self.is_too_small(form) == Some(false)
            && self.facts.claims.sizes.get(&volume).copied() < form.capacity()
    }

    fn unready(&self) -> Option<String> {
        let Facts { setting, claims, cluster, .. } = self.facts;
        let volume = self.active_uses().find_map(|(pod, used, form)| {
            let is_current = |payload| {
                let version = self.facts.current_version(&layout::slot_dir(&form.slot));
                version.is_some_and(|it| {
                    self.facts.holds(&it, payload, cluster.objects.get(&used.volume).copied())
                })
            };
            let fault = match claims.ready_volumes.get(&(pod, used.volume)) {
                _ if self.is_excused(pod, used.volume, form) => return None,
                Some(told) if used.form(told).spec != form.spec => "is never changed",
                Some(_) if !form.payload().is_none_or(is_current) => {
                    "never gets its current content"
                }
                Some(_) if self.lags_in_size(used.volume, form) => "never gets its full size",
                Some(_)
                    if form.sub_path.is_some()
                        && !self.facts.host.containers.contains_key(&form.slot.pod)
                        && claims.ready_pods.contains(&pod)
                        && !claims.bound_parts.contains(&(pod, used.volume)) =>
                {
                    "never gets its subPath"
                }
                Some(_) => return None,
                None => "never becomes ready",
            };
            Some(format!(
                "{} {fault} for pod {}",
                setting.volumes[used.volume].name, setting.pods[pod].uid
            ))
        });
        let has_excuse = |pod: PodId| {
            self.is_out_of_reach(pod)
                || self.active_uses().any(|(user, used, form)| {
                    user == pod && self.is_excused(pod, used.volume, form)
                })
        };
        let mut waiting = cluster
            .pods
            .keys()
            .filter(|pod| cluster.is_active(**pod) && !claims.ready_pods.contains(pod));
        volume.or_else(|| {
            Some(format!(
                "pod {} never becomes ready",
                setting.pods[*waiting.find(|pod| !has_excuse(**pod))?].uid
            ))
        })
    }

    fn is_wanted(&self, info: &SubjectInfo) -> bool {
        match &info.subject {
            Subject::Slot(slot) => self.active_uses().any(|(_, _, form)| form.slot == *slot),
            Subject::Stage(folder) => {
                self.active_uses().any(|(_, _, form)| form.stage.as_ref() == Some(folder))
            }
            Subject::Pod(_) | Subject::PodList | Subject::StageList | Subject::InUse | _ => {
                info.pod.is_some_and(|pod| self.facts.cluster.is_active(pod))
            }
        }
    }

    /// Whether something for which there is no more use cannot be removed.
    fn cannot_go(&self, info: &SubjectInfo) -> bool {
        let is_lost = || {
            matches!(info.subject, Subject::Stage(_))
                && info.dir().is_some_and(|dir| self.facts.host.history.damaged.contains(&dir))
                && self.state.agent.reconciler.leftovers().contains_key(&info.subject)
        };
        match (info.pod, info.volume) {
            (pod, Some(volume)) => self.is_stuck(pod, volume) || is_lost(),
            (Some(pod), None) => {
                let mut volumes = self.facts.setting.pods[pod].uses.iter().map(|used| used.volume);
                self.is_out_of_reach(pod)
                    || self.hung().any(|hung| hung.pod == Some(pod))
                    || volumes.any(|volume| {
                        self.hung().any(|hung| hung.volume == Some(volume))
                            && self.is_stuck(Some(pod), volume)
                    })
            }
            (None, None) => false,
        }
    }

    fn left_over(&self) -> Option<String> {
        let setting = self.facts.setting;
        let stays = |info: &SubjectInfo| {
            self.facts.has_trace(info) && !self.is_wanted(info) && !self.cannot_go(info)
        };
        let id = setting.subjects.iter().rposition(stays)?;
        Some(format!("no pod wants {}, and it stays for ever", Words(setting).subject(id)))
    }

    fn still_reserved(&self) -> Option<String> {
        let Facts { setting, cluster, .. } = self.facts;
        let (stage, _) = setting.attachable().find(|(stage, Attachable { name, .. })| {
            let info = &setting.subjects[*stage];
            let is_reserved =
                cluster.in_use.contains(name) || cluster.attachments.contains_key(name);
            is_reserved && !self.is_wanted(info) && !self.cannot_go(info)
        })?;
        let volume = Words(setting).volume_of(stage);
        Some(format!("no pod wants {volume}, and it stays attached or in use for ever"))
    }

    fn restless(&self) -> Option<String> {
        let setting = self.facts.setting;
        let is_blocked = |id: SubjectId| {
            let info = &setting.subjects[id];
            let serves =
                |pod, volume| info.volume == Some(volume) && info.pod.is_none_or(|it| it == pod);
            (info.subject == Subject::InUse && self.api_is_lost())
                || self.cannot_go(info)
                || self.active_uses().any(|(pod, used, form)| {
                    serves(pod, used.volume)
                        && (self.is_refused(pod, used.volume, form)
                            || self.is_too_small(form) == Some(true))
                })
        };
        let running = self.state.running.iter().filter(|it| !it.is_hung).map(|it| it.subject);
        let busy =
            running.chain(self.state.agent.timers.iter().copied()).find(|id| !is_blocked(*id))?;
        Some(format!(
            "nothing blocks {}, and the engine works on it for ever",
            Words(setting).subject(busy)
        ))
    }
}
