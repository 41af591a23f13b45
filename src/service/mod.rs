//! The work that spans several stores, or a store and the network.

pub mod archive;
pub mod bot_check;
pub mod certificates;
pub mod diagnosis;
pub mod identity;
pub mod limits;
pub mod mailed_codes;
pub mod moderation;
pub mod moving;
pub mod oauth;
pub mod overview;
pub mod proxy;
pub mod relay;
pub mod signup;
pub mod status;
