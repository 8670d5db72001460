//! The effects that move an object's bytes, which the engine never sees.

use std::collections::BTreeMap;

use mountright_model::{
    ErrorKind, FileName, MissingContent, Mode, ObjectData, ObjectRef, Outcome, Path, Payload,
    RelativePath,
};

use super::groups::SETGID;
use super::{Answer, Bytes, Extent, Failure, Host, Node};

/// Looks an object up: its data, `None` if it does not exist, or an error if that is unknown.
pub(crate) type Objects<'a> = &'a dyn Fn(&ObjectRef) -> Result<Option<ObjectData>, ErrorKind>;

type Files = BTreeMap<RelativePath, (Mode, Bytes)>;

const DIRECTORY: Mode = Mode(0o755);

fn files_of(payload: &Payload, objects: Objects<'_>) -> Result<Files, Failure> {
    let found: BTreeMap<_, _> = payload.objects().map(|it| (it, objects(it))).collect();
    let look_up = |object: &ObjectRef| {
        found[object]
            .as_ref()
            .map(Option::as_ref)
            .map_err(|_| MissingContent::Unknown(object.clone()))
    };
    let files = payload.files(look_up).map_err(|missing| match missing {
        MissingContent::Path(_) => Failure::Invalid,
        MissingContent::Unknown(_) => Failure::Unavailable,
        MissingContent::Object(_) | MissingContent::Key(..) | _ => Failure::NotFound,
    })?;
    Ok(files
        .into_iter()
        .map(|(path, file)| (path, (file.mode, Bytes::Payload(file.bytes.into()))))
        .collect())
}

impl Host {
    /// Takes the lowest free name, where a real host takes a time and a random number.
    pub(super) fn make_version_dir(&mut self, parent: &Path) -> Answer {
        let parent = &self.find_dir(parent)?;
        let names =
            (1..).filter_map(|slot: usize| FileName::new(&format!("..version-{slot}")).ok());
        let mut free = names.filter(|name| self.node(&parent.join(name)).is_none());
        let name = free.next().expect("there is no last number");
        self.create(&parent.join(&name), Node::Dir(DIRECTORY))?;
        Ok(Outcome::Name(name))
    }

    pub(super) fn write_payload(
        &mut self,
        dir: &Path,
        payload: &Payload,
        objects: Objects<'_>,
        extent: Extent,
    ) -> Answer {
        let (files, dir) = (files_of(payload, objects)?, self.find_dir(dir)?);
        for (name, (mode, bytes)) in files {
            let mut path = dir.clone();
            for step in name.as_str().split('/').flat_map(FileName::new) {
                match self.node(&path) {
                    None => self.create(&path, Node::Dir(DIRECTORY))?,
                    Some(Node::Dir(_)) => {}
                    Some(Node::Link(_) | Node::HostLink(_)) => return Err(Failure::Loop),
                    Some(Node::File(_) | Node::Device(_)) => return Err(Failure::NotADirectory),
                }
                path = path.join(&step);
            }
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
        let wanted = wanted.iter().map(|(name, file)| (name.as_str(), file)).collect::<Vec<_>>();
        let is_same = self.find_dir(dir).is_ok_and(|dir| self.holds_exactly(&dir, &wanted));
        Ok(if is_same { Outcome::Same } else { Outcome::Different })
    }

    /// Whether `dir` holds these files, the directories that lead to them, and nothing else.
    fn holds_exactly(&self, dir: &Path, wanted: &[(&str, &(Mode, Bytes))]) -> bool {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for &(path, file) in wanted {
            let (name, rest) = path.split_once('/').unwrap_or((path, ""));
            by_name.entry(name).or_default().push((rest, file));
        }
        let is_right = |name: &FileName| {
            let path = dir.join(name);
            match (self.node(&path), by_name.get(name.as_str()).map(Vec::as_slice)) {
                (Some(Node::File(file)), Some([("", (mode, bytes))])) => {
                    file.mode == *mode && file.bytes.spelt() == bytes.spelt()
                }
                (Some(Node::Dir(mode)), Some(below)) => {
                    mode.0 & !SETGID == DIRECTORY.0 && self.holds_exactly(&path, below)
                }
                _ => false,
            }
        };
        let entries = self.entries(dir);
        entries.len() == by_name.len() && entries.iter().all(|entry| is_right(&entry.name))
    }
}
