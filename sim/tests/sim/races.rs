//! The table in `docs/races.md` is true.

use std::collections::BTreeSet;
use std::fs;

use mountright_engine::Guard;
use mountright_sim::{Property, Scenario};
use strum::VariantArray;

use crate::repository;

/// A row of the table that has a scenario.
struct Race {
    property: Property,
    guard: Option<Guard>,
    file: String,
}

fn code(cell: &str) -> &str {
    let inner = cell.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.unwrap_or_else(|| panic!("{cell} is not a name in backticks"))
}

fn race(row: &str) -> Option<Race> {
    let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
    let [_, property, guard, scenario] = cells[..] else { panic!("not four cells: {row}") };
    let property = Property::VARIANTS.iter().find(|it| it.to_string() == code(property));
    let property = *property.unwrap_or_else(|| panic!("no such property: {row}"));
    let guard = (!guard.starts_with("None"))
        .then(|| code(guard).parse().unwrap_or_else(|_| panic!("no such guard: {row}")));
    let Some((_, link)) = scenario.split_once("](../scenarios/") else {
        assert_eq!(guard, None, "no scenario shows the guard: {row}");
        return None;
    };
    Some(Race { property, guard, file: link.trim_end_matches(')').into() })
}

fn table() -> Vec<Race> {
    let page = fs::read_to_string(repository("docs/races.md")).unwrap();
    // The first two lines are the heading and its rule.
    page.lines().filter(|line| line.starts_with('|')).skip(2).filter_map(race).collect()
}

#[test]
fn the_table_of_known_races_is_true() {
    let races = table();
    let files = fs::read_dir(repository("scenarios")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(
        races.iter().map(|race| race.file.clone()).collect::<BTreeSet<_>>(),
        names.filter(|name| name.starts_with("race-")).collect()
    );

    for Race { property, guard, file } in races {
        let scenario = Scenario::read(repository("scenarios").join(&file)).unwrap();
        assert_eq!(scenario.guards_off(), [], "{file}");
        let replay = scenario.replay().unwrap();
        assert!(replay.passed(), "{file}:\n{}", replay.transcript);
        let outcome = replay.transcript.rsplit_once("as it does on every fair schedule");
        assert!(
            outcome.is_some_and(|(_, after)| after.contains("As expected")),
            "{file} must settle on every schedule, and then expect something"
        );

        if let Some(guard) = guard {
            let replay = scenario.without(guard).replay().unwrap();
            assert!(
                replay.broken.contains(&property),
                "{file} does not break {property} without {guard}:\n{}",
                replay.transcript
            );
        }
    }
}
