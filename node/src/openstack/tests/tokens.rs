//! Getting tokens and renewing them.

use std::thread;

use mountright_model::ErrorKind::{Refused, Unavailable};
use serde_json::Value;

use super::server::{Reply, Server, fault};
use super::{Home, PASSWORD, delete};

fn tokens(server: &Server) -> Vec<String> {
    server.script().requests.iter().map(|it| it.headers["x-auth-token"].clone()).collect()
}

/// By this machine's clock the token expired years ago.
#[test]
fn one_token_serves_every_thread_whatever_our_clock_says() {
    let server = Server::plain();
    let cloud = server.cloud("");
    thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| cloud.call(&delete()).unwrap())))
    });
    assert_eq!(tokens(&server), ["token-1"; 4]);
}

#[test]
fn a_token_whose_time_is_up_is_not_sent_again() {
    let server = Server::plain();
    server.script().grant["expires_at"] = "2020-01-01T00:00:00.000001Z".into();
    let cloud = server.cloud("");
    (0..2).for_each(|_| drop(cloud.call(&delete()).unwrap()));
    assert_eq!(tokens(&server), ["token-1", "token-2"]);
}

#[test]
fn a_revoked_token_is_replaced_once() {
    let server = Server::plain();
    let cloud = server.cloud("");
    let revoked = || fault(401, "error", "The request you have made requires authentication.");
    server.answer([revoked()]);
    cloud.call(&delete()).unwrap();
    server.answer([revoked(), revoked()]);
    assert_eq!(cloud.call(&delete()).unwrap_err().kind(), Refused);
    assert_eq!(tokens(&server), ["token-1", "token-2", "token-2", "token-3"]);
}

#[test]
fn a_failed_login_makes_no_call_and_tells_no_password() {
    let server = Server::plain();
    let cloud = server.cloud("");
    for (refusal, kind, words) in [
        (fault(401, "error", &format!("Not {PASSWORD}.")), Refused, "are not accepted"),
        (fault(400, "error", &format!("Bad value {PASSWORD}.")), Refused, "400 Bad Request"),
        (fault(500, "error", PASSWORD), Unavailable, "500"),
        (Reply::Raw(String::new()), Unavailable, "closed"),
        (Reply::Json(201, Value::from(PASSWORD)), Unavailable, "not understood"),
    ] {
        server.script().refusals.push_back(refusal);
        let error = cloud.call(&delete()).unwrap_err();
        let text = format!("{error} {cloud:?}");
        assert_eq!(error.kind(), kind, "{text}");
        assert!(text.contains("Keystone") && text.contains(words), "{text}");
        assert!(!text.contains(PASSWORD), "{text}");
    }
    assert_eq!(server.lines(), [""; 0]);
}

#[test]
fn a_new_password_is_taken_up_at_the_next_login_and_a_broken_file_is_not() {
    let (server, home) = (Server::plain(), Home::new());
    server.script().grant["expires_at"] = "2020-01-01T00:00:00Z".into();
    let cloud = home.describe(&server.url, "").cloud();
    let passwords = ["", "clouds: {test: {auth: {password: new}}}", "clouds: {"].map(|text| {
        home.write("secure.yaml", text);
        cloud.call(&delete()).unwrap();
        server.script().logins.pop().unwrap()["auth"]["identity"]["password"]["user"]["password"]
            .take()
    });
    assert_eq!(passwords, [PASSWORD, "new", "new"]);
}
