//! The HTTP server, which serves the page's files, its calls, and a long poll for the state.

use std::convert::Infallible;
use std::net::TcpListener;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::{oneshot, watch};

use super::auth::{Admission, Auth, parameter};
use super::calls::Job;
use super::protocol::{CallResult, State};
use crate::channel::{Receiver, Sender, channel};

macro_rules! page {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/", $name))
    };
}

const INDEX: &str = page!("index.html");
const FILES: [(&str, &str, &str); 4] = [
    ("/page.js", "text/javascript; charset=utf-8", page!("bundle/page.js")),
    ("/page.css", "text/css; charset=utf-8", page!("bundle/page.css")),
    ("/icon.svg", "image/svg+xml", page!("icon.svg")),
    ("/licences.txt", TEXT, page!("bundle/licences.txt")),
];
const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
/// The limit on a request's head, and separately on its body.
const MAX_BYTES: usize = 64 << 10;
const MAX_POLL: Duration = Duration::from_secs(25);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

type Response = hyper::Response<Full<Bytes>>;

pub struct Server {
    jobs: Receiver<Job>,
    state: watch::Sender<(u64, Bytes)>,
}

struct Router {
    auth: Auth,
    policy: HeaderValue,
    jobs: Sender<Job>,
    state: watch::Receiver<(u64, Bytes)>,
}

impl Server {
    pub fn start(listener: TcpListener, auth: Auth) -> Result<Server> {
        let (sender, jobs) = channel()?;
        let (state, receiver) = watch::channel(Default::default());
        listener.set_nonblocking(true)?;
        let policy = HeaderValue::try_from(format!(
            "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; img-src 'self'; \
             connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
             require-trusted-types-for 'script'",
            auth.nonce
        ))?;
        let router = Arc::new(Router { auth, policy, jobs: sender, state: receiver });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        std::thread::Builder::new().spawn(move || runtime.block_on(router.serve(listener)))?;
        Ok(Server { jobs, state })
    }

    /// A descriptor that becomes readable when a job arrives.
    pub fn descriptor(&self) -> RawFd {
        self.jobs.descriptor()
    }

    /// The jobs that have arrived. If `waits` is true, waits briefly for the first.
    pub fn jobs(&self, waits: bool) -> impl Iterator<Item = Job> {
        let mut timeout = if waits { RETRY_INTERVAL } else { Duration::ZERO };
        std::iter::from_fn(move || self.jobs.receive(std::mem::take(&mut timeout)))
    }

    pub fn publish(&self, state: impl FnOnce(u64) -> State) {
        self.state.send_modify(|(version, text)| {
            *version += 1;
            *text = to_json(&state(*version));
        });
    }
}

fn to_json(value: &impl serde::Serialize) -> Bytes {
    serde_json::to_vec(value).expect("the protocol's types are JSON").into()
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

impl Router {
    async fn serve(self: Arc<Router>, listener: tokio::net::TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // The process may have run out of file descriptors, so try again later.
                tokio::time::sleep(RETRY_INTERVAL).await;
                continue;
            };
            let (router, _) = (self.clone(), stream.set_nodelay(true));
            let service = hyper::service::service_fn(move |request| router.clone().answer(request));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).max_buf_size(MAX_BYTES);
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(self: Arc<Router>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let mut response = match self.auth.check(request.uri(), request.headers()) {
            Admission::Allowed => self.route(request).await,
            Admission::RedirectWithToken => {
                let mut response = respond(StatusCode::SEE_OTHER, TEXT, "");
                let page = HeaderValue::try_from(format!("/?{}", self.auth.query()));
                response.headers_mut().extend(page.map(|page| (header::LOCATION, page)));
                response
            }
            Admission::NotLocal => {
                respond(StatusCode::FORBIDDEN, TEXT, "This serves only localhost.\n")
            }
            Admission::Unauthenticated => {
                let advice = "Open the whole address that clscope printed, with its token.\n";
                respond(StatusCode::UNAUTHORIZED, TEXT, advice)
            }
        };
        response.headers_mut().extend([
            (header::CONTENT_SECURITY_POLICY, self.policy.clone()),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
            (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        ]);
        Ok(response)
    }

    async fn route(&self, request: Request<Incoming>) -> Response {
        let file = FILES.into_iter().find(|(path, ..)| *path == request.uri().path());
        match (request.method(), request.uri().path(), file) {
            (&Method::GET, _, Some((_, kind, text))) => respond(StatusCode::OK, kind, text),
            (&Method::GET, "/", _) => {
                let page = INDEX.replace("$QUERY", &self.auth.query());
                let page = page.replace("$NONCE", &self.auth.nonce);
                respond(StatusCode::OK, "text/html; charset=utf-8", page)
            }
            (&Method::GET, "/state", _) => {
                let known = parameter(request.uri(), "after").and_then(|it| it.parse().ok());
                respond(StatusCode::OK, JSON, self.state_after(known.unwrap_or(0)).await)
            }
            (&Method::POST, "/call", _) => self.call(request.into_body()).await,
            _ => respond(StatusCode::NOT_FOUND, TEXT, "There is no such page.\n"),
        }
    }

    async fn state_after(&self, known: u64) -> Bytes {
        let mut state = self.state.clone();
        let _ = tokio::time::timeout(MAX_POLL, state.wait_for(|now| now.0 > known)).await;
        self.state.borrow().1.clone()
    }

    async fn call(&self, body: Incoming) -> Response {
        let Ok(body) = Limited::new(body, MAX_BYTES).collect().await else {
            let limit = format!("A call may have at most {MAX_BYTES} bytes.\n");
            return respond(StatusCode::PAYLOAD_TOO_LARGE, TEXT, limit);
        };
        let (call, (reply, answer)) = match serde_json::from_slice(&body.to_bytes()) {
            Ok(call) => (call, oneshot::channel()),
            Err(error) => return respond(StatusCode::BAD_REQUEST, TEXT, format!("{error}\n")),
        };
        self.jobs.send(Job { call, reply });
        let answer = match answer.await {
            Ok(Ok(value)) => CallResult::Value(value),
            Ok(Err(error)) => CallResult::Error(format!("{error:#}")),
            Err(_) => CallResult::Error("the debugger has ended".into()),
        };
        respond(StatusCode::OK, JSON, to_json(&answer))
    }
}
