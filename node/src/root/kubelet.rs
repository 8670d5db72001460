//! Whether a kubelet runs on the root. It takes no lock and heeds none, but it listens on a socket.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};

use super::{Refusal, cannot};
use crate::host::resolve::by_descriptor;

pub(super) const SOCKET: &str = "pod-resources/kubelet.sock";

/// Succeeds only if it is certain that none listens.
pub(crate) fn check_for_kubelet(root: &File) -> Result<(), Refusal> {
    match connect(root) {
        // A full backlog has a listener behind it too.
        Ok(()) | Err(Errno::EAGAIN) => Err(Refusal::Kubelet),
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ECONNREFUSED) => Ok(()),
        Err(errno) => Err(cannot(format!("tell whether a kubelet listens on {SOCKET}"))(errno)),
    }
}

fn connect(root: &File) -> nix::Result<()> {
    // The root's own path may be too long for a socket's address.
    let address = UnixAddr::new(&by_descriptor(root).join(SOCKET))?;
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let client = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    socket::connect(client.as_raw_fd(), &address)
}
