//! Finding an instance to call, and proving who calls.

mod destination;
mod filter;
mod health;
mod instance;
mod pool;
mod retry;
mod token;

pub use destination::Destination;
pub use filter::Filter;
pub use health::Health;
pub use instance::{Instance, InstanceError};
pub use pool::{Balance, Member, Pool};
pub use retry::RetryBudget;
pub use token::{Claims, Keyring, Secret};
