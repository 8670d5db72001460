//! How a guest knows a Cinder volume's disk. The device name that the cloud reports is never used.

use alloc::format;
use alloc::string::String;

use crate::CinderId;

/// A virtio disk's serial number has room for no more.
const SHORT_SERIAL: usize = 20;

impl CinderId {
    /// The names that udev may give its disk in `/dev/disk/by-id`.
    pub fn link_names(&self) -> [String; 5] {
        let short = self.short();
        [
            format!("virtio-{short}"),
            format!("virtio-{self}"),
            format!("scsi-0QEMU_QEMU_HARDDISK_{short}"),
            format!("scsi-0QEMU_QEMU_HARDDISK_{self}"),
            format!("wwn-0x{}", self.digits()),
        ]
    }

    /// Whether a disk with this serial number or world-wide name is this volume.
    pub fn is_serial(&self, serial: &str) -> bool {
        [self.as_str(), self.short()].contains(&serial)
            || serial.strip_prefix("naa.").is_some_and(|digits| digits == self.digits())
    }

    fn short(&self) -> &str {
        self.as_str().get(..SHORT_SERIAL).unwrap_or(self.as_str())
    }

    fn digits(&self) -> String {
        self.as_str().replace('-', "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_known_by_the_whole_id_its_first_twenty_characters_or_its_digits() {
        let id = CinderId::new("0a1b2c3d-4e5f-6789-abcd-ef0123456789").unwrap();
        let expected = [
            "virtio-0a1b2c3d-4e5f-6789-a",
            "virtio-0a1b2c3d-4e5f-6789-abcd-ef0123456789",
            "scsi-0QEMU_QEMU_HARDDISK_0a1b2c3d-4e5f-6789-a",
            "scsi-0QEMU_QEMU_HARDDISK_0a1b2c3d-4e5f-6789-abcd-ef0123456789",
            "wwn-0x0a1b2c3d4e5f6789abcdef0123456789",
        ];
        assert_eq!(id.link_names(), expected);
        for serial in [id.as_str(), "0a1b2c3d-4e5f-6789-a", "naa.0a1b2c3d4e5f6789abcdef0123456789"]
        {
            assert!(id.is_serial(serial), "{serial}");
        }
        for serial in ["", "0a1b2c3d", "0a1b2c3d-4e5f-6789-abcd-ef0123456780", "naa."] {
            assert!(!id.is_serial(serial), "{serial}");
        }
    }
}
