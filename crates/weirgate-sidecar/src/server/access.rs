//! The access log.

use std::{net::SocketAddr, time::Instant};

use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, Version};

use crate::logs::ACCESS;

/// One request's line, written when this is dropped. It leaves out the query, which often holds secrets.
pub(super) struct Entry {
    began: Instant,
    client: SocketAddr,
    method: Method,
    uri: Uri,
    version: Version,
    status: Option<StatusCode>,
    rule: Option<HeaderValue>,
    grpc_status: Option<HeaderValue>,
    pub(super) bytes: usize,
}

impl Entry {
    pub(super) fn new<B>(request: &Request<B>, client: SocketAddr) -> Self {
        let (method, uri, version) = (request.method().clone(), request.uri().clone(), request.version());
        Self {
            began: Instant::now(),
            client,
            method,
            uri,
            version,
            status: None,
            rule: None,
            grpc_status: None,
            bytes: 0,
        }
    }

    pub(super) fn head<B>(&mut self, response: &Response<B>) {
        self.status = Some(response.status());
        self.rule = response.headers().get("weirgate-rule").cloned();
        self.trailers(response.headers());
    }

    pub(super) fn trailers(&mut self, trailers: &HeaderMap) {
        self.grpc_status = trailers.get("grpc-status").cloned();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        tracing::info!(
            target: ACCESS,
            client = %self.client,
            method = self.method.as_str(),
            path = self.uri.path(),
            version = ?self.version,
            status = self.status.map(|status| status.as_u16()),
            grpc_status = self.grpc_status.as_ref().and_then(|value| value.to_str().ok()),
            rule = self.rule.as_ref().and_then(|value| value.to_str().ok()),
            bytes = self.bytes,
            ms = self.began.elapsed().as_micros() as f64 / 1000.0,
            "request",
        );
    }
}
