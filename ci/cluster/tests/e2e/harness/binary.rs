//! Where the programs under test are.

/// A binary of the workspace, which the script that runs the tests has built.
pub(crate) fn binary(name: &str) -> String {
    let deps = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    deps.with_file_name(name).display().to_string()
}
