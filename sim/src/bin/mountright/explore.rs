//! `mountright explore`.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

use mountright_sim::{Check, Guard};
use stateright::Model;

use crate::{Exit, Failure, files, guard_parser, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A built-in world or a world file
    #[arg(value_name = "WORLD")]
    world: PathBuf,
    /// Switch this guard off (`mountright guards` lists them)
    #[arg(long, value_name = "GUARD", value_parser = guard_parser(), hide_possible_values = true)]
    without: Vec<Guard>,
    /// Listen on this port of 127.0.0.1; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 3000)]
    port: u16,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let world = files::read_world(&arguments.world)?;
    let name = world.name().to_owned();
    let model = arguments.without.iter().copied().fold(Check::new(world), Check::without).model();

    // The Explorer takes no listener, and panics if it cannot bind. So the port is tried first.
    let port = arguments.port;
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.local_addr())
        .map_err(|cause| {
            format!("cannot listen on 127.0.0.1:{port}: {cause}. Choose another port with --port")
        })?;
    // It would serve the working directory's `ui/app.js` and the like in place of its own.
    env::set_current_dir("/").map_err(|cause| format!("/: {cause}"))?;

    let server = thread::spawn(move || _ = model.checker().serve(address));
    while !server.is_finished() && TcpStream::connect(address).is_err() {
        thread::sleep(Duration::from_millis(10));
    }
    if !server.is_finished() {
        output::line(format_args!("Exploring {name} at http://{address}/ (Ctrl-C to stop)"))?;
    }
    // It serves until the process ends, so it returns only by a panic, which has been printed.
    _ = server.join();
    Err(format!("the Explorer on {address} has stopped").into())
}
