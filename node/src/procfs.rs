//! Facts about this machine, from `/proc`.

use std::{fs, io};

use nix::sys::signal::Signal;

/// What tells this boot from every other.
pub(crate) fn boot_id() -> io::Result<String> {
    Ok(read("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

/// The machine's memory in bytes.
pub(crate) fn total_memory() -> io::Result<u64> {
    let table = read("/proc/meminfo")?;
    let line = table.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
    let bytes = kibibytes.and_then(|kibibytes| kibibytes.checked_mul(1024));
    bytes.ok_or_else(|| io::Error::other("/proc/meminfo: there is no MemTotal"))
}

/// The machine's CPUs that are online, whichever of them this process may use.
pub(crate) fn cpus() -> io::Result<u64> {
    let is_cpu = |line: &&str| line.starts_with("cpu") && !line.starts_with("cpu ");
    Ok(read("/proc/stat")?.lines().filter(is_cpu).count() as u64)
}

/// Whether this process ignores `signal`.
pub(crate) fn is_ignored(signal: Signal) -> io::Result<bool> {
    let table = read("/proc/self/status")?;
    let line = table.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = line.and_then(|line| u128::from_str_radix(line.trim(), 16).ok());
    Ok(mask.is_some_and(|mask| mask & 1 << (signal as u32 - 1) != 0))
}

fn read(file: &str) -> io::Result<String> {
    fs::read_to_string(file)
        .map_err(|error| io::Error::new(error.kind(), format!("{file}: {error}")))
}
