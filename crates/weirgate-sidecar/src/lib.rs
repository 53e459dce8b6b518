//! Weirgate's layers around an HTTP forwarder.
