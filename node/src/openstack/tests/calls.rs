//! Answers, failures, paging and the catalogue.

use mountright_model::ErrorKind::{Changed, NoSpace, NotFound, Refused, Unavailable, Uncertain};
use mountright_model::{CloudCall, CloudReply, CloudStatus, InstanceId};
use serde_json::{Value, json};

use super::server::{Reply, Server, entry, fault};
use super::{delete, id};

fn volume(id: &str, owner: &str) -> Value {
    json!({
        "id": id, "name": null, "status": "available", "size": 1, "availability_zone": null,
        "metadata": {"owner": owner}, "attachments": [],
    })
}

fn page(volumes: &[Value], next: Option<&str>) -> Reply {
    let links: Vec<_> = next.iter().map(|it| json!({"rel": "next", "href": it})).collect();
    Reply::Json(200, json!({"volumes": volumes, "volumes_links": links}))
}

fn find() -> CloudCall {
    CloudCall::FindTagged("owner".into(), "a&b".into())
}

#[test]
fn only_a_clear_no_means_that_nothing_happened_and_nothing_is_tried_twice() {
    let server = Server::plain();
    let cloud = server.cloud("");
    let cases = [
        (fault(400, "badRequest", "no"), Refused),
        (fault(403, "forbidden", "no"), Refused),
        (fault(404, "itemNotFound", "no"), NotFound),
        (fault(409, "conflictingRequest", "no"), Refused),
        (fault(413, "overLimit", "no"), NoSpace),
        (Reply::Json(429, Value::Null), Refused),
        (fault(500, "computeFault", "no"), Uncertain),
        (Reply::Json(504, Value::Null), Uncertain),
        (Reply::Raw(String::new()), Uncertain),
        (Reply::Raw("HTTP/1.1 202 X\r\nContent-Length: 9\r\n\r\n{".into()), Uncertain),
        (Reply::Silence, Uncertain),
    ];
    for (turn, (reply, kind)) in cases.into_iter().enumerate() {
        server.answer([reply]);
        assert_eq!(cloud.call(&delete()).unwrap_err().kind(), kind, "case {turn}");
        assert_eq!(server.lines().len(), turn + 1);
    }
}

#[test]
fn an_error_has_the_clouds_words_on_one_line_and_no_token() {
    let server = Server::plain();
    server.answer([fault(400, "badRequest", "Volume status\nmust be available: token-1")]);
    let error = server.cloud("").call(&delete()).unwrap_err().to_string();
    assert_eq!(error, "Cinder: 400 Bad Request: Volume status must be available: ***");
}

#[test]
fn a_volume_is_absent_only_on_cinders_own_word() {
    let server = Server::plain();
    let read = |reply| {
        server.answer([reply]);
        server.cloud("").call(&CloudCall::Read(id())).map_err(|error| error.kind())
    };
    assert_eq!(read(fault(404, "itemNotFound", "no")), Ok(CloudReply::Absent));
    assert_eq!(read(Reply::Json(404, json!("<html>"))), Err(Refused));
    assert_eq!(read(Reply::Json(200, json!({}))), Err(Uncertain));
    server.script().refusals.push_back(fault(404, "itemNotFound", "no"));
    assert_eq!(read(Reply::Silence), Err(Unavailable));
}

#[test]
fn a_status_that_is_not_known_is_an_error_or_busy() {
    use CloudStatus::{Busy, Error, ErrorExtending, InUse};
    let server = Server::plain();
    let cloud = server.cloud("");
    let statuses = ["in-use", "error_extending", "error_restoring", "backing-up"].map(|status| {
        let mut volume = volume("v1", "");
        volume["status"] = status.into();
        server.answer([Reply::Json(200, json!({"volume": volume}))]);
        let Ok(CloudReply::Volume(volume)) = cloud.call(&CloudCall::Read(id())) else { panic!() };
        volume.status
    });
    assert_eq!(statuses, [InUse, ErrorExtending, Error, Busy]);
}

#[test]
fn every_page_is_read_and_from_the_catalogues_address() {
    let (server, other) = (Server::plain(), Server::plain());
    let link = |marker| format!("{}/v3/q/volumes/detail?limit=2&marker={marker}", other.url);
    server.answer([
        page(&[volume("v1", "a&b"), volume("v2", "other")], Some(&link("v2"))),
        page(&[volume("v3", "other"), volume("v4", "a&b")], Some(&link("v4"))),
        page(&[], None),
    ]);
    let Ok(CloudReply::Volumes(found)) = server.cloud("").call(&find()) else { panic!() };
    assert_eq!(found.iter().map(|it| it.id.as_str()).collect::<Vec<_>>(), ["v1", "v4"]);
    let first = "GET /v3/p/volumes/detail?metadata=%7B%22owner%22%3A%22a%26b%22%7D";
    let expected = ["", "&marker=v2", "&marker=v4"].map(|marker| format!("{first}{marker}"));
    assert_eq!(server.lines(), expected);
    assert_eq!(other.lines(), [""; 0]);
}

#[test]
fn a_list_that_cannot_be_read_to_its_end_is_a_failure() {
    let server = Server::plain();
    let start = || page(&[volume("v1", "a&b")], Some("?marker=v1"));
    let gone = fault(404, "itemNotFound", "Marker v1 could not be found.");
    for (second, kind) in [(gone, Changed), (start(), Uncertain), (page(&[], Some("?")), Uncertain)]
    {
        server.answer([start(), second]);
        assert_eq!(server.cloud("").call(&find()).unwrap_err().kind(), kind);
    }
}

#[test]
fn a_redirection_is_not_followed() {
    let (server, other) = (Server::plain(), Server::plain());
    server.answer([Reply::Raw(format!("HTTP/1.1 307 X\r\nLocation: {}\r\n\r\n", other.url))]);
    assert_eq!(server.cloud("").call(&delete()).unwrap_err().kind(), Refused);
    assert_eq!(other.lines(), [""; 0]);
}

#[test]
fn the_catalogue_is_searched_by_interface_and_region() {
    let server = Server::plain();
    let at = |path| format!("{}/{path}", server.url);
    server.script().grant["catalog"] = json!([
        entry("volumev2", "public", "one", &at("old/v2/p")),
        entry("volumev3", "public", "one", &at("one/v3/p/")),
        entry("volumev3", "internal", "one", &at("inner/v3/p")),
        entry("block-storage", "public", "two", &at("two")),
    ]);
    let cases = [
        ("region_name: one".into(), "one", "one"),
        ("region_name: two".into(), "two", "two"),
        ("interface: internalURL".into(), "inner", "one"),
        (
            format!("interface: internal, block_storage_endpoint_override: '{}'", at("own")),
            "own",
            "one",
        ),
    ];
    for (settings, path, region) in cases {
        let cloud = server.cloud(&settings);
        cloud.call(&delete()).unwrap();
        assert_eq!(server.lines().pop().unwrap(), format!("DELETE /{path}/v3/p/volumes/v1"));
        assert_eq!(cloud.region().unwrap(), region);
    }
    let list = CloudCall::ListAttachments(InstanceId::new("i").unwrap());
    for (settings, call, words) in [
        ("", delete(), r#"regions {"one", "two"}: choose one with region_name"#),
        ("region_name: three", delete(), r#"no public address for it in region "three""#),
        ("region_name: one", list, "Nova: the catalogue has no public address"),
    ] {
        let error = server.cloud(settings).call(&call).unwrap_err();
        assert!(error.kind() == Unavailable && error.to_string().contains(words), "{error}");
    }
}
