//! A private mount namespace for each test, and the binary under test inside it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use mountright_node::{Host, Objects, Runtime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Set only in the copy of the test that runs inside the namespace.
const SCRATCH: &str = "MOUNTRIGHT_TEST_SCRATCH";
const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `test` in a new mount namespace, and unless we are root, a new user namespace.
pub(crate) fn isolated<F: FnOnce(&Sandbox)>(test: F) {
    if let Some(dir) = env::var_os(SCRATCH) {
        return test(&Sandbox::enter(dir.into()));
    }
    // A process with threads cannot enter a user namespace, so the test starts itself again.
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().canonicalize().unwrap();
    let output = Command::new("unshare")
        .args(if is_real_root() { None } else { Some("--map-root-user") })
        .args(["--mount", "--propagation", "private"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", test_name::<F>(), "--nocapture"])
        .env(SCRATCH, &dir)
        .env("PATH", format!("{}/bin:{}", dir.display(), search_path()))
        .output()
        .expect("these tests need `unshare` from util-linux");
    let Ran { code, out, log } = output.into();
    assert!(code == 0 && out.contains("1 passed"), "{out}{log}");
}

/// As [`isolated`], for a test that needs loop devices or FUSE.
pub(crate) fn isolated_as_root<F: FnOnce(&Sandbox)>(test: F) {
    if is_real_root() {
        return isolated(test);
    }
    let name = test_name::<F>();
    assert!(env::var_os("CI").is_none(), "{name} needs real root, and CI may not skip it");
    // Written past the test harness, which would swallow it.
    let _ = io::stderr().write_all(format!("skipping {name}: it needs real root\n").as_bytes());
}

/// The name of the test in which the closure `F` is written.
fn test_name<F>() -> &'static str {
    let (_crate, path) = std::any::type_name::<F>().split_once("::").unwrap();
    path.trim_end_matches("::{{closure}}")
}

fn is_real_root() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map").unwrap();
    fs::metadata("/proc/self").unwrap().uid() == 0 && map.contains("4294967295")
}

/// The current directory: a tmpfs with `manifests/` and `bin/` in it. The root is `root/`.
pub(crate) struct Sandbox {
    pub(crate) dir: PathBuf,
}

/// A process that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) log: String,
}

/// A process that is killed when dropped.
pub(crate) struct Running(pub(crate) Child);

impl Sandbox {
    fn enter(dir: PathBuf) -> Self {
        sh(&format!("mount -t tmpfs -o nosuid scratch '{}'", dir.display()));
        env::set_current_dir(&dir).unwrap();
        sh("mkdir manifests bin");
        Self { dir }
    }

    /// Writes `manifests/NAME.yaml`.
    pub(crate) fn put(&self, name: &str, text: &str) {
        fs::write(format!("manifests/{name}.yaml"), text).unwrap();
    }

    pub(crate) fn delete(&self, name: &str) {
        fs::remove_file(format!("manifests/{name}.yaml")).unwrap();
    }

    /// Puts a shell script first on the `PATH` of the binary and of a [`Host`], but not of [`sh`].
    pub(crate) fn fake_tool(&self, name: &str, script: &str) {
        let path = self.dir.join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `mountright-node run`, under a umask that would spoil any mode not set on purpose.
    pub(crate) fn command(&self, manifests: &str, flags: &[&str]) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", "umask 077; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_mountright-node")]);
        command.args(["run", "--root-dir", "root", "--manifests", manifests]).args(flags);
        command
    }

    /// Runs with `--once`, and expects the exit code `code`.
    #[track_caller]
    pub(crate) fn once(&self, flags: &[&str], code: i32) -> Ran {
        let ran = Ran::from(self.command("manifests", flags).arg("--once").output().unwrap());
        assert_eq!(ran.code, code, "{}{}", ran.out, ran.log);
        ran
    }

    /// Starts the daemon, and waits until it has read the manifests.
    #[track_caller]
    pub(crate) fn start(&self) -> Running {
        let mut command = self.command("manifests", &["--json"]);
        command.stdout(File::create("status").unwrap()).stderr(File::create("log").unwrap());
        let daemon = Running(command.spawn().unwrap());
        eventually(|| read("status").contains(r#""manifestsRead":true"#));
        daemon
    }

    /// Runs a command that talks to the daemon, expects the exit code `code`, and gives up in time.
    #[track_caller]
    pub(crate) fn ask(&self, arguments: &[&str], code: i32) -> Ran {
        let mut command = Command::new("timeout");
        command.arg(PATIENCE.as_secs().to_string()).arg(env!("CARGO_BIN_EXE_mountright-node"));
        let ran = Ran::from(command.args(arguments).args(["--root-dir", "root"]).output().unwrap());
        assert_eq!(ran.code, code, "{arguments:?}: {}{}\n{}", ran.out, ran.log, read("log"));
        ran
    }

    /// The loop devices whose backing files are under the root: each one's name, and that file.
    pub(crate) fn pins(&self) -> Vec<(String, String)> {
        let root = format!("{}/root/", self.dir.display());
        let pin = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            let backing = read(entry.path().join("loop/backing_file"));
            let backing = backing.trim_end().strip_prefix(&root)?.to_owned();
            Some((entry.file_name().into_string().ok()?, backing))
        };
        let mut pins: Vec<_> = fs::read_dir("/sys/block").unwrap().filter_map(pin).collect();
        pins.sort_by(|left, right| left.1.cmp(&right.1));
        pins
    }

    /// The interpreter alone.
    pub(crate) fn host(&self, objects: &Objects) -> Host {
        fs::create_dir_all("root").unwrap();
        Host::new(File::open("root").unwrap(), objects.clone(), Runtime::Unknown)
    }

    /// The mounts under the root, sorted: place, flags, type, source and the filesystem's options.
    pub(crate) fn mounts(&self) -> Vec<String> {
        let root = format!("{}/root/", self.dir.display());
        let table =
            String::from_utf8_lossy(&fs::read("/proc/self/mountinfo").unwrap()).into_owned();
        let describe = |line: &str| {
            let fields: Vec<_> = line.split(' ').collect();
            let place = fields[4].strip_prefix(&root)?;
            Some(format!("{place} {} {}", fields[5], line.split_once(" - ")?.1))
        };
        let mut mounts: Vec<_> = table.lines().filter_map(describe).collect();
        mounts.sort();
        mounts
    }
}

/// Loop devices outlive the namespace, so those that a test leaves are detached.
impl Drop for Sandbox {
    fn drop(&mut self) {
        for (name, _) in self.pins() {
            let mut losetup = Command::new("losetup");
            let _ =
                losetup.env("PATH", search_path()).args(["-d", &format!("/dev/{name}")]).status();
        }
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Self { code, out: text(&output.stdout), log: text(&output.stderr) }
    }
}

impl Running {
    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id().try_into().unwrap()), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit_code(mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Where the real tools are. Inside the namespace, `PATH` has the fake ones before them.
fn search_path() -> String {
    let path = env::var("PATH").unwrap();
    match path.split_once(':').filter(|_| env::var_os(SCRATCH).is_some()) {
        Some((_fakes, real)) => real.to_owned(),
        None => format!("{path}:/usr/sbin:/sbin"),
    }
}

/// Runs a shell script that must succeed, and returns what it printed.
#[track_caller]
pub(crate) fn sh(script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("PATH", search_path()).env("LC_ALL", "C");
    let ran = Ran::from(shell.output().unwrap());
    assert_eq!(ran.code, 0, "{script}\n{}", ran.log);
    ran.out.trim_end().to_owned()
}

/// A file's text, or nothing if it cannot be read.
pub(crate) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

pub(crate) fn exists(path: impl AsRef<Path>) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Kind, mode and path of all that is in `dir`, with the changing names of versions made `..V`.
pub(crate) fn tree(dir: &str) -> String {
    let find = r"find . -mindepth 1 -printf '%y %m %P %l\n'";
    let tidy = r"sed -E 's/\.\.[0-9]{4}(_[0-9]{2}){5}\.[0-9]+/..V/; s/ $//'";
    sh(&format!("cd '{dir}'; {find} | {tidy} | sort -k3"))
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened; the log:\n{}", read("log"));
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits until the daemon has logged `text`.
#[track_caller]
pub(crate) fn await_log(text: &str) {
    eventually(|| read("log").contains(text));
}

/// Waits for longer than the daemon takes to believe a deletion.
pub(crate) fn let_deletions_happen() {
    thread::sleep(Duration::from_millis(500));
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
