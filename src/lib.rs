//! Atoll, an AT Protocol Personal Data Server. `docs/architecture.md` is the map.

pub mod api;
pub mod app;
pub mod blob;
pub mod cli;
pub mod config;
pub mod crypto;
pub mod db;
pub mod dev;
pub mod error;
pub mod firehose;
pub mod http;
pub mod identity;
pub mod jobs;
pub mod lexicon;
pub mod log;
pub mod metrics;
pub mod moderation;
pub mod oauth;
pub mod outbound;
pub mod proxy;
pub mod ratelimit;
pub mod runtime;
pub mod server;
pub mod web;
pub mod xrpc;
