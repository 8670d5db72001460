//! `mountright worlds` and `mountright guards`.

use mountright_sim::{Demonstration, World};
use serde_json::json;

use crate::{Exit, Failure, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn worlds(arguments: &Arguments) -> Result<Exit, Failure> {
    let worlds = World::all_built_in().into_iter();
    if arguments.json {
        let entry = |(tier, world): (_, World)| json!({"name": world.name(), "tier": tier, "about": world.about(), "bounds": world.bounds()});
        output::json(&worlds.map(entry).collect())?;
    } else {
        let rows = worlds
            .map(|(tier, world)| [world.name().into(), tier.to_string(), world.about().into()]);
        output::table(["WORLD", "TIER", "ABOUT"], rows.collect())?;
    }
    Ok(Exit::Fine)
}

pub(crate) fn guards(arguments: &Arguments) -> Result<Exit, Failure> {
    let all = Demonstration::all().into_iter();
    let rows =
        all.map(|shown| [shown.guard.to_string(), shown.world.into(), shown.property.to_string()]);
    if arguments.json {
        let entry = |[name, world, property]: [String; 3]| json!({"name": name, "world": world, "property": property});
        output::json(&rows.map(entry).collect())?;
    } else {
        output::table(["WITHOUT", "THIS WORLD", "BREAKS"], rows.collect())?;
    }
    Ok(Exit::Fine)
}
