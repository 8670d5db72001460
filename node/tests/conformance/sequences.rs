//! Generated sequences of effects, run on both kernels.

use std::cell::RefCell;
use std::fmt;

use mountright_model::{Effect, ErrorKind, Mode, Outcome, Path, Record, SourceId};
use mountright_sim::conformance::{Kernel, Refusal, Reply};
use nix::fcntl::{self, OFlag};
use nix::sys::stat;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::compare::{Aspect, Disagreement, Verdict, same, same_disks, same_state};
use crate::real::{Disks, Real};
use crate::sandbox::isolated_as_root;
use crate::situations::{Seen, Tally};
use crate::wishes::{self, Aim, Chooser, Wish};

/// The environment variables that say how many sequences to run, and which, with their defaults.
const SEQUENCES: (&str, u32) = ("MOUNTRIGHT_SEQUENCES", 400);
const SEED: (&str, u32) = ("MOUNTRIGHT_SEED", 0);

/// A mistake in the simulated kernel. Where it applies, it performs the effect in its own way.
pub(crate) type Flaw = fn(&mut Kernel, &Effect) -> Option<Reply>;

/// A sequence as far as it went, and the disagreement that ended it.
pub(crate) struct Counterexample {
    pub(crate) steps: Vec<String>,
    pub(crate) disagreement: Disagreement,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))?;
        self.disagreement.fmt(f)
    }
}

/// One sequence under way.
struct Run<'a> {
    kernel: Kernel,
    real: Real<'a>,
    flaw: Flaw,
    tally: &'a mut Tally,
    steps: Vec<String>,
}

impl<'a> Run<'a> {
    fn new(disks: &'a mut Disks, flaw: Flaw, tally: &'a mut Tally) -> Self {
        let (kernel, mut real) = (wishes::start(), Real::new(disks));
        real.stage(&Kernel::default(), &kernel);
        Self { kernel, real, flaw, tally, steps: Vec::new() }
    }

    fn grant(&mut self, wish: &Wish) -> Verdict {
        match wish {
            Wish::Effect(kind, dice) => {
                let effect = Chooser::new(dice, &self.kernel).effect(*kind);
                self.perform(&effect)?;
            }
            Wish::UnmountInUse(dice) => {
                let point = Chooser::new(dice, &self.kernel).path(&[Aim::MountPoint]);
                self.unmount_in_use(&point)?;
            }
            Wish::ToggleFull => {
                self.steps.push("fill or free the disk".into());
                let before = self.kernel.clone();
                self.kernel.toggle_full();
                self.real.stage(&before, &self.kernel);
            }
            Wish::Reboot => {
                self.steps.push("reboot".into());
                self.kernel.reboot();
                self.real.reboot();
            }
        }
        same_state(&self.kernel, &self.real)
    }

    fn perform(&mut self, effect: &Effect) -> Verdict {
        if !self.kernel.covers(effect) {
            *self.tally.left_out.entry(effect.kind()).or_default() += 1;
            return Ok(());
        }
        self.steps.push(format!("{effect:?}"));
        let (before, objects) = (self.kernel.clone(), wishes::objects());
        let reply = (self.flaw)(&mut self.kernel, effect).unwrap_or_else(|| {
            self.kernel.perform_in_order(effect, &objects, &self.real.order_of_removal(effect))
        });
        same(Aspect::Reply, &reply, &self.real.perform(effect, &objects))?;
        self.tally.count(&Seen { before: &before, effect, reply: &reply, after: &self.kernel });
        if matches!(effect, Effect::FormatDisk { .. }) {
            same_disks(&self.kernel, &self.real)?;
        }
        Ok(())
    }

    /// The simulation has no processes. It has a fault instead, by which an unmount answers `Busy`
    /// and changes nothing.
    fn unmount_in_use(&mut self, point: &Path) -> Verdict {
        let (effect, mut free) = (Effect::Unmount(point.clone()), self.kernel.clone());
        if free.perform(&effect, &wishes::objects()) != Ok(Outcome::Done) || free == self.kernel {
            return Ok(());
        }
        self.steps.push(format!("{effect:?}, while it is open"));
        let _open =
            fcntl::open(&self.real.path(point), OFlag::O_PATH, stat::Mode::empty()).unwrap();
        let (reply, kernel) = (&Err(Refusal::Kind(ErrorKind::Busy)), &self.kernel);
        same(Aspect::Reply, reply, &self.real.perform(&effect, &wishes::objects()))?;
        self.tally.count(&Seen { before: kernel, effect: &effect, reply, after: kernel });
        Ok(())
    }
}

/// Runs sequences until the kernels disagree, and shrinks that one.
pub(crate) fn search(
    disks: &mut Disks,
    flaw: Flaw,
    config: Config,
) -> Result<Tally, Box<Counterexample>> {
    let (disks, tally) = (RefCell::new(disks), RefCell::new(Tally::default()));
    let run = |wishes: &[Wish]| {
        let (disks, tally) = (&mut **disks.borrow_mut(), &mut *tally.borrow_mut());
        tally.sequences += 1;
        let mut run = Run::new(disks, flaw, tally);
        let verdict = wishes.iter().try_for_each(|wish| run.grant(wish));
        verdict.map_err(|disagreement| Box::new(Counterexample { steps: run.steps, disagreement }))
    };
    let result = TestRunner::new(config).run(&wishes::sequences(), |wishes| {
        run(&wishes).map_err(|found| TestCaseError::fail(found.to_string()))
    });
    match result {
        Ok(()) => Ok(tally.into_inner()),
        Err(TestError::Fail(reason, wishes)) => {
            Err(run(&wishes).err().unwrap_or_else(|| panic!("this did not happen again: {reason}")))
        }
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    }
}

/// The sequences of `cargo test`.
pub(crate) fn config() -> Config {
    let rng_seed = RngSeed::Fixed(SEED.1.into());
    Config { cases: SEQUENCES.1, rng_seed, failure_persistence: None, ..Config::default() }
}

fn setting((name, default): (&str, u32)) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn the_kernels_agree() {
    isolated_as_root(|_| {
        let (cases, rng_seed) = (setting(SEQUENCES), RngSeed::Fixed(setting(SEED).into()));
        let found =
            search(&mut Disks::default(), |_, _| None, Config { cases, rng_seed, ..config() });
        let tally = found.unwrap_or_else(|counterexample| panic!("\n{counterexample}"));
        crate::report("sequences", &tally.to_string());
        assert_eq!(tally.unreached(), [""; 0], "these were never reached");
    });
}

/// Runs `effects` on both kernels. The last must fail with `kind`, and no disk may change.
fn assert_refused(effects: &[Effect], kind: ErrorKind) {
    let (mut disks, mut tally) = Default::default();
    let mut run = Run::new(&mut disks, |_, _| None, &mut tally);
    effects.iter().for_each(|effect| run.perform(effect).unwrap());
    let reply = run.real.perform(effects.last().unwrap(), &wishes::objects());
    assert_eq!(reply, Err(Refusal::Kind(kind)));
    same_disks(&wishes::start(), &run.real).unwrap();
}

#[test]
fn a_record_is_not_written_over_a_disk() {
    isolated_as_root(|_| {
        let record = Record::Pod(SourceId::new("files").unwrap());
        let effect = Effect::WriteRecord(Path::host("/dev/two").unwrap(), record);
        assert_refused(&[effect], ErrorKind::Invalid);
    });
}

#[test]
fn a_device_whose_node_is_gone_has_no_path() {
    isolated_as_root(|_| {
        let (device, file) = (Path::host("/dev/two").unwrap(), Path::root().join("file"));
        let effects = [
            Effect::MakeFile(file.clone(), Mode(0o644)),
            Effect::BindDevice { device: device.clone(), target: file.clone() },
            Effect::RemoveFile(device),
            Effect::ResolveDevice(file),
        ];
        assert_refused(&effects, ErrorKind::NotFound);
    });
}
