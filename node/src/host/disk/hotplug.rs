//! Disks that come, grow and go while the machine runs.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use mountright_model::{BusProbe, CinderId, ErrorKind, Outcome, Path};

use super::{Device, identity};
use crate::host::fault::{Fault, Result};
use crate::host::resolve::{Anchors, by_descriptor};
use crate::host::tool::Tools;
use crate::host::{block, names};
use crate::root::unless_absent;

const SCSI_HOSTS: &str = "/sys/class/scsi_host";

/// Where udev keeps its links by serial number.
#[derive(Clone, Debug)]
pub(crate) struct ByIdDir(pub(crate) PathBuf);

impl Default for ByIdDir {
    fn default() -> Self {
        Self("/dev/disk/by-id".into())
    }
}

impl ByIdDir {
    pub(in crate::host) fn find(&self, at: &Anchors, id: &CinderId) -> Result<Outcome> {
        let mut devices = Vec::new();
        for name in id.link_names() {
            let link = Path::host(&names::to_text(self.0.join(name).as_os_str()))?;
            if let Outcome::Paths(found) = block::resolve(at, &link)? {
                devices.extend(found);
            }
        }
        devices.sort();
        devices.dedup();
        Ok(Outcome::Paths(devices))
    }
}

pub(in crate::host) fn probe_bus(tools: Tools<'_>, step: BusProbe) -> Result<()> {
    let udevadm = |arguments: &[&str]| tools.run_alone("udevadm", arguments)?.success();
    match step {
        BusProbe::RescanScsi => Ok(rescan_hosts(SCSI_HOSTS.as_ref())?),
        BusProbe::TriggerUdev => udevadm(&["trigger", "--subsystem-match=block"]),
        BusProbe::SettleUdev => udevadm(&["settle", "--timeout=10"]),
        _ => Err(Fault::new(ErrorKind::Unavailable, "this node cannot do that")),
    }
}

/// One host's failure does not keep the others from being scanned.
fn rescan_hosts(hosts: &std::path::Path) -> io::Result<()> {
    let hosts = unless_absent(fs::read_dir(hosts))?.into_iter().flatten();
    let results: Vec<_> = hosts.map(|host| poke(&host?.path().join("scan"), "- - -")).collect();
    results.into_iter().collect()
}

fn poke(attribute: &std::path::Path, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut File::options().write(true).open(attribute)?, text.as_bytes())
}

impl Device {
    pub(in crate::host) fn serials(at: &Anchors, path: &Path) -> Result<Outcome> {
        let device = Self::open(at, path)?;
        Ok(Outcome::Serials(device.id()?, identity::serials(&device.file)?))
    }

    /// Only SCSI has the attribute, and only SCSI needs it.
    pub(in crate::host) fn rescan(&self) -> Result<()> {
        unless_absent(poke(&identity::sysfs(&self.file)?.join("device/rescan"), "1"))?;
        Ok(())
    }

    pub(in crate::host) fn check_idle(&self) -> Result<()> {
        let mut exclusively = File::options();
        exclusively.read(true).custom_flags(nix::libc::O_EXCL).open(by_descriptor(&self.file))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scsi_host_is_scanned_though_one_fails() {
        let hosts = tempfile::tempdir().unwrap();
        let scan = |host: &str| hosts.path().join(host).join("scan");
        for host in ["host0", "host1", "host2"] {
            fs::create_dir(hosts.path().join(host)).unwrap();
        }
        ["host0", "host2"].iter().for_each(|host| fs::write(scan(host), "").unwrap());
        assert!(rescan_hosts(hosts.path()).is_err());
        assert_eq!(
            ["host0", "host2"].map(|it| fs::read_to_string(scan(it)).unwrap()),
            ["- - -"; 2]
        );
        assert!(rescan_hosts(&hosts.path().join("none")).is_ok());
    }
}
