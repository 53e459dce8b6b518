/// What the host of an outbound URL asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    /// `payments.weirgate`, or `shop.payments.weirgate` in another namespace.
    Service {
        /// Left out, the caller's own.
        namespace: Option<&'a str>,
        /// The service.
        name: &'a str,
    },
    /// `pdf.weirgate-any` or `shop.pdf.weirgate-any`: any service that has the capability.
    Capability {
        /// Left out, the caller's own.
        namespace: Option<&'a str>,
        /// The capability.
        name: &'a str,
    },
    /// Any other host: a service of the caller's namespace or an instance's address if the registry knows it, and
    /// otherwise external.
    Host(&'a str),
}

impl<'a> Destination<'a> {
    /// Reads a host that is in lower case.
    #[inline]
    pub fn of(host: &'a str) -> Self {
        let host = host.strip_suffix('.').unwrap_or(host);
        let split =
            |text: &'a str| text.split_once('.').map_or((None, text), |(namespace, name)| (Some(namespace), name));
        if let Some((namespace, name)) = host.strip_suffix(".weirgate").map(split) {
            Self::Service { namespace, name }
        } else if let Some((namespace, name)) = host.strip_suffix(".weirgate-any").map(split) {
            Self::Capability { namespace, name }
        } else {
            Self::Host(host)
        }
    }
}
