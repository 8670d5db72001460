//! The warnings that hold for as long as their cause does.

use std::time::Duration;

use mountright_engine::{
    Backoff, DiskRefusal, Hindrance, Problem, Reconciler, Subject, VolumeStatus, Wait,
};
use mountright_model::{Access, Claim, Pod, PodVolume, Resize, Slot, VolumeSpec};

use super::{About, News, Reason};

/// A claim that is being bound, or a predecessor that is leaving, is not worth a warning.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// The kubelet gives up a wait for a pod's volumes after this long, and says so.
pub(super) const LONG_WAIT: Duration = Duration::from_secs(123);

/// Each warning about an active pod, and how long it must hold before it is posted.
pub(super) fn of(reconciler: &Reconciler, pod: &Pod) -> Vec<(News, Duration)> {
    let mut all = Vec::new();
    let Some(status) = reconciler.pod_status(&pod.uid) else { return all };
    for (name, VolumeStatus { hindrance, refresh_problem, .. }) in &status.volumes {
        let spec = match pod.volumes.get(name) {
            Some(PodVolume::Resolved(spec)) => Some(&**spec),
            Some(PodVolume::Unresolved(_)) | None => None,
        };
        let is_block = spec.is_some_and(|it| it.kind.plugin().is_block());
        let failure = if is_block { Reason::FailedMapVolume } else { Reason::FailedMount };
        if let Some(why) = hindrance {
            let is_cinder = spec.is_some_and(|it| it.kind.cinder().is_some());
            let attaches = is_cinder && why.wait == Wait::Attachment;
            let failure = if attaches { Reason::FailedAttachVolume } else { failure };
            let message = format!("volume {name} is not ready: {why}");
            all.push((About::pod(pod).tell(failure, message), patience(why)));
            all.extend(spec.and_then(|spec| mismatch(spec, why)).map(|it| (it, Duration::ZERO)));
        }
        let Some(spec) = spec.filter(|_| hindrance.is_none()) else { continue };
        if let Some(why) = refresh_problem {
            let is_own = reconciler.problem_of(&Subject::Slot(spec.slot(&pod.uid))).is_some();
            let (reason, state) = if is_own {
                (failure, "is out of date")
            } else {
                (Reason::VolumeResizeFailed, "has not grown")
            };
            let message = format!("volume {name} {state}: {why}");
            // A device always grows a moment after its volume.
            let lags = matches!(why, Problem::DeviceTooSmall { .. });
            all.push((
                About::pod(pod).tell(reason, message),
                if lags { GRACE } else { Duration::ZERO },
            ));
        }
        if let Some(claim) = claim_without_writer(reconciler, spec) {
            let message = format!("volume {} cannot grow while it is read-only", spec.inner);
            let tell = |it: About| (it.tell(Reason::FileSystemResizeFailed, &message), GRACE);
            all.extend([About::pod(pod), About::claim(claim)].map(tell));
        }
    }
    all
}

fn patience(why: &Hindrance) -> Duration {
    match (why.is_error(), &why.problem) {
        (true, Some(_)) => Duration::ZERO,
        (true, None) => GRACE,
        (false, Some(Problem::AwaitingCloud(_))) => Backoff::PATIENCE,
        (false, _) => LONG_WAIT,
    }
}

fn mismatch(spec: &VolumeSpec, why: &Hindrance) -> Option<News> {
    let Some(Problem::DiskRefused(_, DiskRefusal::Mismatch { .. })) = why.problem else {
        return None;
    };
    let volume = About::Volume(spec.inner.clone());
    Some(volume.tell(Reason::FailedMountOnFilesystemMismatch, why.to_string()))
}

/// The volume's claim, if that waits for a growth which no pod here may bring about.
fn claim_without_writer<'a>(reconciler: &Reconciler, spec: &'a VolumeSpec) -> Option<&'a Claim> {
    let persistent = spec.persistent.as_ref()?;
    let is_due = |it: &&Claim| it.resize == Resize::Asked && it.size < persistent.capacity;
    let (claim, folder) = (persistent.claim.as_ref().filter(is_due)?, spec.stage_folder()?);
    let writes = |slot: &Slot| {
        let spec = reconciler.wanted_spec(slot);
        spec.is_some_and(|it| it.access == Access::ReadWrite && !it.mount_options().contains("ro"))
    };
    (!reconciler.wanted_slots(&folder).any(writes)).then_some(claim)
}
