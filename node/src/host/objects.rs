//! The bytes of ConfigMaps, Secrets and tokens, which sources put in and effects take out.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use mountright_model::{ObjectData, ObjectKind, ObjectRef, SourceId};

/// Whether an object that a source does not hold is known not to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// It is: all of the source was read.
    Complete,
    /// It is not: it may be in a part that could not be read.
    Partial,
}

/// What a source that reads its objects one by one knows of one.
pub(crate) enum Knowledge {
    Exists(ObjectData),
    Absent,
    Unknown,
}

/// An object's data, or `None` if it is known not to exist.
type Known = Option<Arc<ObjectData>>;
type Held = (BTreeMap<ObjectRef, Known>, Completeness);
/// Objects as of one moment. One that may exist is left out.
pub(crate) type Snapshot<'a> = BTreeMap<&'a ObjectRef, Known>;

/// The ConfigMaps and Secrets of each source. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Objects(Arc<RwLock<BTreeMap<SourceId, Held>>>);

impl Objects {
    /// Replaces all that `source` holds, at once.
    pub fn replace(
        &self,
        source: SourceId,
        objects: BTreeMap<ObjectRef, Arc<ObjectData>>,
        completeness: Completeness,
    ) {
        let objects = objects.into_iter().map(|(name, data)| (name, Some(data))).collect();
        let mut sources = self.0.write().unwrap_or_else(PoisonError::into_inner);
        sources.insert(source, (objects, completeness));
    }

    /// Returns whether `knowledge` is news.
    pub(crate) fn learn(&self, object: &ObjectRef, knowledge: Knowledge) -> bool {
        let mut sources = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let nothing = || (BTreeMap::new(), Completeness::Partial);
        let (objects, _) = sources.entry(object.source.clone()).or_insert_with(nothing);
        let known = match knowledge {
            Knowledge::Exists(data) => Some(Arc::new(data)),
            Knowledge::Absent => None,
            Knowledge::Unknown => return objects.remove(object).is_some(),
        };
        objects.insert(object.clone(), known.clone()) != Some(known)
    }

    pub(crate) fn snapshot<'a>(&self, wanted: impl Iterator<Item = &'a ObjectRef>) -> Snapshot<'a> {
        let sources = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let known = |object: &'a ObjectRef| {
            let (objects, completeness) = sources.get(&object.source)?;
            let absent = (*completeness == Completeness::Complete).then_some(None);
            Some((object, objects.get(object).cloned().or(absent)?))
        };
        wanted.filter_map(known).collect()
    }

    /// Every Secret and token, so that they can be kept out of what is logged.
    pub(crate) fn secrets(&self) -> Vec<Arc<ObjectData>> {
        let sources = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let all = sources.values().flat_map(|(objects, _)| objects);
        let secret = all.filter(|(name, _)| name.kind != ObjectKind::ConfigMap);
        secret.filter_map(|(_, data)| data.clone()).collect()
    }
}
