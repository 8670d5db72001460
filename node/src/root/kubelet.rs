//! Whether a kubelet runs on the root. It takes no lock and heeds none, but it listens on a socket.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};

use super::{Refusal, cannot};
use crate::host::resolve::by_descriptor;

pub(crate) const SOCKET: &str = "pod-resources/kubelet.sock";

/// Succeeds only if it is certain that none listens.
pub(crate) fn check_for_kubelet(root: &File) -> Result<(), Refusal> {
    match connect(root) {
        // A full backlog has a listener behind it too.
        Ok(_) | Err(Errno::EAGAIN) => Err(Refusal::Kubelet),
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ECONNREFUSED) => Ok(()),
        Err(errno) => Err(cannot(format!("tell whether a kubelet listens on {SOCKET}"))(errno)),
    }
}

/// The process that listens, if it is in our sight.
pub(super) fn process(root: &File) -> Option<u32> {
    let peer = socket::getsockopt(&connect(root).ok()?, sockopt::PeerCredentials).ok()?;
    u32::try_from(peer.pid()).ok().filter(|process| *process != 0)
}

fn connect(root: &File) -> nix::Result<OwnedFd> {
    // The root's own path may be too long for a socket's address.
    let address = UnixAddr::new(&by_descriptor(root).join(SOCKET))?;
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let client = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    socket::connect(client.as_raw_fd(), &address).map(|()| client)
}
