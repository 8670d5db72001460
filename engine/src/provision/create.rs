//! Giving a claim its volume, and then its PersistentVolume.

use alloc::format;
use alloc::vec::Vec;

use mountright_model::{CloudCall, CloudReply, CloudStatus, CloudVolume, NewVolume};

use super::io::{Flow, Io, pick};
use super::operation::Progress;
use super::request::{Request, cloud_name};
use super::{About, Binding, Call, Claim, Class, Guard, Life, NewPersistentVolume, Reason, Reply};
use super::{
    FINALIZER, GIB, NAME, PROVISIONED_BY, Topology, VolumeMode, reclaim, strays, tags, zone,
};

const CREATED_BY: (&str, &str) = ("kubernetes.io/createdby", "cinder-dynamic-provisioner");

/// Takes the next step for a claim that has no PersistentVolume.
pub(super) fn provide(io: &mut Io<'_>, claim: &Claim) -> Flow<Progress> {
    let is_asking = claim.provisioner.as_deref() == Some(NAME) && claim.volume_name.is_none();
    if !is_asking || claim.life == Life::Terminating {
        return Ok(Progress::Settled);
    }
    let class = io.find(Call::ReadClass(claim.class.clone()), pick!(Reply::Class(it) => &**it))?;
    let class = class.ok_or_else(|| format!("storage class {} does not exist", claim.class))?;
    let is_early = class.binding == Binding::WaitForFirstConsumer && claim.selected_node.is_none();
    if class.provisioner != NAME || is_early {
        return Ok(Progress::Settled);
    }
    let request = Request::new(claim, class)?;

    // An earlier create may have been accepted, whatever was heard of it.
    let made = strays::made_for(io, &claim.id)?;
    let is_usable = |it: &&&CloudVolume| {
        it.status == CloudStatus::Available || !io.guard(Guard::AwaitAvailable)
    };
    if let Some(volume) = made.iter().find(is_usable) {
        publish(io, claim, class, request, volume)?;
        // The others are judged on a list that is newer than the PersistentVolume.
        return Ok(if made.len() > 1 { Progress::Waiting } else { Progress::Settled });
    }
    let has_failed = |it: &&&CloudVolume| {
        matches!(it.status, CloudStatus::Error | CloudStatus::ErrorDeleting)
            && tags::is_provisional(it)
    };
    if let Some(volume) = made.iter().find(has_failed) {
        reclaim::delete(io, volume)?;
        return Err(format!(
            "the cloud could not make volume {}, which is being deleted; it may have no room",
            volume.id
        )
        .into());
    }
    if made.is_empty() {
        create(io, claim, class, request)?;
    }
    Ok(Progress::Waiting)
}

fn create(io: &mut Io<'_>, claim: &Claim, class: &Class, request: Request) -> Flow<()> {
    let name = cloud_name(&io.config.cluster_name, &claim.id.volume_name())?;
    let zone = match request.availability {
        Some(zone) => Some(zone),
        None => {
            zone::choose(claim, class, io.ask(Call::ListNodes, pick!(Reply::Nodes(it) => it))?)?
        }
    };
    let Request { gibibytes, volume_type, .. } = request;
    let tags = tags::of_new_volume(io.config, &claim.id);
    let call = CloudCall::Create(NewVolume { name, gibibytes, volume_type, zone, tags });
    let id = io.ask(Call::Cloud(call), pick!(Reply::Cloud(CloudReply::Volume(it)) => &it.id))?;
    let message = format!("creating volume {id} of {gibibytes} GiB");
    io.tell(&About::Claim(claim.id.clone()), Reason::Provisioning, message);
    Ok(())
}

fn publish(
    io: &mut Io<'_>,
    claim: &Claim,
    class: &Class,
    request: Request,
    volume: &CloudVolume,
) -> Flow<()> {
    let name = claim.id.volume_name();
    let (labels, affinity) = match io.config.topology {
        Topology::Ignored => Default::default(),
        Topology::Zonal => {
            zone::placement(&volume.zone, io.ask(Call::ReadRegion, pick!(Reply::Region(it) => it))?)
        }
    };
    let finalizer = io.guard(Guard::HoldPersistentVolume).then(|| FINALIZER.into());
    let new = NewPersistentVolume {
        name: name.clone(),
        labels,
        annotations: tags::map([(PROVISIONED_BY, NAME), CREATED_BY]),
        finalizers: Vec::from_iter(finalizer),
        claim: claim.id.clone(),
        class: claim.class.clone(),
        cinder: volume.id.clone(),
        capacity: volume.gibibytes.saturating_mul(GIB),
        access_modes: claim.access_modes.clone(),
        mode: claim.mode,
        fs_type: request.fs_type.filter(|_| claim.mode == VolumeMode::Filesystem),
        mount_options: class.mount_options.clone(),
        policy: class.policy,
        affinity,
    };
    io.write(Call::CreateVolume(new.into()))?;
    let message = format!("provisioned PersistentVolume {name} on volume {}", volume.id);
    io.tell(&About::Claim(claim.id.clone()), Reason::ProvisioningSucceeded, message);
    strays::adopt(io, volume)
}
