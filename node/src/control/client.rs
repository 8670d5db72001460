//! The commands that ask a running daemon.

use std::fmt::Display;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::api::{
    self, Code, Failure, MountsRequest, PodAnswer, PodRef, PodRequest, Timeout, WaitRequest,
};
use super::oci::ContainerMounts;
use super::{http, socket};
use crate::daemon::Status;
use crate::process::{Exit, Format, print};

/// How long the daemon has to answer, beyond the time that a call asks it to wait.
const PATIENCE: Duration = Duration::from_secs(30);
/// `wait` often follows the daemon's start at once, and gives it this long to listen.
const START_PATIENCE: Duration = Duration::from_secs(2);
const START_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Client {
    pub(crate) root: PathBuf,
    pub(crate) format: Format,
}

/// An answer, and the JSON that it came as.
type Answer<T> = Result<(T, String), Failure>;

impl Client {
    pub(crate) fn status(&self) -> Exit {
        let stream = self.connect(Duration::ZERO);
        self.show(stream.and_then(|it| self.call(&it, api::STATUS, None, PATIENCE)), Status::exit)
    }

    pub(crate) fn wait(&self, request: &WaitRequest) -> Exit {
        let stream = self.connect(START_PATIENCE.min(request.timeout.0));
        self.post::<PodAnswer>(stream, api::WAIT, request, request.timeout)
    }

    pub(crate) fn mounts(&self, request: &MountsRequest) -> Exit {
        let stream = self.connect(Duration::ZERO);
        self.post::<ContainerMounts>(stream, api::MOUNTS, request, request.timeout)
    }

    pub(crate) fn hold(&self, pod: PodRef) -> Exit {
        self.change_hold(api::HOLD, pod)
    }

    pub(crate) fn release(&self, pod: PodRef) -> Exit {
        self.change_hold(api::RELEASE, pod)
    }

    fn change_hold(&self, route: &str, pod: PodRef) -> Exit {
        let stream = self.connect(Duration::ZERO);
        self.post::<PodAnswer>(stream, route, &PodRequest { pod }, Timeout(Duration::ZERO))
    }

    fn post<T: DeserializeOwned + Display>(
        &self,
        stream: Result<UnixStream, Failure>,
        route: &str,
        request: &impl Serialize,
        timeout: Timeout,
    ) -> Exit {
        let json = serde_json::to_string(request).expect("a request is plain data");
        let patience = timeout.0.saturating_add(PATIENCE);
        let answer = stream.and_then(|stream| self.call(&stream, route, Some(&json), patience));
        self.show::<T>(answer, |_| Exit::Fine)
    }

    fn connect(&self, patience: Duration) -> Result<UnixStream, Failure> {
        use io::ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
        let (start, root) = (Instant::now(), self.root.display());
        let message = loop {
            let error = match socket::connect(&self.root) {
                Ok(stream) => return Ok(stream),
                Err(error) => error,
            };
            if !matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused) {
                break format!("cannot reach the daemon on {root}: {error}");
            } else if start.elapsed() >= patience {
                break format!("no daemon is running on {root}; start `mountright-node run` there");
            }
            thread::sleep(START_POLL);
        };
        Err(Code::Unavailable.because(message))
    }

    fn call<T: DeserializeOwned>(
        &self,
        stream: &UnixStream,
        route: &str,
        json: Option<&str>,
        patience: Duration,
    ) -> Answer<T> {
        let unanswered = |why: &dyn Display| {
            let root = self.root.display();
            Code::Unavailable.because(format!("no answer from the daemon on {root}: {why}"))
        };
        let (status, body) = match http::call(stream, route, json, patience) {
            Err(error) if http::is_timeout(&error) => return Err(unanswered(&"it took too long")),
            result => result.map_err(|error| unanswered(&error))?,
        };
        if status != 200 {
            return Err(serde_json::from_slice(&body).unwrap_or_else(|error| unanswered(&error)));
        }
        let answer = serde_json::from_slice(&body).map_err(|error| unanswered(&error))?;
        Ok((answer, String::from_utf8_lossy(&body).into_owned()))
    }

    fn show<T: Display>(&self, answer: Answer<T>, exit: impl FnOnce(&T) -> Exit) -> Exit {
        match answer {
            Ok((answer, json)) => {
                print(&if self.format == Format::Json { json } else { answer.to_string() });
                exit(&answer)
            }
            Err(failure) => {
                tracing::error!("{failure}");
                if self.format == Format::Json {
                    print(&(serde_json::to_string(&failure).expect("it is plain data") + "\n"));
                }
                failure.error.exit()
            }
        }
    }
}
