//! Black-box tests of the real binary. `harness` says how to write one.

pub mod harness;

mod accounts;
mod backups;
mod blobs;
mod certificates;
mod clients;
mod console;
mod crypto;
mod deployment;
mod dev;
mod differential;
mod fairness;
mod faults;
mod firehose;
mod https;
mod identity;
mod keys;
mod lexicons;
mod limits;
mod metrics;
mod moderation;
mod moves;
mod oauth;
mod postgres;
mod proxy;
mod reads;
mod relays;
mod repos;
mod server;
mod takeover;
mod upgrades;
mod upkeep;
