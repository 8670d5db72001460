//! The API server, as its administrator sees it through `kubectl proxy`.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{PATIENCE, items, read, text};

pub(crate) struct Api {
    pub(super) socket: PathBuf,
    pub(super) audit_log: PathBuf,
}

fn collection(kind: &str) -> String {
    let group = match kind {
        "Node" | "PersistentVolume" => "api/v1",
        "CSIDriver" | "CSINode" | "VolumeAttachment" | "StorageClass" => "apis/storage.k8s.io/v1",
        "FlowSchema" | "PriorityLevelConfiguration" => "apis/flowcontrol.apiserver.k8s.io/v1",
        "RuntimeClass" => "apis/node.k8s.io/v1",
        "TokenReview" => "apis/authentication.k8s.io/v1",
        _ => "api/v1/namespaces/default",
    };
    format!("/{group}/{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" })
}

impl Api {
    /// The status code, and the body if it is JSON.
    pub(crate) fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let answer = self.exchange(method, path, body).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        let code = head.split(' ').nth(1).unwrap().parse().unwrap();
        (code, serde_json::from_str(body).unwrap_or_default())
    }

    fn exchange(&self, method: &str, path: &str, body: &Value) -> io::Result<String> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nUser-Agent: test\r\n\
             Content-Type: application/{format}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut answer) = (UnixStream::connect(&self.socket)?, String::new());
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer).map(|_| answer)
    }

    #[track_caller]
    fn expect(&self, method: &str, path: &str, body: &Value) -> Value {
        let (code, answer) = self.call(method, path, body);
        assert!(code < 300, "{method} {path}: {code} {}", answer["message"]);
        answer
    }

    #[track_caller]
    pub(crate) fn create(&self, object: &Value) -> Value {
        self.expect("POST", &collection(text(&object["kind"])), object)
    }

    pub(crate) fn find(&self, kind: &str, name: &str) -> Option<Value> {
        let (code, found) = self.call("GET", &format!("{}/{name}", collection(kind)), &Value::Null);
        (code == 200).then_some(found)
    }

    #[track_caller]
    pub(crate) fn get(&self, kind: &str, name: &str) -> Value {
        self.expect("GET", &format!("{}/{name}", collection(kind)), &Value::Null)
    }

    #[track_caller]
    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.expect("GET", &collection(kind), &Value::Null)["items"]).to_vec()
    }

    /// `name` may end in `/status`.
    #[track_caller]
    pub(crate) fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        self.expect("PATCH", &format!("{}/{name}", collection(kind)), patch)
    }

    /// A pod stays, terminating, until the node's agent has finished with it.
    #[track_caller]
    pub(crate) fn delete(&self, kind: &str, name: &str) {
        self.expect("DELETE", &format!("{}/{name}", collection(kind)), &Value::Null);
    }

    /// As an agent does once it has finished with the pod, or a user who does not wait for that.
    #[track_caller]
    pub(crate) fn remove_pod(&self, name: &str) {
        let at_once = json!({"gracePeriodSeconds": 0});
        self.expect("DELETE", &format!("{}/{name}", collection("Pod")), &at_once);
    }

    /// What the API server has logged of the node's requests.
    pub(crate) fn requests(&self) -> Vec<Value> {
        // A server that was killed may have left half a line.
        read(&self.audit_log).lines().flat_map(serde_json::from_str).collect()
    }

    pub(crate) fn volumes_in_use(&self) -> Vec<String> {
        let node = self.get("Node", "lab");
        items(&node["status"]["volumesInUse"]).iter().map(|name| text(name).to_owned()).collect()
    }

    /// The events with this reason about the object of this name.
    pub(crate) fn events(&self, name: &str, reason: &str) -> Vec<Value> {
        let fits = |it: &Value| it["involvedObject"]["name"] == name && it["reason"] == reason;
        self.list("Event").into_iter().filter(fits).collect()
    }
}
