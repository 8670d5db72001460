//! Simulated kernels that are wrong, each as a careless model would be. All must be caught.

use mountright_model::{AtMount, Effect, ErrorKind, Mode, MountOptions, Outcome};
use mountright_sim::conformance::{Body, Filesystem, Kernel, Refusal, Reply};
use proptest::test_runner::Config;

use crate::compare::Aspect;
use crate::real::Disks;
use crate::sandbox::isolated_as_root;
use crate::sequences::{Flaw, config, search};
use crate::wishes::objects;

/// Each with what gives it away.
const FLAWS: [(&str, Flaw, Aspect); 9] = [
    ("an unmount takes the whole stack", unmounts_the_stack, Aspect::MountTable),
    ("a removal misses a bind from the same filesystem", enters_own_binds, Aspect::Reply),
    ("a bound file can be removed", removes_bound_files, Aspect::Reply),
    ("a busy unmount is deferred", hides_busy_mounts, Aspect::Reply),
    ("ELOOP is ENOTDIR", confuses_errors, Aspect::Reply),
    ("a umask applies", applies_a_umask, Aspect::Tree),
    ("a tmpfs has no options", drops_options, Aspect::MountTable),
    ("a record is never written", writes_nothing, Aspect::Tree),
    ("a pin has no loop device", pins_nothing, Aspect::LoopDevices),
];

const BUSY: Reply = Err(Refusal::Kind(ErrorKind::Busy));

fn perform(kernel: &mut Kernel, effect: &Effect) -> Reply {
    kernel.perform(effect, &objects())
}

/// Where `effect` would answer `reply`, it answers `instead` and does nothing.
fn misreport(kernel: &Kernel, effect: &Effect, reply: &Reply, instead: Reply) -> Option<Reply> {
    (perform(&mut kernel.clone(), effect) == *reply).then_some(instead)
}

fn unmounts_the_stack(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::Unmount(point) = effect else { return None };
    let stack = kernel.mounts().into_iter().filter(|mount| mount.point == *point);
    let replies: Vec<_> = stack.map(|_| perform(kernel, effect)).collect();
    replies.into_iter().next()
}

fn enters_own_binds(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::RemoveTree(top, removal, AtMount::Stop) = effect else { return None };
    let mounts: Vec<_> = kernel.mounts().into_iter().filter(|it| it.point == *top).collect();
    let is_own = matches!(&mounts[..], [only] if only.filesystem == Filesystem::Root);
    is_own.then(|| perform(kernel, &Effect::RemoveTree(top.clone(), *removal, AtMount::Unchecked)))
}

fn removes_bound_files(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::RemoveFile(path) = effect else { return None };
    let is_file = matches!(kernel.tree().get(path)?.body, Body::File(..));
    misreport(kernel, effect, &BUSY, Ok(Outcome::Done)).filter(|_| is_file)
}

fn hides_busy_mounts(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::Unmount(_) = effect else { return None };
    misreport(kernel, effect, &BUSY, Ok(Outcome::Done))
}

fn confuses_errors(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    misreport(kernel, effect, &Err(Refusal::Loop), Err(Refusal::Kind(ErrorKind::NotADirectory)))
}

fn applies_a_umask(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::MakeDirs(path, mode) = effect else { return None };
    Some(perform(kernel, &Effect::MakeDirs(path.clone(), Mode(mode.0 & !0o022))))
}

fn drops_options(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::MountMemory(target, _) = effect else { return None };
    Some(perform(kernel, &Effect::MountMemory(target.clone(), MountOptions::default())))
}

fn writes_nothing(kernel: &mut Kernel, effect: &Effect) -> Option<Reply> {
    let Effect::WriteRecord(path, _) = effect else { return None };
    let succeeds = perform(&mut kernel.clone(), effect).is_ok();
    succeeds.then(|| perform(kernel, &Effect::MakeFile(path.clone(), Mode(0o644))))
}

fn pins_nothing(_: &mut Kernel, effect: &Effect) -> Option<Reply> {
    matches!(effect, Effect::PinDevice(_)).then_some(Ok(Outcome::Done))
}

#[test]
fn a_wrong_simulated_kernel_is_caught() {
    isolated_as_root(|_| {
        let mut disks = Disks::default();
        for (name, flaw, aspect) in FLAWS {
            let found = search(&mut disks, flaw, Config { max_shrink_iters: 0, ..config() }).err();
            let found = found.unwrap_or_else(|| panic!("nobody noticed that {name}"));
            assert_eq!(found.disagreement.aspect, aspect, "{name}:\n{found}");
        }
    });
}
