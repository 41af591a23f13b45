use protocol::postgres::password_file::password;

#[test]
fn only_a_bare_star_is_a_wildcard() {
    let file = "\\*:*:*:*:literal\n*:*:*:*\n*:*:*:me:a\\:b:ignored\n";
    assert_eq!(password(file, ["*", "5432", "atoll", "me"]).as_deref(), Some("literal"));
    assert_eq!(password(file, ["db", "5432", "atoll", "me"]).as_deref(), Some("a:b"));
    assert_eq!(password(file, ["db", "5432", "atoll", "other"]), None);
}
