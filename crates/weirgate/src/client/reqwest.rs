//! The outbound layer as reqwest middleware.

use http::{Extensions, Request, Response};
use reqwest::{Body, ResponseBuilderExt, Url, redirect::Policy};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use tower::{ServiceExt, service_fn};
use tower_layer::Layer;

use crate::{Node, OutboundLayer, headers::TOKEN};

/// Sends requests itself, because a retry needs a client that it can own.
struct Last {
    layer: OutboundLayer,
    /// Follows redirects.
    external: reqwest::Client,
    /// Follows none and uses no proxy, since either would take a call to an instance, and its token, elsewhere.
    direct: reqwest::Client,
}

impl Node {
    /// A reqwest client with the outbound layer beneath any `middleware` of yours.
    ///
    /// `settings` is called twice: calls to instances get a client of their own, which follows no redirect and uses no proxy.
    ///
    /// ```no_run
    /// # async fn call(node: weirgate::Node) -> Result<(), Box<dyn std::error::Error>> {
    /// let client = node.reqwest(reqwest::Client::builder, |middleware| middleware)?;
    /// let charge = client.get("http://payments/charges/7").send().await?.text().await?;
    /// # Ok(()) }
    /// ```
    pub fn reqwest(
        &self,
        settings: impl Fn() -> reqwest::ClientBuilder,
        middleware: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> reqwest::Result<reqwest_middleware::ClientWithMiddleware> {
        let (external, direct) = (settings().build()?, settings().redirect(Policy::none()).no_proxy().build()?);
        Ok(middleware(ClientBuilder::new(external.clone()))
            .with(Last { layer: self.outbound(), external, direct })
            .build())
    }
}

#[async_trait::async_trait]
impl Middleware for Last {
    async fn handle(
        &self,
        request: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let (url, timeout) = (request.url().clone(), request.timeout().copied());
        let (external, direct) = (self.external.clone(), self.direct.clone());
        let request = Request::<Body>::try_from(request)?;
        let asked = request.uri().authority().cloned();
        let send = service_fn(move |request: Request<Body>| {
            let is_to_instance = request.headers().contains_key(TOKEN) || request.uri().authority() != asked.as_ref();
            let client = if is_to_instance { direct.clone() } else { external.clone() };
            async move {
                let mut request = reqwest::Request::try_from(request)?;
                *request.timeout_mut() = timeout;
                let response = client.execute(request).await?;
                let url = response.url().clone();
                let mut response = Response::<Body>::from(response);
                response.extensions_mut().insert(url);
                Ok::<_, reqwest::Error>(response)
            }
        });
        let sent = self.layer.layer(send).oneshot(request).await;
        let (mut head, body) = sent.map_err(reqwest_middleware::Error::middleware)?.into_parts();
        let with_url = Response::builder().url(head.extensions.remove::<Url>().unwrap_or(url));
        head.extensions.extend(with_url.extensions_ref().cloned().unwrap_or_default());
        Ok(Response::from_parts(head, Body::wrap(body)).into())
    }
}
