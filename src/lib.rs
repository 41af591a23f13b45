//! Atoll, an AT Protocol Personal Data Server. `docs/architecture.md` is the map.
//!
//! The modules are listed as layers: each imports only from those above it. One is public only if a test or a
//! benchmark needs it, so that the compiler reports what nothing uses.

pub mod base;

pub mod resolve;

pub mod store;

pub mod service;

pub mod recovery;

pub mod dev;

pub mod app;

pub mod serve;

pub mod cli;
