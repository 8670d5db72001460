//! fsGroup: giving a volume's files to the pod's group.
//!
//! The top directory is changed last, so its group marks a walk that was finished.

use mountright_model::{Access, Effect, FsGroup, Grant, GroupPolicy, Outcome, Path};

use crate::operation::io::{Flow, Io, answer};

pub(super) fn apply(
    io: &mut Io<'_>,
    dir: &Path,
    group: Option<FsGroup>,
    access: Access,
) -> Flow<()> {
    let Some(FsGroup { gid, policy }) = group else { return Ok(()) };
    let grant = Grant { gid, access };
    let read = answer!(Outcome::Same => true, Outcome::Different => false);
    if policy == GroupPolicy::OnRootMismatch
        && io.ask(Effect::InspectGroup(dir.clone(), grant), read)?
    {
        return Ok(());
    }
    io.run(Effect::GrantGroup(dir.clone(), grant))
}

pub(super) fn with_policy(group: Option<FsGroup>, policy: GroupPolicy) -> Option<FsGroup> {
    group.map(|group| FsGroup { policy, ..group })
}
