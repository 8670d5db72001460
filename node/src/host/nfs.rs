//! NFS. Its `mount` helper finds the server's address and version, which the kernel will not.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mountright_model::{ErrorKind, MountOption, MountOptions, NfsExport, Path};
use nix::mount::MntFlags;

use super::fault::{Fault, Result};
use super::resolve::{Anchors, HANDLE};
use super::tool::Tools;
use super::{mounts, options};

const UNMOUNT_PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn mount(
    at: &Anchors,
    export: &NfsExport,
    target: &Path,
    options: &MountOptions,
) -> Result<()> {
    let list = options.iter().map(MountOption::expose).collect::<Vec<_>>().join(",");
    let source = export.to_string();
    let mut arguments = vec!["-t", "nfs"];
    if !list.is_empty() {
        arguments.extend(["-o", &list]);
    }
    arguments.extend(["--", &source]);
    let values = options::values(options);
    let tools = Tools::new(at.root()).hiding(&values);
    tools.run("mount", &arguments, at.open(target, HANDLE)?)?.success()
}

pub(super) fn unmount(at: &Anchors, path: &Path) -> Result<()> {
    let Some(place) = mounts::prepare_unmount(at, path)? else { return Ok(()) };
    within(UNMOUNT_PATIENCE, move || mounts::unmount_place(&place, MntFlags::empty()))
}

/// A call that waits for a dead server cannot be interrupted, so it is left behind on its thread.
fn within(patience: Duration, call: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (answer, answered) = mpsc::channel();
    thread::Builder::new().name("unmount".into()).spawn(move || answer.send(call()))?;
    answered.recv_timeout(patience).unwrap_or_else(|_| {
        let waited = humantime::format_duration(patience);
        Err(Fault::new(ErrorKind::Uncertain, format_args!("there was no answer within {waited}")))
    })
}

#[cfg(test)]
mod tests {
    use nix::errno::Errno;

    use super::*;

    #[test]
    fn a_call_that_hangs_is_uncertain_and_one_that_ends_gives_its_answer() {
        let (_release, released) = mpsc::channel::<()>();
        let hung = within(Duration::from_millis(10), move || released.recv().map_err(Fault::other));
        assert_eq!(hung, Err(Fault::new(ErrorKind::Uncertain, "there was no answer within 10ms")));
        assert_eq!(within(UNMOUNT_PATIENCE, || Err(Errno::EBUSY.into())), Err(Errno::EBUSY.into()));
    }
}
