//! The socket. It is reached through its folder's descriptor, since the root's own path may be too
//! long for a socket's address.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr};
use nix::sys::stat::{Mode, fchmod};

use crate::host::resolve::by_descriptor;
use crate::root::{self, OWN_FOLDER};

const NAME: &str = "control.sock";

/// The socket's name on disk, which goes when this is dropped.
pub(crate) struct Name {
    folder: File,
}

impl Name {
    pub(crate) fn new(root: &File) -> io::Result<Self> {
        Ok(Self { folder: root::open_folder(root, OWN_FOLDER)? })
    }
}

/// Listens in a root that is locked, where any socket must be a dead predecessor's.
pub(crate) fn listen(root: &File) -> io::Result<UnixListener> {
    let folder = root::open_folder(root, OWN_FOLDER)?;
    let path = by_descriptor(&folder).join(NAME);
    root::unless_absent(fs::remove_file(&path))?;
    let flags = SockFlag::SOCK_CLOEXEC;
    let listener = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    // Linux gives the file the mode of the socket, so it never has a wider one.
    fchmod(&listener, Mode::S_IRUSR | Mode::S_IWUSR)?;
    socket::bind(listener.as_raw_fd(), &UnixAddr::new(&path)?)?;
    socket::listen(&listener, Backlog::MAXCONN)?;
    Ok(listener.into())
}

pub(crate) fn connect(root: &Path) -> io::Result<UnixStream> {
    let flags = nix::fcntl::OFlag::O_PATH | nix::fcntl::OFlag::O_CLOEXEC;
    let folder = nix::fcntl::open(&root.join(OWN_FOLDER), flags, Mode::empty())?;
    UnixStream::connect(by_descriptor(&folder).join(NAME))
}

impl Drop for Name {
    fn drop(&mut self) {
        // One that stays refuses connections, as after a kill.
        let _ = fs::remove_file(by_descriptor(&self.folder).join(NAME));
    }
}
