//! From a request's URL to the instance that it goes to.

use std::{borrow::Cow, sync::Arc};

use http::{
    HeaderValue, Request, Uri,
    header::HOST,
    uri::{Authority, Scheme},
};
use weirgate_core::{
    Moment, Name,
    discovery::{Destination, Member},
};

use super::{CallError, Lease, OutboundLayer};
use crate::{
    discovery::{Endpoint, Group, Views},
    headers::SELECT,
};

pub(super) enum Route<'a> {
    Instance(Lease),
    External(Cow<'a, str>),
    /// A known service with no instance left to try, by its name on charts.
    Vacant(String),
    /// In a namespace that has not been read.
    Unread(Name),
}

impl OutboundLayer {
    /// `select` tells whether the request may have a `weirgate-select` header.
    #[inline(always)]
    pub(super) fn route<'a, B>(
        &self,
        request: &'a Request<B>,
        select: bool,
        tried: &[Endpoint],
        now: Moment,
    ) -> Result<Route<'a>, CallError> {
        let mut copy = self.node.state().views.copy();
        let views = copy.load();
        // Nearly every call names a service of this namespace, just as the registry spells it.
        let named =
            request.uri().authority().filter(|_| !select).and_then(|name| views.home.services.get(name.as_str()));
        match named.and_then(|group| self.lease(group, tried, now)) {
            Some(lease) => Ok(Route::Instance(lease)),
            None => self.any_route(views, request.uri(), request.headers().get(SELECT), tried, now),
        }
    }

    #[inline(always)]
    fn lease(&self, group: &Arc<Group>, tried: &[Endpoint], now: Moment) -> Option<Lease> {
        let was_tried = |endpoint: &Endpoint| tried.iter().any(|other| std::ptr::eq(other.health(), endpoint.health()));
        let place = group.pool.choose(self.balance, was_tried, now)?;
        Some(Lease::new(Arc::clone(group), place, self.balance))
    }

    fn any_route<'a>(
        &self,
        views: &Views,
        uri: &'a Uri,
        select: Option<&HeaderValue>,
        tried: &[Endpoint],
        now: Moment,
    ) -> Result<Route<'a>, CallError> {
        let no_host = || CallError::Destination(format!("{uri} names no host; write http://SERVICE/path"));
        let host = match uri.host().ok_or_else(no_host)? {
            host if host.bytes().any(|byte| byte.is_ascii_uppercase()) => Cow::Owned(host.to_ascii_lowercase()),
            host => Cow::Borrowed(host),
        };
        let home = &self.node.state().id.namespace;
        let destination = Destination::of(&host);
        let group = match destination {
            Destination::Host(name) => match views.home.services.get(name).or_else(|| registered(views, name, uri)) {
                Some(group) => group,
                None if name.len() == host.len() => return Ok(Route::External(host)),
                None => return Ok(Route::External(name.to_owned().into())),
            },
            Destination::Service { namespace, name } | Destination::Capability { namespace, name } => {
                let namespace = namespace.unwrap_or(home.as_str());
                let Some(view) = views.of(namespace, home) else {
                    return namespace
                        .parse()
                        .map(Route::Unread)
                        .map_err(|error| CallError::Destination(error.to_string()));
                };
                let groups = if matches!(destination, Destination::Service { .. }) {
                    &view.services
                } else {
                    &view.capabilities
                };
                groups.get(name).ok_or_else(|| CallError::NoInstance(host.to_string()))?
            }
        };
        let group = match select {
            Some(header) => {
                group.select(header).map_err(|cause| CallError::Destination(format!("in weirgate-select, {cause}")))?
            }
            None => Arc::clone(group),
        };
        match (self.lease(&group, tried, now), destination) {
            (Some(lease), _) => Ok(Route::Instance(lease)),
            (None, Destination::Service { namespace: Some(namespace), name }) if namespace != home.as_str() => {
                Ok(Route::Vacant(format!("{namespace}.{name}")))
            }
            (None, Destination::Service { name, .. } | Destination::Host(name)) => Ok(Route::Vacant(name.to_owned())),
            (None, Destination::Capability { .. }) => Err(CallError::NoInstance(host.to_string())),
        }
    }
}

/// The instance whose own address the URL has.
fn registered<'a>(views: &'a Views, host: &str, uri: &Uri) -> Option<&'a Arc<Group>> {
    let port = uri.port_u16().unwrap_or(if uri.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 });
    views.at(&format!("{host}:{port}"))
}

/// Gives a request that names its host only in a header a whole URL.
#[inline]
pub(super) fn complete<B>(request: &mut Request<B>) {
    if request.uri().authority().is_none()
        && let Some(Ok(authority)) = request.headers().get(HOST).map(|host| Authority::try_from(host.as_bytes()))
    {
        address(request, authority);
    }
}

#[inline(always)]
pub(super) fn address<B>(request: &mut Request<B>, authority: Authority) {
    let mut parts = std::mem::take(request.uri_mut()).into_parts();
    parts.authority = Some(authority);
    if parts.path_and_query.is_some() {
        parts.scheme.get_or_insert(Scheme::HTTP);
    }
    let uri = Uri::from_parts(parts).expect("an authority alone is a URI, and so is one with a scheme and a path");
    // The empty URI that stood in owns nothing.
    std::mem::forget(std::mem::replace(request.uri_mut(), uri));
}
