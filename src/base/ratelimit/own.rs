//! Budgets that an account, a network or an app has of its own. Each node keeps a copy, as a request is charged before
//! any statement is sent.

use std::{
    collections::BTreeSet,
    net::IpAddr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use foldhash::HashMap;
use ipnet::IpNet;
use parking_lot::RwLock;

use super::Bucket;

/// Whose budget of a kind can differ from the setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holders {
    /// It guards against guessing.
    Nobody,
    Accounts,
    Networks,
    /// It is counted by address, for requests that may carry the token of an account and an app.
    Anyone,
}

impl Bucket {
    pub fn holders(self) -> Holders {
        use Bucket::*;
        match self {
            // Each mailed code is a new chance to guess one.
            Login | Admin | AccountLogin | SignIn | SignInDaily | MailHourly | MailDaily => Holders::Nobody,
            WritePointsHourly | WritePointsDaily | HandleChange | HandleChangeDaily | UndoHourly => Holders::Accounts,
            SignUp | ResetRequestHourly | KeyReservationDaily | Oauth | AccountBrowser => Holders::Networks,
            Xrpc | RecordWrite | Session | IdentityResolution | BlobUpload | RepoImport | TreeScan => Holders::Anyone,
        }
    }

    fn bit(self) -> u32 {
        const { assert!(Self::ALL.len() <= 32) };
        1 << self as u32
    }
}

#[derive(Default)]
struct Sizes {
    /// By DID or client_id, which cannot be confused.
    named: HashMap<Bucket, HashMap<String, u32>>,
    networks: HashMap<(Bucket, IpNet), u32>,
    prefix_lengths: BTreeSet<u8>,
}

#[derive(Default)]
pub struct OwnBudgets {
    sizes: RwLock<Sizes>,
    /// The buckets that `sizes` has entries for, so that most requests take no lock.
    named: AtomicU32,
    by_network: AtomicU32,
    version: RwLock<Option<(i64, i64)>>,
}

impl OwnBudgets {
    /// What `replace` was last given. A command has none.
    pub fn version(&self) -> Option<(i64, i64)> {
        *self.version.read()
    }

    pub fn replace(&self, version: (i64, i64), budgets: impl IntoIterator<Item = (String, Bucket, u32)>) {
        let mut sizes = Sizes::default();
        let (mut named, mut by_network) = (0, 0);
        for (subject, bucket, size) in budgets.into_iter().filter(|budget| budget.1.holders() != Holders::Nobody) {
            if let Ok(network) = subject.parse::<IpNet>() {
                sizes.networks.insert((bucket, network), size);
                sizes.prefix_lengths.insert(network.prefix_len());
                by_network |= bucket.bit();
            } else {
                sizes.named.entry(bucket).or_default().insert(subject, size);
                named |= bucket.bit();
            }
        }
        *self.sizes.write() = sizes;
        self.named.store(named, Relaxed);
        self.by_network.store(by_network, Relaxed);
        *self.version.write() = Some(version);
    }

    /// Whether it is worth reading a request's token before the request is charged.
    pub fn follow_tokens(&self) -> bool {
        let named = self.named.load(Relaxed);
        named != 0 && Bucket::ALL.iter().any(|bucket| named & bucket.bit() != 0 && bucket.holders() == Holders::Anyone)
    }

    pub(super) fn of_name(&self, bucket: Bucket, name: &str) -> Option<u32> {
        if self.named.load(Relaxed) & bucket.bit() == 0 {
            return None;
        }
        self.sizes.read().named.get(&bucket)?.get(name).copied()
    }

    /// The narrowest network decides.
    pub(super) fn of_address(&self, bucket: Bucket, address: IpAddr) -> Option<u32> {
        if self.by_network.load(Relaxed) & bucket.bit() == 0 {
            return None;
        }
        let sizes = self.sizes.read();
        let networks = sizes.prefix_lengths.iter().rev().filter_map(|&length| IpNet::new(address, length).ok());
        networks.filter_map(|network| sizes.networks.get(&(bucket, network.trunc()))).next().copied()
    }
}
