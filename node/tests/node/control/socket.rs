//! The socket, and HTTP on it.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{BINARY, SOCKET, ask};
use crate::fixtures::{MEMORY, pod};
use crate::sandbox::{Running, assert_has, eventually, exists, isolated, sh};

fn send(request: &str) -> UnixStream {
    let mut stream = UnixStream::connect(SOCKET).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    // The daemon may refuse it before it is all sent.
    let _ = stream.write_all(request.as_bytes());
    stream
}

fn answer(mut stream: UnixStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

fn post(route: &str, body: &str) -> String {
    format!("POST /v1/{route} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn the_socket_is_private_and_works_under_a_root_too_long_for_its_address() {
    isolated(|node| {
        let root = format!("{}/{}", node.dir.display(), "long/".repeat(60));
        let mut run = Command::new(BINARY);
        run.args(["run", "--manifests", "manifests", "--root-dir", &root]);
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let _daemon = Running(run.spawn().unwrap());
        let socket = format!("{root}mountright/control.sock");
        eventually(|| exists(&socket));
        assert_eq!(sh(&format!("stat -c '%F %a' {socket}")), "socket 600");
        assert_eq!(sh(&format!("{BINARY} wait web --root-dir {root}")), "default/web: ready");
    });
}

#[test]
fn curl_can_make_the_calls() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let _daemon = node.start();
        let curl = |rest: &str| {
            sh(&format!(
                "curl -qsS --noproxy '*' --unix-socket {SOCKET} http://localhost/v1/{rest}"
            ))
        };
        let ready = r#"{"pod":"default/web","uid":"web","state":"ready"}"#;
        assert_eq!(curl(r#"wait -d '{"pod": "web", "timeoutSeconds": 9.5}'"#), ready);
        let held = curl(r#"hold -H 'Expect: 100-continue' -d '{"pod": "web"}'"#);
        assert_eq!(held, ready.replace("ready", "held"));
        assert_eq!(curl("status") + "\n", ask("status --json", 0).out);
    });
}

#[test]
fn a_bad_or_oversized_request_gets_its_status_and_a_reason() {
    isolated(|node| {
        let _daemon = node.start();
        let head = |header: &str| format!("POST /v1/hold HTTP/1.1\r\n{header}\r\n\r\n");
        let cases = [
            ("\0\0 nonsense\r\n\r\n".into(), 400, "bad HTTP"),
            ("GET /v2/status HTTP/1.0\r\n\r\n".into(), 404, "there is no route /v2/status"),
            ("GET /v1/hold HTTP/1.1\r\n\r\n".into(), 405, "/v1/hold takes POST"),
            (post("hold", &"[".repeat(9000)), 400, "bad body"),
            (post("hold", r#"{"pod": "a", "force": 1}"#), 400, "unknown field `force`"),
            (post("wait", r#"{"pod": "a", "timeoutSeconds": -1}"#), 400, "cannot be negative"),
            (post("wait", r#"{"pod": "a", "timeoutSeconds": 0}"#), 409, "timedOut"),
            (head("Content-Length: 5"), 400, "cut short"),
            (head("Content-Length: -1"), 400, "not a length"),
            (head("Transfer-Encoding: chunked"), 400, "needs a Content-Length"),
            (post("hold", &" ".repeat(2 << 20)), 413, "at most 1048576 bytes"),
            (head(&format!("A: {}", "a".repeat(1 << 20))), 413, "at most 16384 bytes"),
        ];
        for (request, status, reason) in cases {
            let stream = send(&request);
            stream.shutdown(Shutdown::Write).unwrap();
            let answer = answer(stream);
            assert_has(&answer, &format!("HTTP/1.1 {status} "));
            assert_has(&answer, reason);
        }
        ask("status", 0);
    });
}

#[test]
fn a_connection_beyond_the_limit_is_refused_while_volumes_go_on() {
    isolated(|node| {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
        let _daemon = node.start();
        let waiters: Vec<_> = (0..1024).map(|_| send(&post("wait", r#"{"pod": "web"}"#))).collect();
        assert_has(&ask("status", 2).log, "the daemon already has 1024 connections");
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        for waiter in waiters {
            assert_has(&answer(waiter), r#""state":"ready""#);
        }
        ask("status", 0);
    });
}

#[test]
fn silent_slow_and_departed_clients_hold_up_nothing_and_are_let_go() {
    isolated(|node| {
        let daemon = node.start();
        let threads = || fs::read_dir(format!("/proc/{}/task", daemon.0.id())).unwrap().count();
        let at_rest = threads();
        let silent: Vec<_> = (0..50).map(|_| send("")).collect();
        drop(send(&post("wait", r#"{"pod": "never", "timeoutSeconds": 1e300}"#)));
        let mut slow = send("GET /v1/status HTTP/1.1\r\nA: ");

        node.put("web", &pod("web", &[("mem", MEMORY)]));
        ask("wait web", 0);
        ask("hold web", 0);
        slow.write_all(b"a").expect("the others were served only after it");
        eventually(|| {
            thread::sleep(Duration::from_millis(50));
            slow.write_all(b"a").is_err()
        });
        for stream in silent.into_iter().chain([slow]) {
            assert_has(&answer(stream), "HTTP/1.1 408 ");
        }
        eventually(|| threads() <= at_rest);
    });
}
