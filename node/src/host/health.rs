//! Whether mounts answer.
//!
//! Each is asked by a process of its own. A thread that a mount holds may not be killable, and
//! would keep us from ending.

#![expect(unsafe_code, reason = "only a fork gives a process that needs no program")]

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};

use super::inspect::SIGNS_OF_DEATH;

/// How long a mount may take to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

/// What is wrong with a mount.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ailment {
    Dead(Errno),
    Hung,
}

/// Asks all the mounts at once, and returns those that are not well.
pub(crate) fn probe<'a>(
    points: impl Iterator<Item = &'a Path>,
) -> io::Result<Vec<(&'a Path, Ailment)>> {
    let start = |point| Ok((point, start(point)?));
    let probes = points.map(start).collect::<io::Result<Vec<_>>>()?;
    let deadline = Instant::now() + PATIENCE;
    Ok(probes.into_iter().filter_map(|(point, it)| Some((point, finish(it, deadline)?))).collect())
}

fn start(point: &Path) -> io::Result<Pid> {
    let point = CString::new(point.as_os_str().as_bytes())?;
    // SAFETY: the child makes only system calls, takes no lock and allocates nothing.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(child),
        // SAFETY: as above, and it runs nothing of the parent's on its way out.
        ForkResult::Child => unsafe { libc::_exit(ask(&point)) },
    }
}

/// Returns the number of the error that the mount answers with, or 0.
fn ask(point: &CStr) -> i32 {
    let mut figures = MaybeUninit::uninit();
    // SAFETY: the child uses no descriptor again, and each pointer is valid for its call.
    unsafe {
        // If it hangs, it must hold neither our reader's pipe nor the root's lock.
        libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
        if libc::statfs(point.as_ptr(), figures.as_mut_ptr()) != 0 {
            return Errno::last_raw();
        }
        // An ext4 that has shut down still answers that from memory, but not this.
        let found = libc::getxattr(point.as_ptr(), c"user.mountright".as_ptr(), ptr::null_mut(), 0);
        if found < 0 && Errno::last() == Errno::EIO { libc::EIO } else { 0 }
    }
}

fn finish(child: Pid, deadline: Instant) -> Option<Ailment> {
    loop {
        match waitpid(child, Some(WaitPidFlag::WNOHANG)).ok()? {
            WaitStatus::Exited(_, code) => {
                // A FUSE mount turns away all but its owner, and is none the worse for it.
                let errno = Some(Errno::from_raw(code)).filter(|it| *it != Errno::EACCES);
                return errno.filter(|it| SIGNS_OF_DEATH.contains(it)).map(Ailment::Dead);
            }
            WaitStatus::StillAlive if Instant::now() < deadline => thread::sleep(POLL),
            WaitStatus::StillAlive => {
                let _ = kill(child, Signal::SIGKILL);
                return Some(Ailment::Hung);
            }
            WaitStatus::Signaled(..)
            | WaitStatus::Stopped(..)
            | WaitStatus::PtraceEvent(..)
            | WaitStatus::PtraceSyscall(_)
            | WaitStatus::Continued(_) => return None,
        }
    }
}
