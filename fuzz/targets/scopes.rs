//! A scope prints as text that means the same, and a list grants nothing that its words do not name.
#![no_main]

use libfuzzer_sys::fuzz_target;
use percent_encoding::percent_decode_str;
use protocol::scope::{Permission, RepoAction, Scope, Scopes};

const SEEDS: [&str; 6] = [
    "atproto transition:generic transition:chat.bsky transition:email",
    "repo:a.b.c?action=create&action=delete repo?collection=*&collection=a.b.d",
    "rpc:chat.bsky.c?aud=did:web:a.test%23s rpc?lxm=a.b.c&lxm=a.b.d&aud=*",
    "blob:image/* blob?accept=text/plain&accept=*/*",
    "account:email?action=manage account:repo account?attr=status&action=read identity:handle identity:*",
    "include:a.b.c?aud=did:web:a.test#s",
];

/// Each permission, with every way to be granted it: the start of a word, then what else that word must hold.
const GRANTS: [(Permission, &[&[&str]]); 9] = [
    (
        Permission::Repo { collection: "a.b.c", action: RepoAction::Delete },
        &[&["transition:generic"], &["repo", "a.b.c"], &["repo", "*"]],
    ),
    (
        Permission::Rpc { lxm: "chat.bsky.c", aud: "did:web:a.test#s" },
        &[
            &["transition:chat.bsky"],
            &["rpc", "chat.bsky.c", "aud=*"],
            &["rpc", "chat.bsky.c", "aud=did:web:a.test#s"],
            &["rpc", "*", "aud=did:web:a.test#s"],
        ],
    ),
    (Permission::Blob { mime: "image/png" }, &[&["transition:generic"], &["blob", "/*"], &["blob", "image/png"]]),
    (Permission::ReadEmail, &[&["transition:email"], &["account", "email"]]),
    (Permission::ManageEmail, &[&["account", "email", "action=manage"]]),
    (Permission::ImportRepo, &[&["account", "repo", "action=manage"]]),
    (Permission::ManageStatus, &[&["account", "status", "action=manage"]]),
    (Permission::Handle, &[&["identity", "handle"], &["identity", "*"]]),
    (Permission::Identity, &[&["identity", "*"]]),
];

fuzz_target!(init: fuzz::sow("scopes", SEEDS), |text: &[u8]| check(&String::from_utf8_lossy(text)));

fn check(text: &str) {
    let scopes = Scopes::parse(text);
    let printed: Vec<_> = scopes.iter().map(Scope::to_string).collect();
    assert_eq!(Scopes::parse(&printed.join(" ")), scopes);

    let words: Vec<_> =
        text.split(' ').map(|word| percent_decode_str(word).decode_utf8_lossy().to_lowercase()).collect();
    for (permission, ways) in GRANTS {
        let names = |word: &str, way: &[&str]| word.starts_with(way[0]) && way.iter().all(|part| word.contains(part));
        let is_named = || words.iter().any(|word| ways.iter().any(|way| names(word, way)));
        assert!(!scopes.allows(permission) || is_named(), "{permission}");
    }
}
