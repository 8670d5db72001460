//! The two sockets, and which method goes where.

use std::convert::Infallible;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use prost::Message;
use tokio::net::UnixListener;
use tonic::body::Body;
use tonic::codegen::tokio_stream::wrappers::UnixListenerStream;
use tonic::server::Grpc;
use tonic::transport::Server;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::authority;
use crate::call::Call;
use crate::driver::{Answer, Driver};

type HttpRequest = http::Request<Body>;
type HttpResponse = http::Response<Body>;

pub(crate) async fn serve(driver: Arc<Driver>) -> Result<(), Box<dyn Error>> {
    // A volume manager refuses a root that somebody else has begun to fill.
    let registry = driver.options.root_dir.join("plugins_registry");
    while !registry.is_dir() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let endpoint = driver.endpoint();
    fs::create_dir_all(endpoint.parent().ok_or("the endpoint has no folder")?)?;
    let node = listen(&endpoint)?;
    let registration = listen(&registry.join(format!("{}-reg.sock", driver.options.name)))?;
    let service = |is_registration| {
        let driver = Arc::clone(&driver);
        service_fn(move |request| {
            let driver = Arc::clone(&driver);
            async move {
                Ok::<_, Infallible>(if is_registration {
                    route_registration(&driver, request).await
                } else {
                    route_node(&driver, request).await
                })
            }
        })
    };
    tokio::try_join!(
        Server::builder().serve_with_incoming(service(false), node),
        Server::builder()
            .serve_with_incoming(service(true), registration.map_ok(authority::mended)),
    )?;
    Ok(())
}

fn listen(path: &Path) -> std::io::Result<UnixListenerStream> {
    let _ = fs::remove_file(path);
    UnixListener::bind(path).map(UnixListenerStream::new)
}

async fn route_registration(driver: &Driver, request: HttpRequest) -> HttpResponse {
    match request.uri().path().strip_prefix("/pluginregistration.Registration/") {
        Some("GetInfo") => unary(driver, request, Driver::plugin_info).await,
        Some("NotifyRegistrationStatus") => unary(driver, request, Driver::registered).await,
        _ => unary(driver, request, Driver::unknown_method).await,
    }
}

async fn route_node(driver: &Driver, request: HttpRequest) -> HttpResponse {
    match request.uri().path().strip_prefix("/csi.v1.Node/") {
        Some("NodeGetInfo") => unary(driver, request, Driver::node_info).await,
        Some("NodeGetCapabilities") => unary(driver, request, Driver::capabilities).await,
        Some("NodeStageVolume") => unary(driver, request, Driver::stage).await,
        Some("NodePublishVolume") => unary(driver, request, Driver::publish).await,
        Some("NodeUnpublishVolume") => unary(driver, request, Driver::unpublish).await,
        Some("NodeUnstageVolume") => unary(driver, request, Driver::unstage).await,
        Some("NodeExpandVolume") => unary(driver, request, Driver::expand).await,
        Some("NodeGetVolumeStats") => unary(driver, request, Driver::stats).await,
        _ => unary(driver, request, Driver::unknown_method).await,
    }
}

async fn unary<C, A>(
    driver: &Driver,
    request: HttpRequest,
    effect: fn(&Driver, &C) -> Answer<A>,
) -> HttpResponse
where
    C: Call + Message + Default + 'static,
    A: Message + 'static,
{
    let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    let method = method.as_str();
    let service = service_fn(|request: Request<C>| async move {
        Ok::<_, Status>(Response::new(driver.handle(method, request.get_ref(), effect).await?))
    });
    Grpc::new(ProstCodec::<A, C>::default()).unary(service, request).await
}
