//! Serving `/metrics`, `/healthz` and `/readyz`. Nothing here runs until a client asks.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use super::desk::{Question, Reply};
use super::server::{ACCEPT_PAUSE, expect_method};
use super::{Message, spawn};
use crate::Host;
use crate::control::api::{Code, Failure};
use crate::control::http::{self, Request};
use crate::csi::Drivers;
use crate::metrics::{Metrics, Survey, Usages};

/// One more ends the oldest, so clients that dawdle cannot keep others out.
const MOST_CONNECTIONS: usize = 64;
/// A main loop that takes longer than this to answer is stuck.
const LOOP_PATIENCE: Duration = Duration::from_secs(5);
const TEXT: &str = "text/plain; charset=utf-8";

pub(super) struct Monitor {
    sender: Sender<Message>,
    metrics: Arc<Metrics>,
    drivers: Drivers,
    usages: Arc<Usages>,
}

impl Monitor {
    pub(super) fn new(
        sender: Sender<Message>,
        metrics: Arc<Metrics>,
        host: Arc<Host>,
        root: &Path,
    ) -> Self {
        let drivers = host.drivers().clone();
        Self { sender, drivers, usages: Usages::new(host, root.into(), metrics.clone()), metrics }
    }

    pub(super) fn start(self, address: SocketAddr) -> io::Result<()> {
        let listener = TcpListener::bind(address).map_err(|error| {
            io::Error::other(format!("the metrics address {address} cannot be used: {error}"))
        })?;
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        spawn(&self.sender.clone(), "serves the metrics", move |_| Arc::new(self).run(&listener))
    }

    fn run(self: Arc<Self>, listener: &TcpListener) {
        let mut open = VecDeque::new();
        for stream in listener.incoming() {
            if stream.and_then(|stream| self.admit(stream, &mut open)).is_err() {
                thread::sleep(ACCEPT_PAUSE);
            }
        }
    }

    fn admit(
        self: &Arc<Self>,
        stream: TcpStream,
        open: &mut VecDeque<Weak<TcpStream>>,
    ) -> io::Result<()> {
        open.retain(|stream| stream.strong_count() > 0);
        if open.len() >= MOST_CONNECTIONS
            && let Some(oldest) = open.pop_front().and_then(|stream| stream.upgrade())
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        // A thread whose connection was ended may still be waiting for the main loop.
        if Arc::strong_count(self) > 4 * MOST_CONNECTIONS {
            return Ok(());
        }
        let (monitor, stream) = (Arc::clone(self), Arc::new(stream));
        open.push_back(Arc::downgrade(&stream));
        thread::Builder::new().spawn(move || monitor.serve(&stream)).map(drop)
    }

    fn serve(&self, stream: &TcpStream) {
        // A client that has gone, or does not read, loses only its own answer.
        let _ = match http::read_request(stream).and_then(|request| self.route(&request)) {
            Ok((kind, body)) => http::respond_with(stream, "200 OK", kind, body.trim_end()),
            Err(it) => http::respond_with(stream, it.error.http_status(), TEXT, &it.message),
        };
    }

    /// The answer's media type and body.
    fn route(&self, request: &Request) -> Result<(&'static str, String), Failure> {
        expect_method(request, "GET")?;
        match request.path.split('?').next().unwrap_or_default() {
            "/metrics" => {
                let survey = ask(&self.sender, Question::Survey, LOOP_PATIENCE)?;
                let survey = Survey { sockets: self.drivers.sockets(), ..survey };
                let usages = self.usages.read(&survey.claims);
                Ok((prometheus::TEXT_FORMAT, self.metrics.render(&survey, &usages)))
            }
            "/healthz" => {
                ask(&self.sender, Question::Readiness, LOOP_PATIENCE).map(|_| (TEXT, "ok".into()))
            }
            "/readyz" => match ask(&self.sender, Question::Readiness, LOOP_PATIENCE)? {
                None => Ok((TEXT, "ok".into())),
                Some(why) => Err(Code::Unavailable.because(why)),
            },
            _ => Err(Code::NotFound.because("the routes are /metrics, /healthz and /readyz")),
        }
    }
}

fn ask<T>(
    main_loop: &Sender<Message>,
    question: fn(Reply<T>) -> Question,
    patience: Duration,
) -> Result<T, Failure> {
    let (sender, answers) = mpsc::channel();
    let _ = main_loop.send(Message::Question(question(Reply { sender, interest: Weak::new() })));
    answers.recv_timeout(patience).unwrap_or_else(|_| {
        Err(Code::Unavailable.because(format!("the main loop has not answered in {patience:?}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_main_loop_that_takes_no_message_is_unhealthy() {
        let (sender, _inbox) = mpsc::channel();
        let failure = ask(&sender, Question::Readiness, Duration::from_millis(1)).unwrap_err();
        assert_eq!(failure.error.http_status(), "503 Service Unavailable");
        assert_eq!(failure.message, "the main loop has not answered in 1ms");
    }
}
