//! Running tools such as `blkid`, `mkfs` and `mount` on an open device or directory.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use mountright_model::ErrorKind;
use nix::errno::Errno;
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::SigSet;
use nix::sys::stat::{self, Mode};

use super::fault::{Fault, Result};
use super::resolve::by_descriptor;

const LONGEST_OUTPUT: u64 = 64 << 10;
const LONGEST_COMPLAINT: usize = 400;
/// A secret longer than this is not part of another word by chance.
const LONGEST_COINCIDENCE: usize = 3;

/// Starts tools so that each keeps the root locked until it ends, whatever becomes of us.
#[derive(Clone, Copy)]
pub(super) struct Tools<'a> {
    root: BorrowedFd<'a>,
    secrets: &'a [&'a str],
}

/// A tool that has ended by itself.
pub(super) struct Ended {
    program: String,
    pub(super) code: u8,
    pub(super) output: String,
    complaint: String,
}

impl<'a> Tools<'a> {
    pub(super) fn new(root: BorrowedFd<'a>) -> Self {
        Self { root, secrets: &[] }
    }

    /// Keeps `secrets` out of the errors, which quote what a tool printed.
    pub(super) fn hiding(self, secrets: &'a [&'a str]) -> Self {
        Self { secrets, ..self }
    }

    /// Runs `program` from `PATH`, with the path of the descriptor `device` as its last argument.
    pub(super) fn run(self, program: &str, arguments: &[&str], device: impl AsFd) -> Result<Ended> {
        let mut command = Command::new(program);
        command.args(arguments).arg(by_descriptor(&device));
        self.await_end(program, command, device.as_fd())
    }

    /// Runs a program that works on no device.
    pub(super) fn run_alone(self, program: &str, arguments: &[&str]) -> Result<Ended> {
        let mut command = Command::new(program);
        command.args(arguments);
        self.await_end(program, command, self.root)
    }

    fn await_end(self, program: &str, mut command: Command, held: BorrowedFd<'_>) -> Result<Ended> {
        // Not pipes: if we were killed, the next line that it printed would kill a `mkfs` too.
        let (output, errors) = (memory_file()?, memory_file()?);
        command.env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        // Nor should an interrupt from our terminal reach it.
        command.process_group(0);
        hand_over(&mut command, [self.root.as_raw_fd(), held.as_raw_fd()]);

        let status = command.status().map_err(|error| {
            Fault::new(ErrorKind::Unavailable, format_args!("cannot run {program}: {error}"))
        })?;
        let code = status.code().and_then(|code| u8::try_from(code).ok());
        let code = code.ok_or_else(|| Fault::other(format_args!("{program} ended by {status}")))?;
        let errors = self.secrets.iter().fold(text(errors)?, |text, secret| redact(&text, secret));
        let mut complaint = errors.split_whitespace().collect::<Vec<_>>().join(" ");
        complaint.truncate(complaint.floor_char_boundary(LONGEST_COMPLAINT));
        Ok(Ended { program: program.to_owned(), code, output: text(output)?, complaint })
    }
}

impl Ended {
    pub(super) fn success(&self) -> Result<()> {
        if self.code == 0 { Ok(()) } else { Err(self.failure()) }
    }

    pub(super) fn failure(&self) -> Fault {
        let Self { program, code, complaint, .. } = self;
        let separator = if complaint.is_empty() { "" } else { ": " };
        Fault::other(format_args!("{program} exited with code {code}{separator}{complaint}"))
    }
}

/// Replaces `secret`, but not inside a longer word or number: the 3 of `vers=3` is in many.
fn redact(text: &str, secret: &str) -> String {
    let (mut redacted, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_in_a_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() > LONGEST_COINCIDENCE || !is_in_a_word {
            redacted.extend([&text[copied..start], "<redacted>"]);
            copied = end;
        }
    }
    redacted + &text[copied..]
}

/// Lets the child keep `descriptors`, and undoes our own signal mask and umask in it.
#[expect(unsafe_code, reason = "only the child, after the fork, may clear close-on-exec")]
fn hand_over(command: &mut Command, descriptors: [RawFd; 2]) {
    let prepare = move || -> io::Result<()> {
        for descriptor in descriptors {
            // SAFETY: `F_SETFD` takes no pointer, and the caller holds the descriptor open.
            Errno::result(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) })?;
        }
        stat::umask(Mode::S_IWGRP | Mode::S_IWOTH);
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `prepare` makes only async-signal-safe calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

fn memory_file() -> nix::Result<File> {
    memfd_create("tool-output", MFdFlags::MFD_CLOEXEC).map(File::from)
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
