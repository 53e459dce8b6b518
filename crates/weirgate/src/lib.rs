//! Tower layers that count the calls between services and enforce rules on them.
