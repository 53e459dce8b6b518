use std::net::IpAddr;

use http::{HeaderMap, Method, Request, Uri};

use crate::{rules::Callers, traffic::Series};

/// What rules can see of a request.
pub struct Call<'a> {
    pub(super) verb: &'a Method,
    pub(super) uri: &'a Uri,
    pub(super) headers: &'a HeaderMap,
    pub(super) caller: Caller<'a>,
}

/// What is known of a request's source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller<'a> {
    /// Its name, in lower case.
    pub name: Option<&'a str>,
    /// Whether the name is only a guess from the address.
    pub inferred: bool,
    /// Its address. IPv4 is given as IPv4.
    pub address: Option<IpAddr>,
}

impl<'a> Call<'a> {
    /// The request, as made by `caller`.
    #[inline]
    pub fn new<B>(request: &'a Request<B>, caller: Caller<'a>) -> Self {
        Self { verb: request.method(), uri: request.uri(), headers: request.headers(), caller }
    }

    /// The same, for a request that a router has since rewritten: rules match `uri`, which the caller sent.
    #[inline]
    pub fn sent_to(self, uri: &'a Uri) -> Self {
        Self { uri, ..self }
    }

    /// The request's method.
    #[inline]
    pub fn verb(&self) -> &'a Method {
        self.verb
    }

    #[inline]
    pub(crate) fn path(&self) -> &'a str {
        self.uri.path()
    }

    #[inline]
    pub(crate) fn caller(&self) -> &Caller<'a> {
        &self.caller
    }
}

impl<'a> Caller<'a> {
    /// The name on charts.
    #[inline]
    pub fn label(&self) -> &'a str {
        self.name.unwrap_or(Series::UNKNOWN)
    }

    /// The name that it has proved, or `unknown`.
    #[inline]
    pub(super) fn proven(&self) -> &'a str {
        if self.inferred { Series::UNKNOWN } else { self.label() }
    }

    /// Whether a whitelist lets it in.
    #[inline]
    pub(super) fn is_surely_among(&self, callers: &Callers) -> bool {
        callers.has_address(self.address) || callers.has_name(self.proven())
    }

    /// Whether a rule that restricts `callers` is about it.
    #[inline]
    pub(super) fn is_among(&self, callers: &Callers) -> bool {
        self.is_surely_among(callers) || (self.inferred && callers.has_name(self.label()))
    }
}
