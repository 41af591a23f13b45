//! Mail domains whose addresses last for minutes, or that anyone can read.

/// The list has these too, but the reference PDS takes them. Most forward to a mailbox that a person keeps.
const LASTING: &[&str] = &[
    "addy.io",
    "aleeas.com",
    "anonaddy.com",
    "anonaddy.me",
    "duck.com",
    "example.com",
    "mozmail.com",
    "passinbox.com",
    "passmail.com",
    "passmail.net",
    "relay.firefox.com",
    "simplelogin.co",
    "simplelogin.com",
    "slmail.me",
    "test.com",
];

/// Subdomains count too.
pub fn covers(domain: &str) -> bool {
    let mut domains = std::iter::successors(Some(domain), |domain| Some(domain.split_once('.')?.1));
    domains.any(|domain| disposable_emails::is_disposable_domain(domain) && !LASTING.contains(&domain))
}
