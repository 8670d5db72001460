//! Unary gRPC calls over a Unix socket.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::net::UnixStream;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::host::resolve::by_descriptor;
use crate::tasks::root_cause;

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// What the kubelet accepts from a runtime.
const LARGEST_ANSWER: usize = 16 << 20;

/// One connection. It is never made again, so a peer that was not reached is told from a call that
/// broke off.
pub(crate) struct Connection(Grpc<Channel>);

impl Connection {
    pub(crate) async fn open(socket: &Path) -> io::Result<Self> {
        timeout(DIAL_TIMEOUT, Self::dial(socket)).await?
    }

    async fn dial(socket: &Path) -> io::Result<Self> {
        // Its path may be too long for a socket's address.
        let held = File::options().read(true).custom_flags(nix::libc::O_PATH).open(socket)?;
        let mut stream = Some(UnixStream::connect(by_descriptor(&held)).await?);
        let once = tower::service_fn(move |_| {
            let closed = || io::Error::from(io::ErrorKind::ConnectionReset);
            std::future::ready(stream.take().map(TokioIo::new).ok_or_else(closed))
        });
        let channel = Endpoint::from_static("http://localhost").connect_with_connector(once).await;
        let channel = channel.map_err(|error| io::Error::other(root_cause(&error)))?;
        Ok(Self(Grpc::new(channel).max_decoding_message_size(LARGEST_ANSWER)))
    }

    /// Calls `method`, which is written `/package.Service/Method`.
    pub(crate) async fn call<A: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        message: impl Message + 'static,
        limit: Duration,
    ) -> Result<A, Status> {
        let mut request = Request::new(message);
        request.set_timeout(limit);
        let call = async {
            self.0.ready().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
            self.0.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await
        };
        match timeout(limit, call).await {
            Ok(Ok(answer)) => Ok(answer.into_inner()),
            // A status with a cause was made here, not by the peer, whatever code it was given.
            Ok(Err(status)) if std::error::Error::source(&status).is_some() => {
                Err(Status::unavailable(root_cause(&status)))
            }
            Ok(Err(status)) => Err(status),
            Err(_) => Err(Status::deadline_exceeded(format!("no answer in {limit:?}"))),
        }
    }
}
