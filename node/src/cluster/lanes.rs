//! The connections to the API server.
//!
//! Each Secret and ConfigMap has a watch, which over HTTP/1.1 costs both sides a handshake and a
//! connection. Over HTTP/2 they share one. But a server allows only so many streams on it, and a
//! request beyond those would wait for a watch to end. So requests are spread over *lanes*.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, DynBody};

/// An API server allows 100 streams by default. The rest is slack for those that are just closing.
const REQUESTS_PER_LANE: usize = 80;
/// A lane that has not begun an answer in this long may be dead or full, and gets no more requests.
const STALL: Duration = Duration::from_secs(5);
const PING_PERIOD: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// Longer than a watch, so that the next one finds the connection that this one used.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Lanes {
    connector: HttpsConnector<HttpConnector>,
    stall: Duration,
    /// Each request holds a reference to its lane until its answer has ended.
    open: Mutex<Vec<Arc<Lane>>>,
}

/// One connection, or one for each request if the server speaks only HTTP/1.1.
struct Lane {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    /// Whether its requests may share a connection. If so they take turns at finding it, or each
    /// request of a burst would open one.
    may_share: tokio::sync::Mutex<bool>,
}

impl Lanes {
    pub(super) fn new(connector: HttpsConnector<HttpConnector>) -> Self {
        Self { connector, stall: STALL, open: Mutex::default() }
    }

    pub(super) async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<Box<DynBody>>, Error> {
        let lane = self.choose();
        let chosen = Arc::downgrade(&lane);
        let mut answer = pin!(lane.send(request));
        if let Ok(answer) = tokio::time::timeout(self.stall, &mut answer).await {
            return answer;
        }
        self.open().retain(|it| Arc::as_ptr(it) != chosen.as_ptr());
        answer.await
    }

    /// The first with room, so that the last fall idle and close when there is less to follow.
    fn choose(&self) -> Arc<Lane> {
        let mut open = self.open();
        if let Some(lane) = open.iter().find(|it| Arc::strong_count(it) <= REQUESTS_PER_LANE) {
            return lane.clone();
        }
        let lane = Arc::new(Lane::new(self.connector.clone()));
        open.push(lane.clone());
        lane
    }

    fn open(&self) -> MutexGuard<'_, Vec<Arc<Lane>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lane {
    fn new(connector: HttpsConnector<HttpConnector>) -> Self {
        let mut client = Client::builder(TokioExecutor::new());
        client.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        client.http2_keep_alive_interval(PING_PERIOD).http2_keep_alive_timeout(PING_TIMEOUT);
        let client = client.pool_idle_timeout(IDLE_TIMEOUT).build(connector);
        Self { client, may_share: true.into() }
    }

    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Box<DynBody>>, Error> {
        let mut connection = capture_connection(&mut request);
        let is_shared = async {
            let found = connection.wait_for_connection_metadata().await;
            found.as_ref().is_none_or(|it| it.is_negotiated_h2())
        };
        let mut answer = self.client.request(request);
        let mut may_share = self.may_share.lock().await;
        let mut early = None;
        if *may_share {
            tokio::select! {
                biased;
                answer = &mut answer => early = Some(answer),
                is_shared = is_shared => *may_share = is_shared,
            }
        }
        drop(may_share);
        let answer = if let Some(answer) = early { answer } else { answer.await }?;
        let hold_lane = move |frame| {
            let _held = &self;
            frame
        };
        Ok(answer.map(|body| Box::new(body.map_frame(hold_lane).map_err(Into::into)) as _))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{TcpListener, TcpStream};

    use hyper_rustls::HttpsConnectorBuilder;
    use rustls::{ClientConfig, RootCertStore};

    use super::*;
    use crate::openstack::tls::provider;
    use crate::tasks::{Task, block_on};

    /// Lanes to a server that speaks HTTP/1.1, and answers when the test does.
    struct Bench {
        lanes: Arc<Lanes>,
        server: TcpListener,
    }

    impl Bench {
        fn new(stall: Duration) -> Self {
            let tls = ClientConfig::builder_with_provider(provider());
            let tls = tls.with_safe_default_protocol_versions().unwrap();
            let tls = tls.with_root_certificates(RootCertStore::empty());
            let https = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
            let connector = https.https_or_http().enable_all_versions().build();
            let lanes = Arc::new(Lanes { stall, ..Lanes::new(connector) });
            Self { lanes, server: TcpListener::bind("127.0.0.1:0").unwrap() }
        }

        /// Sends a request, and returns once the server has read it.
        fn ask(&self) -> (Task, TcpStream, tokio::sync::oneshot::Receiver<u16>) {
            let request = Request::get(format!("http://{}/", self.server.local_addr().unwrap()));
            let answer = self.lanes.clone().send(request.body(Body::empty()).unwrap());
            let (tell, status) = tokio::sync::oneshot::channel();
            let task = Task::spawn(async {
                let _ = tell.send(answer.await.unwrap().status().as_u16());
            });
            let (stream, _) = self.server.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            (task, stream, status)
        }
    }

    #[test]
    fn over_http_1_no_request_waits_for_another_and_a_full_lane_opens_the_next() {
        let bench = Bench::new(Duration::MAX);
        let mut watches: Vec<_> = (0..REQUESTS_PER_LANE).map(|_| bench.ask()).collect();
        assert_eq!(bench.lanes.open().len(), 1);
        watches.push(bench.ask());
        assert_eq!(bench.lanes.open().len(), 2);
    }

    #[test]
    fn a_lane_that_stalls_is_given_up_and_its_request_is_not() {
        let bench = Bench::new(Duration::from_millis(1));
        let (_task, mut stream, status) = bench.ask();
        let is_given_up = |_| {
            std::thread::sleep(Duration::from_millis(1));
            bench.lanes.open().is_empty()
        };
        assert!((0..60_000).any(is_given_up));
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        assert_eq!(block_on(status), Ok(204));
    }
}
