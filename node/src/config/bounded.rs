//! Reading a file that a setting names, which by a slip may be a disk or `/dev/zero`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const LONGEST_FILE: u64 = 1 << 20;

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LONGEST_FILE {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(bytes)
}
