//! The DIDs and handles of our accounts: publishing them, and keeping them true.

pub mod bulk;
pub mod effect;
pub mod handle;
pub mod host;
pub mod journal;
pub mod lookup;
mod observed;
pub mod own_keys;
pub mod publish;
pub mod refresh;
pub mod relocation;
pub mod rotate;
pub mod rotation_keys;

use std::ops::Deref;

use crate::{resolve::Resolver, store::Stores};

/// The stores and the PLC directory, which a change of identity must keep in step.
pub struct Identities {
    pub stores: &'static Stores,
    pub resolver: &'static Resolver,
}

impl Deref for Identities {
    type Target = Stores;

    fn deref(&self) -> &Stores {
        self.stores
    }
}
