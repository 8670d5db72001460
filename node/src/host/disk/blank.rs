//! Where a disk must read as zeros to count as blank.
//!
//! Reading all of a large disk takes hours. Every format that we know of leaves something in the
//! places read here, even after its first megabytes are wiped, and they total under 64 MiB.

use std::iter::successors;
use std::ops::Range;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const TIB: u64 = 1 << 40;

/// A disk up to this size is read whole.
const SMALL: u64 = 64 * MIB;
/// Holds partition tables, first superblocks, and both LUKS2 headers.
const HEAD: u64 = 8 * MIB;
/// Holds the second GPT, RAID superblocks, ZFS labels and the second NTFS boot sector.
const TAIL: u64 = 2 * MIB;
/// How much is read where a superblock would be.
const SUPERBLOCK: u64 = 4 * KIB;
/// How far rounding to a stripe may move an XFS allocation group.
const STRIPE: u64 = 256 * KIB;
const SAMPLES: u64 = 64;

const BUFFER: usize = MIB as usize;

/// Whether all the places read as zeros. Every one is read, so that no read error goes unseen.
pub(super) fn is_blank<E>(
    size: u64,
    mut read: impl FnMut(&mut [u8], u64) -> Result<(), E>,
) -> Result<bool, E> {
    let (mut buffer, zeros) = (vec![0; BUFFER], vec![0; BUFFER]);
    let mut blank = true;
    for place in places(size) {
        for offset in place.clone().step_by(BUFFER) {
            let length = (place.end - offset).min(MIB) as usize;
            read(&mut buffer[..length], offset)?;
            blank &= buffer[..length] == zeros[..length];
        }
    }
    Ok(blank)
}

/// The places to read, in order and without overlap.
fn places(size: u64) -> Vec<Range<u64>> {
    let head = if size <= SMALL { size } else { HEAD };
    let mut places = vec![0..head, size.saturating_sub(TAIL)..size];
    let btrfs_mirrors = [64 * MIB, 256 * GIB];
    places.extend(ext_backups(size).chain(btrfs_mirrors).map(|at| at..at + SUPERBLOCK));
    // XFS divides a disk into equal groups of at most 1 TiB, each starting with a superblock.
    let second_groups = (2..=32).map(|groups| size / groups).chain([TIB]);
    places.extend(second_groups.map(|at| at.saturating_sub(STRIPE)..at + STRIPE));
    // For the later groups, and for data in no format at all.
    let samples = (1..SAMPLES).map(|index| size / SAMPLES * index);
    places.extend(samples.map(|at| at.saturating_sub(32 * KIB)..at + 32 * KIB));

    places.sort_by_key(|place| place.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for Range { start, end } in places.into_iter().filter(|place| place.start < size) {
        match merged.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end.min(size)),
            _ => merged.push(start..end.min(size)),
        }
    }
    merged
}

/// ext2, 3 and 4 copy their superblock to the block groups numbered by the powers of 3, 5 and 7.
fn ext_backups(size: u64) -> impl Iterator<Item = u64> {
    // A group has a block for each bit of one block, up to a limit. `bigalloc` counts clusters.
    let blocks = (0..=6).map(|shift| KIB << shift);
    let groups = blocks.map(|block| block * (8 * block).min(65528)).chain([2 * GIB]);
    let series = groups.flat_map(|group| [3, 5, 7].map(|base| (group, base)));
    series.flat_map(move |(group, base)| {
        successors(Some(group), move |at: &u64| at.checked_mul(base))
            .take_while(move |at| *at < size)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_read(size: u64, offset: u64) -> bool {
        places(size).iter().any(|place| place.contains(&offset))
    }

    #[test]
    fn the_backups_of_known_formats_are_read() {
        let size = 500 * GIB + 12 * KIB;
        let ext = [8193 * KIB, 32768 * 4 * KIB, 98304 * 4 * KIB, 16384 * 2 * KIB * 49];
        let xfs = (size / (4 * KIB)).div_ceil(4) * 4 * KIB;
        for offset in ext.into_iter().chain([xfs, 2 * xfs, 64 * MIB, 256 * GIB, size - 1]) {
            assert!(is_read(size, offset), "{offset}");
        }
        assert!(is_read(100 * TIB, TIB - 4 * KIB));
    }

    #[test]
    fn the_cost_is_bounded_and_stays_on_the_disk() {
        for size in [512, MIB + 512, SMALL, SMALL + 512, GIB, 1000 * TIB] {
            let places = places(size);
            assert!(places.iter().map(|place| place.end - place.start).sum::<u64>() <= SMALL);
            assert!(places.is_sorted_by(|left, right| left.end < right.start));
            assert_eq!(places.last().unwrap().end, size);
        }
    }

    #[test]
    fn a_read_error_is_seen_even_after_data() {
        let read = |buffer: &mut [u8], offset| {
            buffer[0] = 1;
            if offset < 900 * MIB { Ok(()) } else { Err("bad sector") }
        };
        assert_eq!(is_blank(GIB, read), Err("bad sector"));
    }
}
