//! Keeping a request's body, so that the request can go to another instance.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{
    Empty, Full,
    combinators::{BoxBody, UnsyncBoxBody},
};
use parking_lot::Mutex;

/// A request body that the outbound layer may be able to send a second time.
///
/// A body held in memory is copied. A boxed stream is taken back if the client never began to read it, as after a
/// refused connection. For a type of your own, `impl Resend for MyBody {}` says that it is sent once.
pub trait Resend: Sized {
    /// Prepares for the loss of this body.
    fn spare(&mut self) -> Option<Spare<Self>> {
        None
    }
}

/// The way back to a body. See [`Resend`].
pub struct Spare<B>(Kind<B>);

enum Kind<B> {
    Copy(B),
    Lent(Arc<Mutex<Option<B>>>),
}

/// A body that stays where the [`Spare`] can reach it until it is first read.
struct Loan<B> {
    shelf: Arc<Mutex<Option<B>>>,
    taken: Option<B>,
    size: SizeHint,
}

impl<B> Spare<B> {
    /// A spare that is a copy.
    pub fn copy(body: B) -> Self {
        Self(Kind::Copy(body))
    }

    pub(super) fn take(self) -> Option<B> {
        match self.0 {
            Kind::Copy(body) => Some(body),
            Kind::Lent(shelf) => shelf.lock().take(),
        }
    }
}

impl<B: Body + Default> Spare<B> {
    fn lend(body: &mut B, boxed: impl FnOnce(Loan<B>) -> B) -> Self {
        if body.is_end_stream() {
            return Self::copy(B::default());
        }
        let size = body.size_hint();
        let shelf = Arc::new(Mutex::new(Some(std::mem::take(body))));
        *body = boxed(Loan { shelf: Arc::clone(&shelf), taken: None, size });
        Self(Kind::Lent(shelf))
    }
}

impl<B: Body + Unpin> Body for Loan<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        if self.taken.is_none() {
            let taken = self.shelf.lock().take();
            self.taken = taken;
        }
        // If it has been taken back, ending here would pass for a whole, empty body.
        self.taken.as_mut().map_or(Poll::Pending, |body| Pin::new(body).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.taken.as_ref().is_some_and(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.taken.as_ref().map_or(self.size, Body::size_hint)
    }
}

macro_rules! copied {
    ($($body:ty),*) => {$(
        impl Resend for $body {
            #[inline]
            fn spare(&mut self) -> Option<Spare<Self>> {
                Some(Spare::copy(self.clone()))
            }
        }
    )*};
}

macro_rules! lent {
    ($body:ty $(, $error:ident)?) => {
        impl$(<$error: 'static>)? Resend for $body {
            fn spare(&mut self) -> Option<Spare<Self>> {
                Some(Spare::lend(self, Self::new))
            }
        }
    };
}

copied!(String, Empty<Bytes>, Full<Bytes>);
lent!(BoxBody<Bytes, E>, E);
lent!(UnsyncBoxBody<Bytes, E>, E);
#[cfg(feature = "axum")]
lent!(axum::body::Body);
#[cfg(feature = "tonic")]
lent!(tonic::body::Body);

impl Resend for hyper::body::Incoming {}

#[cfg(feature = "reqwest")]
impl Resend for reqwest::Body {
    fn spare(&mut self) -> Option<Spare<Self>> {
        Some(match self.as_bytes() {
            Some(bytes) => Spare::copy(bytes.to_vec().into()),
            None => Spare::lend(self, Self::wrap),
        })
    }
}
