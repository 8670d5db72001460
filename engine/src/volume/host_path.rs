//! hostPath: a path on the host, checked or created, and never mounted or removed.

use alloc::string::ToString;

use mountright_model::{Effect, FileKind, HostPath, HostPathType, Mode};

use crate::Problem;
use crate::operation::io::{Flow, Io};

pub(super) fn set_up(io: &mut Io<'_>, HostPath { path, expected }: &HostPath) -> Flow<()> {
    let (kind, create) = match expected {
        HostPathType::DirectoryOrCreate => {
            (FileKind::Directory, Some(Effect::MakeDirs(path.clone(), Mode(0o755))))
        }
        HostPathType::FileOrCreate => {
            (FileKind::File, Some(Effect::MakeFile(path.clone(), Mode(0o644))))
        }
        HostPathType::Directory => (FileKind::Directory, None),
        HostPathType::File => (FileKind::File, None),
        HostPathType::Socket => (FileKind::Socket, None),
        HostPathType::CharDevice => (FileKind::CharDevice, None),
        HostPathType::BlockDevice => (FileKind::BlockDevice, None),
        HostPathType::Unchecked | _ => return Ok(()),
    };
    match (io.stat(path)?, create) {
        (Some(found), _) if found == kind => Ok(()),
        (Some(found), _) => {
            let expected = kind.to_string().into();
            Err(Problem::WrongKind { path: path.clone(), found, expected }.into())
        }
        (None, Some(create)) => io.run(create),
        (None, None) => Err(Problem::Missing(path.clone()).into()),
    }
}
