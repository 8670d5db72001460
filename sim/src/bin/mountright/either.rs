//! Worlds and guards, of the node's engine or of the provisioner.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mountright_sim::{Demonstration, Guard, Property, Tier, World, provision};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum AnyWorld {
    Node(World),
    Provisioner(provision::World),
}

impl AnyWorld {
    pub(crate) fn all_built_in() -> Vec<(Tier, Self)> {
        let of_node = World::all_built_in().into_iter().map(|(tier, it)| (tier, Self::Node(it)));
        let others = provision::World::all_built_in().into_iter();
        of_node.chain(others.map(|(tier, it)| (tier, Self::Provisioner(it)))).collect()
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Node(world) => world.name(),
            Self::Provisioner(world) => world.name(),
        }
    }

    pub(crate) fn about(&self) -> &str {
        match self {
            Self::Node(world) => world.about(),
            Self::Provisioner(world) => world.about(),
        }
    }

    pub(crate) fn bounds(&self) -> String {
        match self {
            Self::Node(world) => world.bounds(),
            Self::Provisioner(world) => world.bounds(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AnyGuard {
    Node(Guard),
    Provisioner(provision::Guard),
}

impl AnyGuard {
    /// Each guard, with a world in which its absence shows and the property that breaks there.
    pub(crate) fn all() -> Vec<(Self, &'static str, Property)> {
        let of_node = Demonstration::all().into_iter();
        let others = provision::Demonstration::all().into_iter();
        (of_node.map(|it| (Self::Node(it.guard), it.world, it.property)))
            .chain(others.map(|it| (Self::Provisioner(it.guard), it.world, it.property)))
            .collect()
    }

    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        let names = Self::all().into_iter().map(|(guard, ..)| guard.name());
        PossibleValuesParser::new(names).try_map(|name| {
            name.parse().map(Self::Node).or_else(|_| name.parse().map(Self::Provisioner))
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Node(guard) => guard.into(),
            Self::Provisioner(guard) => guard.into(),
        }
    }

    pub(crate) fn of_node(all: &[Self]) -> impl Iterator<Item = Guard> {
        all.iter().filter_map(|it| if let Self::Node(guard) = it { Some(*guard) } else { None })
    }

    pub(crate) fn of_provisioner(all: &[Self]) -> impl Iterator<Item = provision::Guard> {
        all.iter().filter_map(|it| if let Self::Provisioner(it) = it { Some(*it) } else { None })
    }
}
