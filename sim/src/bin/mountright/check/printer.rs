//! Tells what each search found as it ends, and then sums up.

use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::HumanCount;
use mountright_sim::{Lead, Property, Report, Verdict, Violation};
use serde_json::{Value, json};

use super::{Agenda, Arguments, File};
use crate::either::AnyWorld;
use crate::{Exit, Failure, files, output};

pub(super) struct Printer<'a> {
    arguments: &'a Arguments,
    agenda: &'a Agenda,
    entries: Vec<Value>,
    tally: Vec<(Verdict, usize)>,
    /// Each lead's cause, with the property that it breaks and what it befalls.
    leads: BTreeSet<(String, (Property, String))>,
    /// Whether a story has been told. One is enough for a screen; the others are in their files.
    has_told: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(arguments: &'a Arguments, agenda: &'a Agenda) -> Self {
        let (entries, tally, leads) = Default::default();
        Self { arguments, agenda, entries, tally, leads, has_told: false }
    }

    fn say(&self, text: impl std::fmt::Display) -> Result<(), Failure> {
        if self.arguments.json { Ok(()) } else { output::line(text) }
    }

    pub(super) fn introduce(&self) -> Result<(), Failure> {
        self.agenda.notes.iter().try_for_each(|note| self.say(note))?;
        self.agenda
            .unchecked
            .iter()
            .try_for_each(|why| self.say(format_args!("NOT CHECKED: {why}")))?;
        if self.agenda.notes.is_empty() { Ok(()) } else { self.say("") }
    }

    pub(super) fn add(&mut self, world: &AnyWorld, report: &Report<File>) -> Result<(), Failure> {
        let width = self.agenda.worlds.iter().map(|world| world.name().len()).max().unwrap_or(0);
        let (name, verdict, states) = (
            world.name(),
            report.verdict.to_string(),
            HumanCount(report.states as u64).to_string(),
        );
        self.say(format_args!(
            "{name:width$}  {verdict:10} {states:>10} states  ({})",
            world.bounds()
        ))?;
        report.shortfall.iter().try_for_each(|why| self.say(format_args!("    {why}")))?;

        let mut violations = Vec::new();
        for violation in &report.violations {
            if !std::mem::replace(&mut self.has_told, true) {
                self.say(format_args!("\n{}", violation.story))?;
            }
            let path = self.save(world, violation);
            let Violation { property, steps, story, lead, .. } = violation;
            let finding = match lead {
                None => format!("breaks {property} in {steps} steps:"),
                Some(lead) => {
                    format!("lead: {} may break {property}{}\n         ", cause(lead), mark(lead))
                }
            };
            let replay = path
                .as_ref()
                .map_or("not saved".into(), |path| format!("mountright replay {path}"));
            self.say(format_args!("    {finding} {replay}"))?;
            self.leads.extend(
                lead.iter()
                    .map(|lead| (cause(lead) + mark(lead), (*property, world.about().to_owned()))),
            );
            violations.push(
                json!({"property": property, "steps": steps, "scenario": path, "story": story, "lead": lead}),
            );
        }
        self.tally.push((report.verdict, report.states));
        self.entries.push(json!({
            "name": name,
            "verdict": report.verdict,
            "states": report.states,
            "transitions": report.transitions,
            "bounds": world.bounds(),
            "shortfall": report.shortfall,
            "violations": violations,
        }));
        Ok(())
    }

    fn save(&self, world: &AnyWorld, violation: &Violation<File>) -> Option<String> {
        let Violation { property, scenario, .. } = violation;
        let without: String = scenario.without.iter().map(|guard| format!(".{guard}")).collect();
        let stem = format!("{}.{property}{without}", world.name());
        files::save(&self.arguments.out, &stem, &scenario.text)
    }

    fn sum_up_leads(&self) -> Result<(), Failure> {
        let leads = Vec::from_iter(&self.leads);
        leads.chunk_by(|a, b| a.0 == b.0).try_for_each(|alike| {
            let properties: BTreeSet<_> =
                alike.iter().map(|(_, (property, _))| <&str>::from(property)).collect();
            let places: BTreeSet<_> = alike.iter().map(|(_, (_, place))| place).collect();
            self.say(format_args!("\nLead: {}", alike[0].0))?;
            self.say(format_args!("    may break {}", Vec::from_iter(properties).join(", ")))?;
            places.into_iter().try_for_each(|place| self.say(format_args!("    for {place}")))
        })
    }

    pub(super) fn conclude(self, elapsed: Duration) -> Result<Exit, Failure> {
        let count = |verdict| self.tally.iter().filter(|(found, _)| *found == verdict).count();
        let (violated, incomplete, unchecked) =
            (count(Verdict::Violated), count(Verdict::Incomplete), self.agenda.unchecked.len());
        let states = HumanCount(self.tally.iter().map(|(_, states)| *states as u64).sum());
        let (exit, summary) = match (violated, incomplete, unchecked) {
            (0, 0, 0) => (Exit::Fine, "Every property holds, liveness included".to_owned()),
            (0, 0, _) => {
                (Exit::Incomplete, format!("Incomplete: {unchecked} thing(s) could not be checked"))
            }
            (0, ..) => (
                Exit::Incomplete,
                format!("Incomplete: {incomplete} world(s) not searched to the end"),
            ),
            _ => {
                let found = if self.arguments.profile.is_some() { "Leads" } else { "Violated" };
                let short = self.entries.iter().filter(|it| !it["shortfall"].is_null()).count();
                let rest = if short == 0 {
                    String::new()
                } else {
                    format!(", and {short} not searched to the end")
                };
                (Exit::Violation, format!("{found} in {violated} world(s){rest}"))
            }
        };
        self.sum_up_leads()?;
        let (worlds, seconds) = (self.tally.len(), elapsed.as_secs_f64());
        self.say(format_args!("\n{summary}. {worlds} world(s), {states} states, {seconds:.1} s."))?;
        if self.arguments.json {
            output::json(
                &json!({"worlds": self.entries, "notes": self.agenda.notes, "unchecked": self.agenda.unchecked}),
            )?;
        }
        Ok(exit)
    }
}

fn cause(lead: &Lead) -> String {
    format!("the lack of {}", Vec::from_iter(lead.guards.iter().map(<&str>::from)).join(" and "))
}

fn mark(lead: &Lead) -> &'static str {
    if lead.reproduced { " [reproduced on kubelet 1.34]" } else { "" }
}
