//! The node's half of its protocol with the attach/detach controller.
//!
//! Each side commits its own intent and then reads the other's afresh. The node writes
//! `volumesInUse` and reads `volumesAttached`; the controller does the reverse.

use alloc::string::String;

use mountright_model::{Effect, Outcome, UniqueName};

use super::io::{Flow, Io, answer};
use crate::task::{Finding, InUseRequest, Others};
use crate::{Guard, Problem};

/// Writes the list even if it is unchanged, which shuts out any earlier write still under way.
pub(super) fn report(io: &mut Io<'_>, request: &InUseRequest) -> Flow<Finding> {
    let before = io.ask(Effect::ReadNodeForUpdate, answer!(Outcome::Node(status) => status))?;
    let mut after = before.clone();
    if request.others == Others::Drop {
        after.in_use.clear();
    }
    let on_disk = |name: &&UniqueName| {
        let folder = name.csi_volume().map(|volume| volume.stage_folder());
        request.undecided.values().any(|it| Some(it) == folder.as_ref())
    };
    let named = before.in_use.iter().chain(before.attached.keys());
    after.in_use.extend(named.filter(on_disk).chain(&request.claimed).cloned());
    let is_news = after.in_use != before.in_use;
    if is_news || io.guard(Guard::FenceLateWrites) {
        io.run(Effect::WriteInUse(after.in_use.clone()))?;
    }
    let is_acknowledged = is_news || io.guard(Guard::AcknowledgeUnchangedStatus);
    Ok(if is_acknowledged { Finding::Reported(after) } else { Finding::Done })
}

/// Returns the device path of a volume that is already reported in use.
pub(super) fn verify(io: &mut Io<'_>, name: &UniqueName) -> Flow<String> {
    if !io.guard(Guard::ConfirmAttachment) {
        return Ok(String::new());
    }
    let status = io.ask(Effect::ReadNode, answer!(Outcome::Node(status) => status))?;
    status.attached.get(name).cloned().ok_or_else(|| Problem::NotAttached.into())
}
