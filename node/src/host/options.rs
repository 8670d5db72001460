//! Mount options, split into the kernel's flags and the filesystem's data.

use mountright_model::MountOptions;
use nix::mount::MsFlags;

const NO_SYMFOLLOW: MsFlags = MsFlags::from_bits_retain(0x100);
/// The ways to keep access times. A mount has exactly one.
const ATIME: MsFlags =
    MsFlags::MS_STRICTATIME.union(MsFlags::MS_NOATIME).union(MsFlags::MS_RELATIME);
const UNTRUSTED: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);

/// The flags that each mount has for itself, after their bits in `statfs`.
const MOUNT_FLAGS: [(u64, MsFlags); 8] = [
    (0x1, MsFlags::MS_RDONLY),
    (0x2, MsFlags::MS_NOSUID),
    (0x4, MsFlags::MS_NODEV),
    (0x8, MsFlags::MS_NOEXEC),
    (0x400, MsFlags::MS_NOATIME),
    (0x800, MsFlags::MS_NODIRATIME),
    (0x1000, MsFlags::MS_RELATIME),
    (0x2000, NO_SYMFOLLOW),
];

/// Options that mean "not this flag", and options that only mount(8) and fstab care about.
const WITHOUT_EFFECT: &str = "rw suid dev exec async atime diratime norelatime nostrictatime \
    nolazytime nomand noiversion loud symfollow defaults auto noauto nouser nousers noowner \
    nogroup nofail _netdev bind";

/// Options as the mount call takes them. There is no `Debug`, since the data may hold a password.
pub(super) struct Options {
    flags: MsFlags,
    data: Vec<String>,
}

impl Options {
    /// The order in which options were written is lost by now, so of two opposites such as `ro` and
    /// `rw`, the one that sets the flag wins.
    pub(super) fn new(options: &MountOptions) -> Self {
        let mut parsed = Self { flags: MsFlags::empty(), data: Vec::new() };
        for option in options.iter().flat_map(|option| split(option.expose())) {
            match flag(option) {
                Some(flag) => parsed.flags |= flag,
                None => parsed.data.push(option.to_owned()),
            }
        }
        parsed
    }

    /// The flags for mounting or remounting a filesystem.
    pub(super) fn filesystem_flags(&self) -> MsFlags {
        with_atime(self.flags, MsFlags::MS_RELATIME)
    }

    /// The flags that a filesystem's mount with these options shows.
    pub(super) fn mount_flags(&self) -> MsFlags {
        per_mount(self.filesystem_flags())
    }

    /// The flags of a bind with these options, whose source's mount has the flags `source`.
    pub(super) fn bind_flags(&self, source: MsFlags) -> MsFlags {
        per_mount(with_atime(self.flags | (source - ATIME), source & ATIME))
    }

    pub(super) fn data(&self) -> Option<String> {
        (!self.data.is_empty()).then(|| self.data.join(","))
    }

    /// The size of a tmpfs in bytes, unless it is left to the kernel or given as a share.
    pub(super) fn size(&self) -> Option<u64> {
        let size = self.data.iter().rev().find_map(|option| option.strip_prefix("size="))?;
        let digits = size.trim_end_matches(|unit: char| unit.is_ascii_alphabetic());
        let unit = size[digits.len()..].to_ascii_lowercase();
        let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|known| *known == unit)?;
        digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
    }
}

/// What follows the `=` in each option that has one, longest first.
pub(super) fn values(options: &MountOptions) -> Vec<&str> {
    let options = options.iter().flat_map(|option| split(option.expose()));
    let values = options.filter_map(|option| Some(option.split_once('=')?.1.trim_matches('"')));
    let mut values: Vec<_> = values.filter(|value| !value.is_empty()).collect();
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
}

/// A mount's flags, from the `f_flags` of its `statfs`.
pub(super) fn flags_of(statfs_flags: u64) -> MsFlags {
    let set = MOUNT_FLAGS.iter().filter(|(bit, _)| statfs_flags & bit != 0);
    with_atime(set.map(|(_, flag)| *flag).collect(), MsFlags::MS_STRICTATIME)
}

fn per_mount(flags: MsFlags) -> MsFlags {
    flags & MOUNT_FLAGS.iter().fold(ATIME, |all, (_, flag)| all | *flag)
}

/// Leaves one way to keep access times, by the kernel's own precedence. It is always spelt out,
/// because a remount that names none keeps the old one.
fn with_atime(flags: MsFlags, otherwise: MsFlags) -> MsFlags {
    let ways = [MsFlags::MS_STRICTATIME, MsFlags::MS_NOATIME, MsFlags::MS_RELATIME];
    (flags - ATIME) | ways.into_iter().find(|way| flags.contains(*way)).unwrap_or(otherwise)
}

/// Splits at commas outside double quotes, which an SELinux context needs for its categories.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let separator = move |character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    };
    list.split(separator).map(str::trim).filter(|option| !option.is_empty())
}

/// The flags that `option` sets, unless it is the filesystem's to read.
fn flag(option: &str) -> Option<MsFlags> {
    Some(match option {
        "ro" => MsFlags::MS_RDONLY,
        "nosuid" => MsFlags::MS_NOSUID,
        "nodev" => MsFlags::MS_NODEV,
        "noexec" => MsFlags::MS_NOEXEC,
        "noatime" => MsFlags::MS_NOATIME,
        "nodiratime" => MsFlags::MS_NODIRATIME,
        "relatime" => MsFlags::MS_RELATIME,
        "strictatime" => MsFlags::MS_STRICTATIME,
        "nosymfollow" => NO_SYMFOLLOW,
        "sync" => MsFlags::MS_SYNCHRONOUS,
        "dirsync" => MsFlags::MS_DIRSYNC,
        "lazytime" => MsFlags::MS_LAZYTIME,
        "mand" => MsFlags::MS_MANDLOCK,
        "iversion" => MsFlags::MS_I_VERSION,
        "silent" => MsFlags::MS_SILENT,
        "user" | "users" => UNTRUSTED | MsFlags::MS_NOEXEC,
        "owner" | "group" => UNTRUSTED,
        _ if WITHOUT_EFFECT.split(' ').any(|known| known == option) => MsFlags::empty(),
        _ if ["x-", "X-", "comment="].iter().any(|start| option.starts_with(start)) => {
            MsFlags::empty()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(list: &[&str]) -> Options {
        Options::new(&list.iter().copied().collect())
    }

    #[test]
    fn flags_are_told_from_data_and_from_what_only_fstab_means() {
        let parsed =
            options(&["noatime,discard", "context=\"a:c1,ro\"", "nofail", "x-a=b", "sync"]);
        assert_eq!(parsed.filesystem_flags(), MsFlags::MS_NOATIME | MsFlags::MS_SYNCHRONOUS);
        assert_eq!(parsed.mount_flags(), MsFlags::MS_NOATIME);
        assert_eq!(parsed.data().unwrap(), "context=\"a:c1,ro\",discard");
    }

    #[test]
    fn the_stricter_of_two_opposites_wins() {
        let flags = options(&["ro", "rw", "nosuid", "suid"]).mount_flags();
        assert_eq!(flags, MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_RELATIME);
    }

    #[test]
    fn a_bind_keeps_its_sources_flags_and_adds_its_own() {
        let source = flags_of(0x1 | 0x4 | 0x400);
        assert_eq!(options(&["rw", "dev"]).bind_flags(source), source);
        let flags = options(&["noexec", "relatime"]).bind_flags(source);
        assert_eq!(
            flags,
            (source - MsFlags::MS_NOATIME) | MsFlags::MS_NOEXEC | MsFlags::MS_RELATIME
        );
        assert_eq!(options(&[]).bind_flags(flags_of(0)), MsFlags::MS_STRICTATIME);
    }

    #[test]
    fn sizes_take_the_kernels_units() {
        let sizes = ["size=4096", "size=16M", "size=50%", "size=99e", "mode=700"];
        let sizes = sizes.map(|option| options(&[option]).size());
        assert_eq!(sizes, [Some(4096), Some(16 << 20), None, None, None]);
    }
}
