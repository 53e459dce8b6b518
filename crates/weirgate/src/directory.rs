//! All that a node can tell callers apart by.

use std::{
    cell::{Ref, RefCell},
    net::IpAddr,
    sync::Arc,
};

use foldhash::HashMap;
use http::HeaderValue;
use thread_local::ThreadLocal;
use weirgate_core::{Moment, ServiceId, addresses::NetworkMap, discovery::Keyring};
use weirgate_store::registry::Census;

use crate::{Caller, state::State};

const MOST_TOKENS: usize = 4096;

/// Tokens that one thread has verified, by the end of their MAC, and when each expires.
#[derive(Default)]
#[repr(align(128))]
struct Verified(HashMap<u128, (Box<[u8]>, Caller, Moment)>);

#[derive(Clone, Default)]
pub(crate) struct Directory {
    pub(crate) book: Arc<NetworkMap<Caller>>,
    pub(crate) fleet: Arc<Fleet>,
}

/// What the registry says about callers.
#[derive(Default)]
pub(crate) struct Fleet {
    keyring: Keyring,
    /// The one service, other than this one, that is registered at each address. `None` where it is not so.
    residents: HashMap<IpAddr, Option<Caller>>,
    verified: ThreadLocal<RefCell<Verified>>,
}

impl Fleet {
    pub(crate) fn new(census: &Census, own: &ServiceId) -> Self {
        let mut residents = HashMap::default();
        for instance in census.services.values().flatten().map(|record| &record.instance) {
            let Some(Ok(address)) = instance.address.as_deref().map(str::parse::<std::net::SocketAddr>) else {
                continue;
            };
            let resident = (instance.service != *own).then(|| Caller::of_service(&instance.service, &own.namespace));
            let known = residents.entry(address.ip().to_canonical()).or_insert_with(|| resident.clone());
            if *known != resident {
                *known = None;
            }
        }
        Self { keyring: census.keyring.clone(), residents, verified: ThreadLocal::new() }
    }

    #[inline]
    pub(crate) fn resident(&self, address: IpAddr) -> Option<&Caller> {
        self.residents.get(&address)?.as_ref()
    }

    /// Who a token proves the caller to be.
    #[inline(never)]
    pub(crate) fn verify(&self, token: &HeaderValue, state: &State, now: Moment) -> Option<Ref<'_, Caller>> {
        let (verified, token) = (self.verified.get_or_default(), token.as_bytes());
        let end = u128::from_ne_bytes(*token.last_chunk()?);
        let known = || {
            Ref::filter_map(verified.borrow(), |verified| {
                Some(&verified.0.get(&end).filter(|(known, _, expires)| **known == *token && now < *expires)?.1)
            })
            .ok()
        };
        known().or_else(|| {
            let store_time = state.store_time();
            let claims = self.keyring.verify(token, &state.id, store_time)?;
            let caller = Caller::of_service(&claims.caller, &state.id.namespace);
            let expires = now + std::time::Duration::from_millis(claims.expires - store_time);
            if verified.borrow().0.len() == MOST_TOKENS {
                verified.borrow_mut().0.clear();
            }
            verified.borrow_mut().0.insert(end, (token.into(), caller, expires));
            known()
        })
    }
}
