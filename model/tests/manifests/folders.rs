//! Which entries of a folder are read.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::{fs, process};

use mountright_model::manifests::{is_manifest_name, list_folder};

use super::*;

#[test]
fn dot_files_and_backups_are_no_manifests() {
    for name in ["a.yaml", "a.b.yml", "A.JSON"] {
        assert!(is_manifest_name(name.as_ref()), "{name}");
    }
    for name in [
        ".a.yaml",
        ".#a.yaml",
        "#a.yaml#",
        "a.yaml~",
        "a.yaml.swp",
        "a.yaml.bak",
        "4913",
        "README.md",
        "",
    ] {
        assert!(!is_manifest_name(name.as_ref()), "{name}");
    }
}

#[test]
fn a_listing_is_sorted_follows_links_and_leaves_out_what_is_no_file() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name| dir.path().join(name);
    fs::create_dir(at("folder.yaml")).unwrap();
    for name in ["z.yaml", "a.json", "a.json~", "folder.yaml/inner.yaml"] {
        fs::write(at(name), "").unwrap();
    }
    assert!(process::Command::new("mkfifo").arg(at("pipe.yaml")).status().unwrap().success());
    symlink("folder.yaml/inner.yaml", at("link.yaml")).unwrap();
    symlink("pipe.yaml", at("link-to-pipe.yaml")).unwrap();
    symlink("gone", at("dangling.yaml")).unwrap();
    assert_eq!(
        list_folder(dir.path()).unwrap(),
        ["a.json", "dangling.yaml", "link.yaml", "z.yaml"].map(at)
    );
}

#[test]
fn what_cannot_be_read_is_an_error_and_not_empty() {
    let dir = tempfile::tempdir().unwrap();
    let gone = dir.path().join("gone");
    for error in [list_folder(&gone).unwrap_err(), ManifestFile::read(&gone).unwrap_err()] {
        assert_eq!(
            (error.file(), error.line(), error.io_kind()),
            (&*gone, None, Some(ErrorKind::NotFound))
        );
    }
}
