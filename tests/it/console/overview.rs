use super::Member;
use crate::{harness::*, oauth::surfer::Surfer};

/// The figure above a chart.
fn figure(surfer: &Surfer, title: &str) -> String {
    let html = surfer.page.text();
    let chart = html.split_once(&format!("<h2>{title}</h2>")).unwrap().1;
    chart.split_once("<strong>").unwrap().1.split_once('<').unwrap().0.to_owned()
}

#[test]
fn the_overview_adds_up_all_nodes_and_names_each_problem_with_its_fix() {
    // No relay can crawl a host on loopback.
    let relay = Mock::start(|_| Reply::status(500));
    let pds = Pds::builder().env("ATOLL_RELAY_URLS", &relay.url).start();
    let other = pds.node().start();
    let user = pds.sign_up("user.test");
    user.create(post("here")).ok();
    user.at(&other).create(post("there")).ok();
    pds.sql().execute(
        "INSERT INTO hourly_samples (hour, writes, errors) VALUES
            (date_trunc('hour', now()) - interval '3 days', 1500, 7), (now() - interval '40 days', 9, 9)",
    );
    let mut surfer = Member::new(&pds, "support", "sam.test").sign_in(&pds);
    surfer.sees("No backup has been made.").sees("<code>atoll backup create</code>");

    let mut other_surfer = Surfer { cookies: surfer.cookies.clone(), ..Surfer::new(&other) };
    eventually("both nodes' samples and the checks", || {
        other_surfer.open("/admin");
        let is_checked = !surfer.open("/admin").page.text().contains("It is being checked");
        is_checked && figure(&surfer, "Writes") == "2" && figure(&surfer, "Sign-ups") == "2"
    });
    assert_eq!(figure(&surfer, "Active accounts"), "2");
    assert_eq!(figure(&surfer, "Errors"), "0");
    surfer
        .sees("· 2 accounts")
        .sees("on this node are running")
        .sees("no relay can crawl")
        .sees("Correct ATOLL_RELAY_URLS");
    surfer.open("/admin?span=month");
    assert_eq!([figure(&surfer, "Writes"), figure(&surfer, "Errors")], ["1,502", "7"]);
    eventually("the old sample to expire", || pds.sql().count("hourly_samples WHERE writes = 9") == 0);

    pds.cli(&["backup", "create", pds.dir.join("backup").to_str().unwrap()]).ok();
    surfer.open("/admin").sees("The last one is of").does_not_see("atoll backup create");
    pds.sql().execute("UPDATE last_backup SET taken_at = now() - interval '3 days'");
    surfer.open("/admin").sees("The last one is of").sees("atoll backup create");
}
