//! A stand-in for Keystone and the services behind it, which answers as it is told to.

use std::collections::{BTreeMap, VecDeque};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Cloud, Home};

pub(super) struct Server {
    pub(super) url: String,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub(super) struct Script {
    /// What logins are answered, before the usual token.
    pub(super) refusals: VecDeque<Reply>,
    /// The body of the usual token. The nth is called `token-n`.
    pub(super) grant: Value,
    /// What other requests are answered, before the usual 202.
    pub(super) replies: VecDeque<Reply>,
    pub(super) logins: Vec<Value>,
    pub(super) requests: Vec<Request>,
}

pub(super) enum Reply {
    Json(u16, Value),
    /// These bytes, and then the connection is closed.
    Raw(String),
    Silence,
}

pub(super) struct Request {
    /// The method and the target.
    pub(super) line: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Value,
}

pub(super) fn fault(code: u16, kind: &str, message: &str) -> Reply {
    Reply::Json(code, json!({kind: {"code": code, "message": message}}))
}

pub(super) fn entry(kind: &str, interface: &str, region: &str, url: &str) -> Value {
    json!({"type": kind, "endpoints": [{"interface": interface, "region_id": region, "url": url}]})
}

impl Server {
    pub(super) fn plain() -> Self {
        Self::start(None)
    }

    pub(super) fn start(tls: Option<ServerConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let grant = json!({
            "issued_at": "2020-01-01T00:00:00.000000Z",
            "expires_at": "2020-01-01T01:00:00.000000Z",
            "project": {"id": "p"},
            "catalog": [
                entry("volumev3", "public", "one", &format!("{url}/v3/p")),
                entry("compute", "public", "one", &format!("{url}/v2.1")),
            ],
        });
        let script = Arc::new(Mutex::new(Script { grant, ..Script::default() }));
        let (shared, tls) = (script.clone(), tls.map(Arc::new));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match tls.clone().map(|it| ServerConnection::new(it).unwrap()) {
                    Some(session) => serve(StreamOwned::new(session, stream), &shared),
                    None => serve(stream, &shared),
                };
            }
        });
        Self { url, script }
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub(super) fn answer(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script().replies.extend(replies);
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.script().requests.iter().map(|it| it.line.clone()).collect()
    }

    pub(super) fn cloud(&self, more: &str) -> Cloud {
        Home::new().describe(&self.url, more).cloud()
    }
}

fn serve(mut stream: impl Read + Write, script: &Mutex<Script>) -> Option<()> {
    let request = receive(&mut stream)?;
    let mut script = script.lock().unwrap();
    let reply = if request.line == "POST /v3/auth/tokens" {
        script.logins.push(request.body);
        let usual = Reply::Json(201, json!({"token": script.grant}));
        script.refusals.pop_front().unwrap_or(usual)
    } else {
        script.requests.push(request);
        script.replies.pop_front().unwrap_or(Reply::Json(202, Value::Null))
    };
    let token = format!("X-Subject-Token: token-{}", script.logins.len());
    drop(script);
    let text = match reply {
        Reply::Json(code, body) => {
            let length = body.to_string().len();
            format!("HTTP/1.1 {code} X\r\n{token}\r\nContent-Length: {length}\r\n\r\n{body}")
        }
        Reply::Raw(text) => text,
        Reply::Silence => return stream.read_exact(&mut [0]).ok(),
    };
    stream.write_all(text.as_bytes()).and_then(|()| stream.flush()).ok()
}

fn receive(stream: &mut impl Read) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).ok()?;
        head.extend(byte);
    }
    let head = String::from_utf8(head).ok()?;
    let line = head.lines().next()?.strip_suffix(" HTTP/1.1")?.into();
    let fields = head.lines().filter_map(|it| it.split_once(": "));
    let headers: BTreeMap<_, String> =
        fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request { line, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}
