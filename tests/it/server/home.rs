//! The page at `/`.

use crate::harness::*;

#[test]
fn browsers_get_a_front_page_with_the_links_that_the_host_has() {
    let mut pds = Pds::builder()
        .env("ATOLL_BRAND_NAME", "Reef <b>")
        .env("ATOLL_TERMS_OF_SERVICE_URL", "https://example.com/terms")
        .env("ATOLL_CONTACT_EMAIL", "help?me@example.com")
        .start();
    let visit = |pds: &Pds| pds.get("/").header("accept", "text/html,*/*;q=0.8").send().expect(200);
    let page = visit(&pds).mentions("Welcome to Reef &#60;b&#62;").mentions("/account/assets/style.css");
    assert_eq!((page.header("set-cookie"), page.header("vary")), (None, Some("Accept")));
    let optional = ["/account/signup", "https://example.com/terms", "mailto:help%3Fme@example.com"];
    assert!(optional.iter().all(|link| page.text().contains(&format!("href=\"{link}\""))), "{page:?}");
    assert!(pds.get("/").send().expect(200).text().starts_with("This is Atoll"));

    pds.unset("ATOLL_TERMS_OF_SERVICE_URL").unset("ATOLL_CONTACT_EMAIL");
    pds.set("ATOLL_SIGNUP_ENABLED", false).set("ATOLL_READ_ONLY", true).restart();
    let page = visit(&pds).mentions("href=\"/account\"");
    assert!(!optional.iter().any(|link| page.text().contains(link)), "{page:?}");
}
