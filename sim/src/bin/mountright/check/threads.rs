//! How many worlds are searched at a time, unless the user says. Each search holds its own memory.

use std::{fs, thread};

const MOST_FOR_QUICK_WORLDS: usize = 4;
/// The largest deep world is about half of the work, so more threads would end no sooner.
const MOST_FOR_DEEP_WORLDS: usize = 2;
const BYTES_FOR_A_DEEP_WORLD: u64 = 4 << 30;

pub(super) fn for_quick_worlds() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_FOR_QUICK_WORLDS)
}

pub(super) fn for_deep_worlds() -> usize {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let room = room_for_deep_worlds(&read("/proc/meminfo"), &read("/sys/fs/cgroup/memory.max"));
    for_quick_worlds().min(MOST_FOR_DEEP_WORLDS).min(room)
}

/// At least one, which is also the answer where the system does not tell its free memory.
fn room_for_deep_worlds(meminfo: &str, container_limit: &str) -> usize {
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let kibibytes = line.and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    let limit = container_limit.trim().parse().unwrap_or(u64::MAX);
    let bytes = kibibytes.unwrap_or(0).saturating_mul(1024).min(limit);
    (bytes / BYTES_FOR_A_DEEP_WORLD).max(1) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_worlds_share_the_machine_only_if_their_memory_is_there() {
        let meminfo = "MemTotal: 24680000 kB\nMemAvailable:   13000000 kB\n";
        assert_eq!(room_for_deep_worlds(meminfo, "max\n"), 3);
        assert_eq!(room_for_deep_worlds(meminfo, "6000000000\n"), 1);
        assert_eq!(room_for_deep_worlds("", ""), 1);
    }
}
