//! As much of HTTP/1.1 as the API and the metrics need: one request to a connection, and bodies of known length.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use httparse::{EMPTY_HEADER, Header, Status};

use super::api::{Code, Failure};

const JSON: &str = "application/json";
const LONGEST_HEAD: usize = 16 << 10;
const LONGEST_BODY: usize = 1 << 20;
const MOST_HEADERS: usize = 64;
/// How long a client has to send its whole request, and again to take the whole answer.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) body: Vec<u8>,
}

/// A connection whose calls can be given a time limit.
pub(crate) trait Stream {
    fn receive(&self, buffer: &mut [u8], limit: Option<Duration>) -> io::Result<usize>;
    fn send(&self, buffer: &[u8], limit: Option<Duration>) -> io::Result<usize>;
}

macro_rules! impl_stream {
    ($($socket:ty),*) => {$(
        impl Stream for $socket {
            fn receive(&self, buffer: &mut [u8], limit: Option<Duration>) -> io::Result<usize> {
                self.set_read_timeout(limit)?;
                Read::read(&mut &*self, buffer)
            }

            fn send(&self, buffer: &[u8], limit: Option<Duration>) -> io::Result<usize> {
                self.set_write_timeout(limit)?;
                Write::write(&mut &*self, buffer)
            }
        }
    )*};
}

impl_stream!(UnixStream, TcpStream);

/// A stream with one deadline for all its calls, which a trickle of bytes cannot put off.
struct Hurried<'a> {
    stream: &'a dyn Stream,
    deadline: Option<Instant>,
}

pub(crate) fn read_request(stream: &dyn Stream) -> Result<Request, Failure> {
    let mut stream = Hurried::new(stream, PATIENCE);
    let mut bytes = Vec::new();
    loop {
        stream.read_more(&mut bytes)?;
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let end = match head.parse(&bytes[..bytes.len().min(LONGEST_HEAD)]) {
            Ok(Status::Complete(end)) => end,
            Ok(Status::Partial) if bytes.len() < LONGEST_HEAD => continue,
            Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                let limit = format!("{LONGEST_HEAD} bytes and {MOST_HEADERS} headers");
                return Err(Code::TooLarge.because(format!("a head may have at most {limit}")));
            }
            Err(error) => return Err(Code::BadRequest.because(format!("bad HTTP: {error}"))),
        };
        let length = body_length(head.headers)?;
        if header(head.headers, "expect").is_some() {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").map_err(cut_short)?;
        }
        let mut body = bytes[end..].to_vec();
        while body.len() < length {
            stream.read_more(&mut body)?;
        }
        body.truncate(length);
        let text = |part: Option<&str>| part.unwrap_or_default().to_owned();
        return Ok(Request { method: text(head.method), path: text(head.path), body });
    }
}

fn header<'a>(headers: &[Header<'a>], name: &str) -> Option<&'a [u8]> {
    headers.iter().find(|header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
}

fn body_length(headers: &[Header<'_>]) -> Result<usize, Failure> {
    if header(headers, "transfer-encoding").is_some() {
        return Err(Code::BadRequest.because("a body needs a Content-Length, and no encoding"));
    }
    let Some(text) = header(headers, "content-length") else { return Ok(0) };
    match str::from_utf8(text).ok().and_then(|text| text.parse().ok()) {
        Some(length) if length <= LONGEST_BODY => Ok(length),
        Some(_) => {
            Err(Code::TooLarge.because(format!("a body may have at most {LONGEST_BODY} bytes")))
        }
        None => Err(Code::BadRequest.because("Content-Length is not a length")),
    }
}

fn cut_short(error: io::Error) -> Failure {
    if is_timeout(&error) {
        Code::TooSlow.because(format!("the whole request must arrive within {PATIENCE:?}"))
    } else {
        Code::BadRequest.because(format!("the request was cut short: {error}"))
    }
}

pub(crate) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

pub(crate) fn respond(stream: &UnixStream, status: &str, json: &str) -> io::Result<()> {
    respond_with(stream, status, JSON, json)
}

/// Answers with `body`, which is of the media type `kind`, and a newline.
pub(crate) fn respond_with(
    stream: &dyn Stream,
    status: &str,
    kind: &str,
    body: &str,
) -> io::Result<()> {
    let answer = message(&format!("HTTP/1.1 {status}"), kind, body);
    Hurried::new(stream, PATIENCE).write_all(answer.as_bytes())
}

fn message(opening: &str, kind: &str, body: &str) -> String {
    let length = body.len() + 1;
    format!(
        "{opening}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}\n"
    )
}

/// Makes one call, which is a POST if it has a body. Returns the status and the answer's body.
pub(crate) fn call(
    stream: &UnixStream,
    path: &str,
    json: Option<&str>,
    patience: Duration,
) -> io::Result<(u16, Vec<u8>)> {
    let opening = |method| format!("{method} {path} HTTP/1.1\r\nHost: localhost");
    let request =
        json.map_or_else(|| opening("GET") + "\r\n\r\n", |it| message(&opening("POST"), JSON, it));
    let (mut stream, mut bytes) = (Hurried::new(stream, patience), Vec::new());
    // A refusal may come, and the connection close, before the whole request is sent.
    let sent = stream.write_all(request.as_bytes());
    let received = stream.read_to_end(&mut bytes);
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let mut head = httparse::Response::new(&mut headers);
    if let (Ok(Status::Complete(end)), Some(status)) = (head.parse(&bytes), head.code) {
        return Ok((status, bytes[end..].to_vec()));
    }
    sent.and(received)?;
    Err(io::Error::other("it closed the connection"))
}

impl<'a> Hurried<'a> {
    fn new(stream: &'a dyn Stream, patience: Duration) -> Self {
        Self { stream, deadline: Instant::now().checked_add(patience) }
    }

    fn time_left(&self) -> io::Result<Option<Duration>> {
        match self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(io::ErrorKind::TimedOut.into()),
            left => Ok(left),
        }
    }

    fn read_more(&mut self, bytes: &mut Vec<u8>) -> Result<(), Failure> {
        let mut chunk = [0; 4096];
        match self.read(&mut chunk) {
            Ok(0) => return Err(cut_short(io::ErrorKind::UnexpectedEof.into())),
            Ok(count) => bytes.extend(&chunk[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(cut_short(error)),
        }
        Ok(())
    }
}

impl Read for Hurried<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.receive(buffer, self.time_left()?)
    }
}

impl Write for Hurried<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        // The kernel starts the timeout anew for each piece of a long write.
        self.stream.send(&buffer[..buffer.len().min(16 << 10)], self.time_left()?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
