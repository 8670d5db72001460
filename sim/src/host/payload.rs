//! The effects that move an object's bytes, which the engine never sees.

use std::collections::BTreeMap;

use mountright_model::{
    ErrorKind, FileName, Mode, ObjectData, ObjectRef, Outcome, Path, Payload, RelativePath,
};

use super::{Answer, Bytes, Extent, Host, Node};

/// Looks an object up: its data, `None` if it does not exist, or an error if that is unknown.
pub(crate) type Objects<'a> = &'a dyn Fn(&ObjectRef) -> Result<Option<ObjectData>, ErrorKind>;

type Files = BTreeMap<RelativePath, (Mode, Bytes)>;

fn files_of(payload: &Payload, objects: Objects<'_>) -> Result<Files, ErrorKind> {
    let found = payload.objects().map(|object| Ok((object, objects(object)?)));
    let found = found.collect::<Result<BTreeMap<_, _>, ErrorKind>>()?;
    let files =
        payload.files(|object| Ok(found[object].as_ref())).map_err(|_| ErrorKind::NotFound)?;
    Ok(files
        .into_iter()
        .map(|(path, file)| (path, (file.mode, Bytes::Payload(file.bytes.into()))))
        .collect())
}

impl Host {
    /// Takes the lowest free name, where a real host takes a time and a random number.
    pub(super) fn make_version_dir(&mut self, parent: &Path) -> Answer {
        let names =
            (1..).filter_map(|slot: usize| FileName::new(&format!("..version-{slot}")).ok());
        let mut free = names.filter(|name| self.node(&parent.join(name)).is_none());
        let name = free.next().expect("there is no last number");
        self.create(&parent.join(&name), Node::Dir(Mode(0o755)))?;
        Ok(Outcome::Name(name))
    }

    pub(super) fn write_payload(
        &mut self,
        dir: &Path,
        payload: &Payload,
        objects: Objects<'_>,
        extent: Extent,
    ) -> Answer {
        for (name, (mode, bytes)) in files_of(payload, objects)? {
            let path = dir.join(&name);
            self.make_dirs(&path.parent().expect("it was joined"), Mode(0o755), Extent::Whole)?;
            if extent == Extent::Part {
                self.create(&path, self.fresh_file(&path, Bytes::Empty, mode))?;
                break;
            }
            self.create(&path, self.fresh_file(&path, bytes, mode))?;
        }
        Ok(Outcome::Done)
    }

    pub(crate) fn compare_payload(
        &self,
        dir: &Path,
        payload: &Payload,
        objects: Objects<'_>,
    ) -> Answer {
        let wanted = files_of(payload, objects)?;
        let file = |path: Path| {
            let Node::File(file) = self.node(&path)? else { return None };
            Some((RelativePath::new(path.below(dir)?).ok()?, (file.mode, file.bytes.clone())))
        };
        let found: Files = self.children_first(dir).into_iter().filter_map(file).collect();
        Ok(if self.is_dir(dir) && found == wanted { Outcome::Same } else { Outcome::Different })
    }
}
