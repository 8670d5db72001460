//! `mountright explore`, over HTTP.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const WORLD: &str = "
version: 1
name: small
pods: {web: {start: running, writes: [cache]}}
volumes: {cache: {kind: memory}}
user: [[delete pod web]]
reach: [web is deleted and web is running]
";

struct Explorer {
    process: Child,
    address: SocketAddr,
}

fn explore(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mountright"));
    command.arg("explore").args(arguments.split(' '));
    command
}

impl Explorer {
    /// Serves [`WORLD`] from a folder that also has a `ui/app.js` of its own.
    fn start(flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("small.yaml"), WORLD).unwrap();
        fs::create_dir(folder.path().join("ui")).unwrap();
        fs::write(folder.path().join("ui/app.js"), "// another project's").unwrap();
        let mut command = explore(&format!("small.yaml --port 0{flags}"));
        let mut process = command.current_dir(&folder).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let explorer = Self { process, address: line.split('/').nth(2).unwrap().parse().unwrap() };
        assert!(explorer.get("/app.js").contains("function App()"));
        explorer
    }

    fn request(&self, method: &str, path: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        write!(stream, "{method} {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    fn get(&self, path: &str) -> String {
        let (status, body) = self.request("GET", path);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// Searches the whole world, and returns the path to what was found of a property, if anything.
    fn discovery(&self, name: &str) -> Option<String> {
        assert_eq!(self.request("POST", "/.runtocompletion").0, 200);
        let statuses = (0..1200).map(|_| {
            sleep(Duration::from_millis(50));
            self.json("/.status")
        });
        let status = statuses.into_iter().find(|status| status["done"] == true).unwrap();
        let properties = status["properties"].as_array().unwrap();
        properties.iter().find(|it| it[1] == name).unwrap()[2].as_str().map(str::to_owned)
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// The lines of a text, with each run of spaces made one.
fn lines(text: &Value) -> Vec<String> {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.as_str().unwrap().lines().map(squeeze).collect()
}

#[test]
fn states_and_actions_are_in_words() {
    let explorer = Explorer::start("");
    let start = lines(&explorer.json("/.states")[0]["state"]);
    for line in ["cache in pod web mounted certain; ready", "containers of web: running"] {
        assert!(start.contains(&line.into()), "{line}: {start:#?}");
    }
    let next = &explorer.json("/.states/0")[0];
    assert_eq!(next["action"], "delete pod web");
    let outcome = lines(&next["outcome"]);
    for line in
        ["Pod web is deleted.", "pod web absent; running wanted; ready (behind)", "- pod web"]
    {
        assert!(outcome.contains(&line.into()), "{line}: {outcome:#?}");
    }
}

#[test]
fn a_search_reaches_the_situations_and_breaks_nothing() {
    let explorer = Explorer::start("");
    assert!(explorer.discovery("web is deleted and web is running").is_some());
    assert_eq!(explorer.discovery("no-teardown-under-containers"), None);
}

#[test]
fn without_a_guard_the_counterexample_says_what_breaks() {
    let explorer = Explorer::start(" --without wait-for-containers");
    let path = explorer.discovery("no-teardown-under-containers").unwrap();
    let (stem, last) = path.rsplit_once('/').unwrap();
    let end = &explorer.json(&format!("/.states/{stem}"))[last.parse::<usize>().unwrap()];
    let said = "This breaks no-teardown-under-containers: the containers of pod web still run";
    assert!(end["outcome"].as_str().unwrap().contains(said), "{end}");
}

#[test]
fn it_listens_on_loopback_alone_and_outlives_bad_requests() {
    let explorer = Explorer::start("");
    assert_eq!(explorer.address.ip().to_string(), "127.0.0.1");
    // A listener on every address would hold this one too.
    #[cfg(target_os = "linux")]
    TcpListener::bind(("127.0.0.2", explorer.address.port())).unwrap();
    for path in ["/.states/7", "/.states/0/99", "/.states/x", "/nothing"] {
        assert_eq!(explorer.request("GET", path).0, 404, "{path}");
    }
    assert!(explorer.get("/").contains("Stateright Explorer"));
}

#[test]
fn a_busy_port_or_an_unknown_world_is_exit_2() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    for (world, cause) in [
        ("memory", format!("error: cannot listen on 127.0.0.1:{port}: Address already in use")),
        ("no-such-world", "no-such-world".into()),
    ] {
        let ran = explore(&format!("{world} --port {port}")).output().unwrap();
        let stderr = String::from_utf8(ran.stderr).unwrap();
        assert!(ran.status.code() == Some(2) && stderr.contains(&cause), "{stderr}");
        assert!(ran.stdout.is_empty());
    }
}

#[test]
fn its_help_has_an_example() {
    let help = String::from_utf8(explore("--help").output().unwrap().stdout).unwrap();
    assert!(help.contains("Example:\n  mountright explore csi-attached"), "{help}");
}
