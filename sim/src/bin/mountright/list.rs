//! `mountright worlds` and `mountright guards`.

use serde_json::json;

use crate::either::{AnyGuard, AnyWorld};
use crate::{Exit, Failure, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn worlds(arguments: &Arguments) -> Result<Exit, Failure> {
    let worlds = AnyWorld::all_built_in().into_iter();
    if arguments.json {
        let entry = |(tier, world): (_, AnyWorld)| json!({"name": world.name(), "tier": tier, "about": world.about(), "bounds": world.bounds()});
        output::json(&worlds.map(entry).collect())?;
    } else {
        let rows = worlds
            .map(|(tier, world)| [world.name().into(), tier.to_string(), world.about().into()]);
        output::table(["WORLD", "TIER", "ABOUT"], rows.collect())?;
    }
    Ok(Exit::Fine)
}

pub(crate) fn guards(arguments: &Arguments) -> Result<Exit, Failure> {
    let all = AnyGuard::all().into_iter();
    let rows = all
        .map(|(guard, world, property)| [guard.name().into(), world.into(), property.to_string()]);
    if arguments.json {
        let entry = |[name, world, property]: [String; 3]| json!({"name": name, "world": world, "property": property});
        output::json(&rows.map(entry).collect())?;
    } else {
        output::table(["WITHOUT", "THIS WORLD", "BREAKS"], rows.collect())?;
    }
    Ok(Exit::Fine)
}
