//! Serving the control API. Each connection has a thread of its own, which does all that may block
//! and asks the main loop only what that can tell from memory.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Message;
use super::desk::{Grant, Question, Reply};
use crate::control::api::{self, Code, Failure, PodAnswer, PodRequest, PodState};
use crate::control::http::{self, Request};
use crate::holds::{HoldRecords, Holds};

/// Beyond this, callers would take the threads and descriptors that volumes need.
const MOST_CONNECTIONS: usize = 1024;
/// How soon a caller that gave up waiting is noticed.
const HANG_UP_POLL: Duration = Duration::from_secs(1);
/// How long to rest when no connection can be accepted, as for want of a descriptor.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Server {
    sender: Sender<Message>,
    holds: Holds,
    /// Locked for the whole of a hold or a release, so that memory and disk take them in one order.
    records: Mutex<HoldRecords>,
}

impl Server {
    pub(super) fn new(sender: Sender<Message>, holds: Holds, records: HoldRecords) -> Self {
        Self { sender, holds, records: Mutex::new(records) }
    }

    pub(super) fn run(self, listener: &UnixListener) {
        let server = Arc::new(self);
        for stream in listener.incoming() {
            if stream.and_then(|stream| server.admit(stream)).is_err() {
                thread::sleep(ACCEPT_PAUSE);
            }
        }
    }

    fn admit(self: &Arc<Self>, stream: UnixStream) -> io::Result<()> {
        if Arc::strong_count(self) > MOST_CONNECTIONS {
            let why = format!("the daemon already has {MOST_CONNECTIONS} connections");
            // So short an answer fits in a new socket's buffer.
            respond(&stream, Err(Code::Unavailable.because(why)));
            return Ok(());
        }
        let server = Arc::clone(self);
        let serve = move || {
            respond(&stream, http::read_request(&stream).and_then(|it| server.route(&it, &stream)));
        };
        thread::Builder::new().spawn(serve).map(drop)
    }

    fn route(&self, request: &Request, caller: &UnixStream) -> Result<String, Failure> {
        match request.path.as_str() {
            api::STATUS => {
                expect_method(request, "GET")?;
                self.ask(Some(caller), Question::Status).map(json)
            }
            api::WAIT => {
                let request = posted(request)?;
                self.ask(Some(caller), |reply| Question::Wait(request, reply)).map(json)
            }
            api::MOUNTS => {
                let request = posted(request)?;
                let bound = self.ask(Some(caller), |reply| Question::Mounts(request, reply))?;
                bound.look_up_devices().map(json)
            }
            api::HOLD => self.hold(posted(request)?).map(json),
            api::RELEASE => self.release(posted(request)?).map(json),
            path => Err(Code::NotFound.because(format!("there is no route {path}"))),
        }
    }

    /// The main loop puts the hold in force, in the turn in which it sees the pod ready. So it
    /// already keeps a teardown away while its record is being written.
    fn hold(&self, request: PodRequest) -> Result<PodAnswer, Failure> {
        let mut records = self.records();
        let (uid, name, grant) = self.ask(None, |reply| Question::Hold(request.pod, reply))?;
        if let Err(error) = records.write(&uid, &name) {
            if grant == Grant::New {
                // A record that stays only keeps the pod for longer.
                let _ = records.remove(&uid);
                self.holds.remove(&uid);
                let _ = self.sender.send(Message::Released(uid));
            }
            return Err(Code::Failed.because(format!("cannot record the hold on {name}: {error}")));
        }
        Ok(PodAnswer { pod: name.to_string(), uid: Some(uid), state: PodState::Held })
    }

    fn release(&self, request: PodRequest) -> Result<PodAnswer, Failure> {
        let mut records = self.records();
        let asked = request.pod.to_string();
        let Some((uid, name)) = self.ask(None, |reply| Question::FindHold(request.pod, reply))?
        else {
            return Ok(PodAnswer { pod: asked, uid: None, state: PodState::NotHeld });
        };
        let pod = name.map_or(asked, |name| name.to_string());
        records.remove(&uid).map_err(|error| {
            Code::Failed.because(format!("cannot remove the hold on {pod}: {error}"))
        })?;
        self.holds.remove(&uid);
        let _ = self.sender.send(Message::Released(uid.clone()));
        Ok(PodAnswer { pod, uid: Some(uid), state: PodState::Released })
    }

    fn records(&self) -> MutexGuard<'_, HoldRecords> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the main loop's answer, and if a `caller` is given, only while that is there.
    fn ask<T>(
        &self,
        caller: Option<&UnixStream>,
        question: impl FnOnce(Reply<T>) -> Question,
    ) -> Result<T, Failure> {
        let (sender, answers) = mpsc::channel();
        let interest = Arc::new(());
        let reply = Reply { sender, interest: Arc::downgrade(&interest) };
        let _ = self.sender.send(Message::Question(question(reply)));
        loop {
            match answers.recv_timeout(HANG_UP_POLL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) if !caller.is_some_and(has_hung_up) => {}
                Err(_) => return Err(Code::Unavailable.because("the daemon is stopping")),
            }
        }
    }
}

/// A caller that has only shut its sending side still wants its answer.
fn has_hung_up(caller: &UnixStream) -> bool {
    let mut watched = [PollFd::new(caller.as_fd(), PollFlags::empty())];
    poll(&mut watched, PollTimeout::ZERO) == Ok(1)
}

pub(super) fn expect_method(request: &Request, method: &str) -> Result<(), Failure> {
    if request.method == method {
        return Ok(());
    }
    Err(Code::WrongMethod.because(format!("{} takes {method}", request.path)))
}

fn posted<T: DeserializeOwned>(request: &Request) -> Result<T, Failure> {
    expect_method(request, "POST")?;
    serde_json::from_slice(&request.body)
        .map_err(|error| Code::BadRequest.because(format!("bad body: {error}")))
}

fn json(answer: impl Serialize) -> String {
    serde_json::to_string(&answer).expect("an answer is plain data")
}

fn respond(stream: &UnixStream, answer: Result<String, Failure>) {
    // A caller that has gone, or does not read, loses only its own answer.
    let _ = match answer {
        Ok(body) => http::respond(stream, "200 OK", &body),
        Err(failure) => http::respond(stream, failure.error.http_status(), &json(&failure)),
    };
}
