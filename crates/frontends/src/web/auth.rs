//! Decides which requests the server accepts. An accepted request can change the program's memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, anyhow};
use constant_time_eq::constant_time_eq;
use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Uri};

pub struct Auth {
    token: String,
    /// A one-time secret for the browser's command line, which other users can read.
    ticket: String,
    is_ticket_spent: AtomicBool,
    /// The Content-Security-Policy nonce, which lets CodeMirror add its styles.
    pub nonce: String,
}

pub enum Admission {
    Allowed,
    /// The request had the one-time ticket, and is sent on to the address with the token.
    RedirectWithToken,
    NotLocal,
    Unauthenticated,
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub fn parameter<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

impl Auth {
    pub fn new() -> Result<Auth> {
        let (token, ticket, nonce) = (secret()?, secret()?, secret()?);
        Ok(Auth { token, ticket, nonce, is_ticket_spent: AtomicBool::new(false) })
    }

    pub fn query(&self) -> String {
        format!("token={}", self.token)
    }

    pub fn ticket_query(&self) -> String {
        format!("ticket={}", self.ticket)
    }

    pub fn check(&self, uri: &Uri, headers: &HeaderMap) -> Admission {
        let gives = |name, secret: &str| {
            parameter(uri, name)
                .is_some_and(|it| constant_time_eq(it.as_bytes(), secret.as_bytes()))
        };
        if !is_local(uri, headers) {
            Admission::NotLocal
        } else if gives("token", &self.token) {
            Admission::Allowed
        } else if gives("ticket", &self.ticket) && !self.is_ticket_spent.swap(true, Relaxed) {
            Admission::RedirectWithToken
        } else {
            Admission::Unauthenticated
        }
    }
}

/// Whether `Host` is a loopback name, and any `Origin` matches it. The port is not checked, because
/// an SSH tunnel may use another one.
fn is_local(uri: &Uri, headers: &HeaderMap) -> bool {
    let hosts: Vec<_> = headers.get_all(HOST).iter().map(|it| it.as_bytes()).collect();
    let (&[host], None) = (&hosts[..], uri.authority()) else { return false };
    let is_loopback = |host: Authority| {
        let names = ["127.0.0.1", "localhost", "[::1]"];
        !host.as_str().contains('@') && names.iter().any(|it| host.host().eq_ignore_ascii_case(it))
    };
    Authority::try_from(host).is_ok_and(is_loopback)
        && headers
            .get_all(ORIGIN)
            .iter()
            .all(|it| it.as_bytes().strip_prefix(b"http://") == Some(host))
}
