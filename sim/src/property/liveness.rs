//! The goals that a world must reach and keep once faults stop.
//!
//! A goal is excused only for a blocker that the ground truth shows and the engine reports: a
//! fault that never heals, a refused disk, missing content, a conflict with another pod, or a lost
//! identity.

use mountright_engine::{Attacher, Belief, Selinux, Subject, TaskKind};
use mountright_model::{Access, DiskContent, Plugin, layout};

use super::{Breach, Facts, Property};
use crate::agent::Running;
use crate::cluster::Outage;
use crate::form::Form;
use crate::host::{Fs, Health};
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
        let Facts { setting, host, cluster, .. } = self.facts;
        let (info, is_gone) = (&setting.pods[pod], !cluster.is_active(pod));
        let dir = layout::pod_dir(&info.uid);
        let lacks_record =
            || host.is_dir(&dir) && host.node(&dir.join(layout::POD_RECORD)).is_none();
        // What someone else has put into a folder that has no record makes it look like a kubelet's.
        let is_foreign = || {
            matches!(info.start, Start::Inherited | Start::Orphaned)
                || host.node(&dir.join("stray")).is_some()
        };
        (self.api_is_lost() && (info.source == Source::Api || (is_gone && lacks_record())))
            || (is_gone && !host.traits.has_runtime && lacks_record() && is_foreign())
    }

    fn has_lost_record(&self, info: &SubjectInfo) -> bool {
        info.record_dir().is_some_and(|dir| self.facts.host.history.damaged.contains(&dir))
    }

    /// The CSI block volumes that have lost their record, so that each may be any CSI volume.
    fn nameless_devices(&self) -> impl Iterator<Item = &'a SubjectInfo> {
        let subjects = self.facts.setting.subjects.iter().zip(&self.facts.claims.beliefs);
        let uncertain = subjects.filter(|(_, belief)| **belief == Belief::Uncertain);
        uncertain
            .map(|(info, _)| info)
            .filter(|it| it.csi_block().is_some() && self.has_lost_record(it))
    }

    /// Whether a pod's CSI mount has lost its record, so that it may be of any CSI volume.
    fn has_nameless_mount(&self) -> bool {
        let Facts { setting, claims, .. } = self.facts;
        let mut slots =
            setting.subjects.iter().zip(&claims.beliefs).filter(|(info, _)| info.pod.is_some());
        slots.any(|(info, belief)| *belief == Belief::Uncertain && self.has_lost_record(info))
    }

    /// Whether the pod keeps an unmounted folder whose record is lost, because only the lost API
    /// server could name a staged volume that its driver may have to be told of.
    fn awaits_a_name(&self, pod: PodId) -> bool {
        let Facts { setting, host, .. } = self.facts;
        let lost = || setting.subjects.iter().filter(|info| self.has_lost_record(info));
        let is_bare =
            |info: &SubjectInfo| info.mount_point().is_some_and(|it| host.node(it).is_none());
        self.api_is_lost()
            && lost().any(|info| info.pod == Some(pod) && is_bare(info))
            && lost().any(|info| info.pod.is_none() && info.csi_block().is_none())
    }

    /// The forms in which other pods hold the volume, and will go on holding it.
    fn rivals(&self, pod: PodId, volume: VolumeId) -> impl Iterator<Item = &'a Form> {
        let Facts { setting, host, cluster, .. } = self.facts;
        let others = setting.uses_of(volume).filter(move |(other, _)| *other != pod);
        let lasting = others.filter(move |(other, _)| {
            cluster.is_active(*other) || self.is_out_of_reach(*other) || self.is_pinned(*other)
        });
        let forms = lasting.flat_map(|(_, used)| used.forms());
        forms.filter(|theirs| host.node(&layout::slot_dir(&theirs.slot)).is_some())
    }

    /// Whether a fault that never heals stands between this pod and this volume.
    fn is_stuck(&self, pod: Option<PodId>, volume: VolumeId) -> bool {
        let forms = self.facts.setting.forms_of(volume);
        let is_shared = forms.iter().any(|form| form.kind.is_shared());
        let info = &self.facts.setting.volumes[volume];
        let needs_api = info.may_be_attached()
            || (pod.is_some() && info.definition.has_token() && info.source == Source::Api);
        let mut users = self.facts.setting.uses_of(volume).map(|(user, _)| user);
        let host = self.facts.host;
        let bears_on_it = |user: PodId| {
            pod.map_or_else(
                || host.is_dir(&layout::pod_dir(&self.facts.setting.pods[user].uid)),
                |pod| pod == user,
            )
        };
        // An interrupted format is kept for as long as a pod that is not listed yet may want it.
        let is_unfinished = || {
            forms.iter().any(|form| {
                host.node(&layout::format_intents().join(&form.format_intent())).is_some()
            })
        };
        self.hung().any(|hung| hung.volume == Some(volume) && (is_shared || hung.pod == pod))
            || (self.api_is_lost() && (needs_api || (pod.is_none() && is_unfinished())))
            || users.any(|user| bears_on_it(user) && self.is_out_of_reach(user))
            || (forms.iter().any(|form| form.kind.is_csi())
                && pod.is_some_and(|pod| self.awaits_a_name(pod)))
    }

    /// Whether the ground truth shows that this use of a volume cannot be served.
    fn is_refused(&self, pod: PodId, volume: VolumeId, form: &Form) -> bool {
        let Facts { setting, host, cluster, .. } = self.facts;
        let info = &setting.volumes[volume];
        let has_no_writer = || {
            let mut writers =
                setting.uses_of(volume).filter(|(_, used)| used.access == Access::ReadWrite);
            writers.all(|(writer, _)| {
                !cluster.is_active(writer)
                    || self.is_out_of_reach(writer)
                    || self.awaits_its_predecessor(writer)
            })
        };
        let is_unusable = match (form.kind, form.host_path()) {
            _ if self.facts.is_held_elsewhere(form) => true,
            (Kind::LocalDisk | Kind::Cinder, _) => match host.content_under(form) {
                Some((_, DiskContent::Filesystem(_))) => false,
                Some((_, DiskContent::Zeros)) => has_no_writer(),
                Some((disk, _)) => {
                    host.holds_data(&disk) || cluster.abandoned.contains(&disk) || has_no_writer()
                }
                None => true,
            },
            (Kind::HostPath, Some(path)) => host.node(path).is_none() && !info.has(Trait::OrCreate),
            (kind, _) => {
                form.spec.objects().next().is_some()
                    && !cluster.objects.contains_key(&volume)
                    && !(info.has(Trait::Optional) && kind.has_object())
            }
        };
        let cannot_attach = form.kind.is_attached()
            && (setting.config.cluster.is_none() || setting.config.attacher == Attacher::Node);
        let staged = form.stage.as_ref().and_then(|it| host.mount_at(&layout::stage_mount(it)));
        let needs_it_alone =
            info.has(Trait::OnePodOnly) || staged.is_some_and(|it| it.health != Health::Live);
        // Whether the group or store under a volume's name may be changed depends on what its other pods want.
        let awaits_word_of = |theirs: &Form| {
            let mut users = setting.uses_of(volume).map(|(user, _)| user);
            matches!(form.slot.plugin, Plugin::Local | Plugin::CsiBlock)
                && (form.spec.fs_group.is_some() || cluster.changed.contains(&volume))
                && users.any(|user| {
                    setting.pods[user].uid == theirs.slot.pod
                        && (self.is_out_of_reach(user) || !cluster.is_active(user))
                })
        };
        let may_clash = form.csi_volume().is_some()
            && (needs_it_alone || setting.config.selinux != Selinux::Off);
        // What is mounted under its name is another volume, which nothing names any more.
        let is_usurped = || {
            let publications = layout::csi_block_publications(&form.slot.inner);
            let published = host.mounts_under(&publications).filter_map(|it| host.mount_at(it));
            let own = form.csi_volume().map(|it| Fs::Remote(it.handle.clone()));
            self.nameless_devices().any(|it| it.volume == Some(volume))
                && published.chain(staged).any(|it| Some(&it.root.fs) != own.as_ref())
        };
        is_unusable
            || is_usurped()
            || cannot_attach
            || self.rivals(pod, volume).any(|theirs| {
                needs_it_alone || awaits_word_of(theirs) || theirs.label != form.label
            })
            || (may_clash && self.has_nameless_mount())
    }

    /// Whether a hung call or a lost name keeps one of the pod's volumes, and with it the pod's folder, in place.
    fn is_pinned(&self, pod: PodId) -> bool {
        let mut volumes = self.facts.setting.pods[pod].uses.iter().map(|used| used.volume);
        volumes.any(|volume| {
            self.hung().any(|hung| hung.volume == Some(volume)) && self.is_stuck(Some(pod), volume)
        }) || self.hung().any(|hung| hung.pod == Some(pod))
            || self.awaits_a_name(pod)
    }

    /// Whether the pod has come back under its UID, to a folder that can never be removed first.
    fn awaits_its_predecessor(&self, pod: PodId) -> bool {
        let Facts { setting, claims, .. } = self.facts;
        let folder = setting.subject_id(&Subject::Pod(setting.pods[pod].uid.clone()));
        claims.beliefs[folder] == Belief::Uncertain && self.is_pinned(pod)
    }

    /// Whether the form's subPath neither exists nor can be made.
    fn lacks_part(&self, form: &Form) -> bool {
        let (host, top) = (self.facts.host, layout::slot_mount(&form.slot));
        form.sub_path.as_ref().zip(host.mount_at(&top)).is_some_and(|(part, mount)| {
            mount.health != Health::Live
                || (mount.shown_options().contains("ro")
                    && host.node(&top.join(&part.path)).is_none())
        })
    }

    fn is_excused(&self, pod: PodId, volume: VolumeId, form: &Form) -> bool {
        self.is_stuck(Some(pod), volume)
            || self.awaits_its_predecessor(pod)
            || (self.is_refused(pod, volume, form)
                && self.facts.claims.errors.contains(&(pod, volume)))
    }

    /// Whether the volume's device is smaller than its capacity, or else `None` if it has none.
    fn is_too_small(&self, form: &Form) -> Option<bool> {
        let host = self.facts.host;
        let in_cloud = form.spec.kind.cinder().and_then(|id| host.guest().true_size(id));
        Some(in_cloud.unwrap_or(host.sizes_of(form)?.device) < form.capacity()?)
    }

    fn lags_in_size(&self, pod: PodId, volume: VolumeId, form: &Form) -> bool {
        let Facts { setting, claims, host, cluster } = self.facts;
        let written = cluster.claim_sizes.get(&volume).copied();
        let claim_lags =
            form.claim().is_some_and(|claim| claim.size.max(written) < form.capacity());
        let lags = match form.csi_volume() {
            None => claim_lags || claims.sizes.get(&volume).copied() < form.capacity(),
            // Only a claim asks a driver to expand, and its size is no more than the real one.
            Some(csi) => {
                let must_wait = host.history.too_busy_to_grow.contains(&csi.handle)
                    && claims.errors.contains(&(pod, volume));
                claim_lags && !must_wait && !setting.volumes[volume].has(Trait::NoExpansion)
            }
        };
        lags && form.spec.access == Access::ReadWrite && self.is_too_small(form) == Some(false)
    }

    /// Whether a republishing is due in time, under way, or waiting for other work on its volume.
    fn is_renewed(&self, volume: VolumeId, form: &Form) -> bool {
        let State { agent, running, .. } = self.state;
        let setting = self.facts.setting;
        agent.timers.contains(&setting.subject_id(&Subject::Slot(form.slot.clone())))
            || running.iter().any(|it| setting.subjects[it.subject].volume == Some(volume))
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
                Some(_) if self.lags_in_size(pod, used.volume, form) => "never gets its full size",
                Some(_) if form.is_republished() && !self.is_renewed(used.volume, form) => {
                    "is never published again"
                }
                Some(_)
                    if form.is_republished()
                        && self.facts.has_current_token(used.volume, form) == Some(false) =>
                {
                    "never gets its current token"
                }
                Some(_)
                    if form.sub_path.is_some()
                        && !self.lacks_part(form)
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
                || self.is_pinned(pod)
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
            let told = || self.state.agent.reconciler.leftovers().remove(&info.subject);
            matches!(info.subject, Subject::Stage(_))
                && (self.has_lost_record(info) || self.has_nameless_mount())
                && told().is_some()
        };
        match (info.pod, info.volume) {
            (pod, Some(volume)) => self.is_stuck(pod, volume) || is_lost(),
            (Some(pod), None) => self.is_out_of_reach(pod) || self.is_pinned(pod),
            (None, None) => false,
        }
    }

    /// Whether a driver still publishes a device for a pod, and could be told to stop.
    fn is_published_unlinked(&self, info: &SubjectInfo) -> bool {
        let holds = &self.facts.host.driver_holds;
        info.csi_block().is_some()
            && info.driver_target().is_some_and(|target| holds.contains_key(target))
            && self.nameless_devices().all(|it| it.volume != info.volume)
    }

    fn left_over(&self) -> Option<String> {
        let setting = self.facts.setting;
        let stays = |info: &SubjectInfo| {
            (self.facts.has_trace(info)
                || self.is_published_unlinked(info)
                || info.cinder().is_some_and(|id| self.facts.has_attachment(id)))
                && !self.is_wanted(info)
                && !self.cannot_go(info)
        };
        let Some(id) = setting.subjects.iter().rposition(stays) else {
            return self.left_over_intent();
        };
        Some(format!("no pod wants {}, and it stays for ever", Words(setting).subject(id)))
    }

    /// An intent to format, or its draft, that has outlived the staging folder that it belongs to.
    fn left_over_intent(&self) -> Option<String> {
        let (setting, host) = (self.facts.setting, self.facts.host);
        let is_staged = |(_, form): &(_, &Form)| {
            form.stage.iter().any(|it| host.node(&layout::stage_dir(it)).is_some())
        };
        let owed: Vec<_> =
            setting.forms().filter(is_staged).map(|(_, form)| form.format_intent()).collect();
        let entries = host.entries(&layout::format_intents());
        let stray = entries.iter().find(|entry| {
            owed.iter()
                .all(|name| entry.name != *name && entry.name != layout::draft(name.as_str()))
        })?;
        Some(format!("no volume is being formatted, and the intent {} stays for ever", stray.name))
    }

    fn still_reserved(&self) -> Option<String> {
        let Facts { setting, cluster, .. } = self.facts;
        let (stage, _) = setting.attachable().find(|(stage, Attachable { name, .. })| {
            let info = &setting.subjects[*stage];
            let is_reserved =
                cluster.in_use.contains(name) || cluster.attachments.contains_key(name);
            is_reserved
                && !cluster.wants(setting, *stage)
                && !self.cannot_go(info)
                && !self.has_nameless_mount()
                && self.nameless_devices().next().is_none()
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
                            || self.lacks_part(form)
                            || self.is_too_small(form) == Some(true))
                })
        };
        let State { agent, running, .. } = self.state;
        let is_renewal = |id: SubjectId| {
            let mut forms = self.active_uses().map(|(_, _, form)| form);
            let subject = &setting.subjects[id].subject;
            forms.any(|it| it.is_republished() && *subject == Subject::Slot(it.slot.clone()))
                && agent.is_content_with(setting, id)
        };
        let is_repeat =
            |it: &Running| it.work().task == TaskKind::Republish && is_renewal(it.subject);
        let running =
            running.iter().filter(|it| !it.is_hung && !is_repeat(it)).map(|it| it.subject);
        let timers = agent.timers.iter().copied().filter(|id| !is_renewal(*id));
        let busy = running.chain(timers).find(|id| !is_blocked(*id))?;
        Some(format!(
            "nothing blocks {}, and the engine works on it for ever",
            Words(setting).subject(busy)
        ))
    }
}
