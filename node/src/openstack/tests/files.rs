//! `clouds.yaml`, `secure.yaml` and the variables.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::server::Server;
use super::{Cloud, Home, PASSWORD, Sources, delete};

fn login(server: &Server, cloud: Result<Cloud, String>) -> Value {
    cloud.unwrap().call(&delete()).unwrap();
    server.script().logins.pop().unwrap()["auth"].take()
}

fn by_password(password: &str) -> Value {
    let user = json!({"name": "ann", "domain": {"name": "Default"}, "password": password});
    json!({
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": "shop", "domain": {"id": "default"}}},
    })
}

#[test]
fn a_password_comes_from_secure_yaml_then_clouds_yaml_then_the_environment() {
    let (server, home) = (Server::plain(), Home::new());
    let file = format!(
        "\u{feff}# From the dashboard.\r
cache: {{expiration_time: 60}}
common: &common
  auth_url: {}/v3/
  user_domain_name: Default
clouds:
  other: {{profile: vendor, regions: [a, {{name: b}}]}}
  test:
    identity_api_version: 3
    verify: true
    auth:
      <<: *common
      username: ann
      project-name: shop
      project_domain_id: default
",
        server.url
    );
    let open = || home.open("test", &[("OS_PASSWORD", "variable"), ("OS_PROJECT_ID", "another")]);
    home.write("clouds.yaml", &file);
    assert_eq!(login(&server, open()), by_password("variable"));
    home.write("clouds.yaml", &format!("{file}      password: 0123\n"));
    assert_eq!(login(&server, open()), by_password("0123"));
    home.write("secure.yml", "clouds: {test: {auth: {password: 'pa$$ ${word}'}}}");
    assert_eq!(login(&server, open()), by_password("pa$$ ${word}"));
}

#[test]
fn the_environment_alone_describes_a_cloud() {
    let server = Server::plain();
    let variables = [
        ("OS_AUTH_URL", server.url.as_str()),
        ("OS_USERNAME", "ann"),
        ("OS_PASSWORD", PASSWORD),
        ("OS_USER_DOMAIN_NAME", "Default"),
        ("OS_TENANT_NAME", "shop"),
        ("OS_PROJECT_DOMAIN_ID", "default"),
    ];
    assert_eq!(login(&server, Home::new().open("envvars", &variables)), by_password(PASSWORD));
}

#[test]
fn an_application_credential_is_sent_without_a_scope() {
    let (server, home) = (Server::plain(), Home::new());
    for (key, sent) in [
        ("id", json!({"id": "c", "secret": "s"})),
        ("name", json!({"name": "c", "user": {"id": "u"}, "secret": "s"})),
    ] {
        let more = format!("application_credential_{key}: c, application_credential_secret: s");
        let identity =
            json!({"methods": ["application_credential"], "application_credential": sent});
        let cloud = home.describe(&server.url, &more).open("test", &[]);
        assert_eq!(login(&server, cloud), json!({"identity": identity}));
    }
}

#[test]
fn the_usual_folders_are_searched_in_order() {
    let folders = |variables: &[(&str, &str)]| {
        Sources::usual(variables.iter().map(|&(name, it)| (name.into(), it.into())).collect())
            .folders
    };
    let around = |own| [".", own, "/etc/openstack"].map(PathBuf::from);
    assert_eq!(folders(&[("HOME", "/h"), ("XDG_CONFIG_HOME", "")]), around("/h/.config/openstack"));
    assert_eq!(folders(&[("HOME", "/h"), ("XDG_CONFIG_HOME", "/x")]), around("/x/openstack"));
}

#[test]
fn a_file_that_is_named_must_exist() {
    let home = Home::new();
    assert!(home.open("test", &[]).unwrap_err().contains("there is no clouds.yaml"));
    home.describe("https://keystone.invalid", "");
    for variable in ["OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"] {
        let error = home.open("test", &[(variable, &home.path("typo"))]).unwrap_err();
        assert!(error.contains("typo cannot be read"), "{error}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_never_quoted() {
    let home = Home::new();
    let auth = |fields| format!("clouds: {{test: {{auth: {{password: {PASSWORD}, {fields}}}}}}}");
    let url = "auth_url: 'https://keystone.invalid'";
    let whole = |more| auth(format!("{url}, user_id: u, project_id: p, {more}"));
    for (text, words) in [
        (String::new(), r#"has no cloud "test", only []"#),
        ("clouds: {tset: {}}".into(), r#"has no cloud "test", only ["tset"]"#),
        (format!("clouds:\n  test:\n    auth: {PASSWORD}\n"), "clouds.yaml:3: this is not"),
        (format!("clouds:\n  test:\n    password: *{PASSWORD}\n"), "clouds.yaml:3: this is not"),
        ("#".repeat(2 << 20), "larger than 1 MiB"),
        (auth(String::new()), r#"cloud "test": auth_url is missing"#),
        (auth("auth_url: keystone.invalid".into()), "auth_url is not of the form"),
        (auth(format!("auth_url: 'https://u:{PASSWORD}@keystone.invalid'")), "not of the form"),
        (auth("auth_url: 'https://keystone.invalid/v2.0'".into()), "version 3 is needed"),
        (auth(url.into()), "username is missing"),
        (auth(format!("{url}, username: u")), "user_domain_name or user_domain_id is missing"),
        (auth(format!("{url}, user_id: u")), "project_name or project_id is missing"),
        (whole("auth_type: v3oidcpassword"), "is not supported"),
        (whole("auth_type: v3applicationcredential"), "application_credential_secret is missing"),
        (whole("interface: private"), "is not public, internal or admin"),
        (whole("verify: perhaps"), "verify must be true or false"),
    ] {
        let error = home.write("clouds.yaml", &text).open("test", &[]).unwrap_err();
        assert!(error.starts_with(&home.path("clouds.yaml")) && error.contains(words), "{error}");
        assert!(!error.contains(PASSWORD), "{error}");
    }
}
