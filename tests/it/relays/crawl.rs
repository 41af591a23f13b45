use std::{
    net::{SocketAddr, TcpStream},
    sync::{Mutex, mpsc},
};

use socket2::{Domain, Socket, Type};

use super::*;

const COMMAND: &[&str] = &["relays", "request-crawl"];
const OPERATION: &str = "atoll.relays.requestCrawl";

fn accepting() -> Mock {
    Mock::start(|_| Reply::status(200))
}

fn banning() -> Mock {
    Mock::start(|_| Reply::json(400, json!({ "error": "HostBanned", "message": "the relay's own words" })))
}

#[test]
fn each_relay_is_asked_once_and_its_outcome_is_reported_and_audited() {
    let bystander = accepting();
    let location = format!("{}/xrpc/com.atproto.sync.requestCrawl", bystander.url);
    let relays = [
        (banning(), "host_banned"),
        (Mock::start(|_| Reply::json(429, json!({ "error": "RateLimitExceeded" }))), "rejected"),
        (Mock::start(|_| Reply::status(503)), "unavailable"),
        (Mock::start(|_| Reply::never()), "unavailable"),
        (Mock::start(|_| Reply::hang_up()), "unavailable"),
        (Mock::start(move |_| Reply::status(307).header("location", &location)), "rejected"),
        (Mock::start(|_| Reply::bytes(200, "text/plain", [b'x'; 4097])), "unavailable"),
        (Mock::start(|_| Reply::bytes(200, "text/plain", [b'x'; 4096])), "accepted"),
    ];
    let mut pds = with_relays(relays.iter().map(|(mock, _)| mock)).env("ATOLL_WORKER_START_DELAY_SECONDS", 0).start();
    let again = format!("{}, {}/", pds.variable("ATOLL_RELAY_URLS"), relays[0].0.url.to_uppercase());
    pds.set("ATOLL_RELAY_URLS", again).sign_up("alice.test").create(post("unannounced")).ok();
    assert!(relays.iter().all(|(mock, _)| mock.requests().is_empty()), "the setting alone sends nothing");

    let output = pds.cli(COMMAND);
    let outcomes: Vec<_> =
        relays.iter().map(|(mock, outcome)| json!({ "relay": mock.url, "outcome": outcome })).collect();
    assert_eq!(
        output.fails("7 of 8 relays did not accept").json(),
        json!({ "hostname": HOSTNAME, "relays": outcomes })
    );
    for (mock, _) in &relays {
        let [request] = &mock.requests()[..] else { panic!("{:?}", mock.requests()) };
        assert_eq!((request.method.as_str(), request.path.as_str()), ("POST", "/xrpc/com.atproto.sync.requestCrawl"));
        assert_eq!((request.json(), request.header("authorization")), (json!({ "hostname": HOSTNAME }), None));
    }
    assert!(bystander.requests().is_empty());
    let id: i64 = pds.sql().value("SELECT min(id) FROM audit_log WHERE operation = $1", &[&OPERATION]);
    let attempt = json!({ "phase": "attempt", "hostname": HOSTNAME, "relays": pluck(&json!(outcomes), "relay") });
    assert_eq!(
        audited(&pds, OPERATION, None),
        [attempt, json!({ "phase": "completion", "attemptId": id, "outcomes": outcomes })]
    );
}

#[test]
fn the_attempt_is_recorded_before_anything_is_sent_and_relays_are_asked_in_turn() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let first = Mock::start(move |_| Reply::status(if released.lock().unwrap().recv().is_ok() { 200 } else { 202 }));
    let second = accepting();
    let pds = with_relays([&first, &second]).start();
    let refuse = |phase: &str| {
        pds.sql().execute(&format!(
            "ALTER TABLE audit_log DROP CONSTRAINT IF EXISTS fault;
             ALTER TABLE audit_log ADD CONSTRAINT fault CHECK (details->>'phase' <> '{phase}') NOT VALID"
        ));
    };
    refuse("attempt");
    pds.cli(COMMAND).fails("nothing was sent");
    assert!(first.requests().is_empty());

    refuse("completion");
    let (sql, mut command) = (pds.sql(), Process::spawn(pds.command(COMMAND)));
    first.next_request();
    assert_eq!((sql.count("audit_log"), second.requests().len()), (1, 0));
    drop(release);
    assert!(!command.wait().success());
    assert!(
        command.log().contains("outcome could not be recorded") && command.log().contains("accepted"),
        "{}",
        command.log()
    );
    assert_eq!((sql.count("audit_log"), first.requests().len(), second.requests().len()), (1, 1, 1));

    refuse("neither");
    assert_eq!(pluck(&pds.cli(COMMAND).ok()["relays"], "outcome"), ["accepted", "accepted"]);
}

#[test]
fn invalid_settings_make_no_attempt() {
    let relay = accepting();
    let mut pds = with_relays([&relay]).start();
    let (port, eleven) = (relay.port, [relay.url.as_str(); 11].join(","));
    let relays =
        ["", &eleven, "localhost", &format!("https://localhost:{port}"), "https://relay.localhost"].map(String::from);
    let shapes = [
        "http://user:pass@localhost:PORT",
        "http://localhost:PORT/xrpc",
        "http://localhost:PORT?a",
        "http://localhost:PORT#a",
        "http://127.0.0.1:PORT",
    ];
    for urls in relays.into_iter().chain(shapes.map(|shape| shape.replace("PORT", &port.to_string()))) {
        pds.set("ATOLL_RELAY_URLS", urls).cli(COMMAND).fails("ATOLL_RELAY_URLS");
    }
    pds.set("ATOLL_RELAY_URLS", &relay.url);
    let hosts = ["pds.example.com:8443", "localhost", "127.0.0.1", "pds", "pds.local", "pds.example", "pds.onion"];
    for url in hosts.map(|host| format!("https://{host}")).into_iter().chain([format!("http://{HOSTNAME}")]) {
        pds.set("ATOLL_PUBLIC_URL", url).cli(COMMAND).fails("ATOLL_PUBLIC_URL");
    }
    assert_eq!((relay.requests().len(), pds.sql().count("audit_log")), (0, 0));
    assert_eq!(pds.set("ATOLL_PUBLIC_URL", "https://PDS.example.com:443/").cli(COMMAND).ok()["hostname"], HOSTNAME);

    pds.stop();
    for seconds in ["299", "86401", "soon"] {
        pds.set("ATOLL_RELAY_CRAWL_INTERVAL_SECONDS", seconds).refuses_to_start("ATOLL_RELAY_CRAWL_INTERVAL_SECONDS");
    }
    pds.unset("ATOLL_RELAY_CRAWL_INTERVAL_SECONDS").unset("ATOLL_RELAY_URLS");
    pds.set("ATOLL_RELAY_CRAWL_ENABLED", true).refuses_to_start("needs a relay");
    with_relays([&relay]).production().stopped().refuses_to_start("must use HTTPS on port 443");
}

#[test]
fn names_under_test_are_reserved_outside_development() {
    use atoll::base::config::{Config, Mode};

    let allows = |mode, host: &str, relay: &str| {
        let server = Pds::builder().production().env("ATOLL_PUBLIC_URL", host).env("ATOLL_RELAY_URLS", relay);
        let command = server.stopped().command(&[]);
        let text = |text: &std::ffi::OsStr| text.to_str().unwrap().to_owned();
        let variables = command.get_envs().map(|(name, value)| (text(name), text(value.unwrap())));
        atoll::service::relay::Relays::configured(Box::leak(Box::new(Config::load(mode, variables.collect()).unwrap())))
            .is_ok()
    };
    assert!(allows(Mode::Production, "https://pds.example.com", "https://relay.example.com:443"));
    assert!(!allows(Mode::Production, "https://pds.test", "https://relay.example.com"));
    assert!(!allows(Mode::Production, "https://pds.example.com", "https://relay.test"));
    assert!(allows(Mode::Dev, "https://pds.test", "https://relay.test"));
}

#[test]
fn the_announcer_asks_at_each_start_and_exports_what_relays_say() {
    let healthy = Mock::start(|_| Reply::json(200, json!({ "status": "active", "seq": 1 })));
    let (banned, down) = (banning(), format!("http://localhost:{}", free_port()));
    let server = with_relays([]).env("ATOLL_RELAY_URLS", format!("{down},{},{}", banned.url, healthy.url));
    let mut pds = announcing(server).env("ATOLL_RELAY_CRAWL_INTERVAL_SECONDS", 86400).start();
    let scrape_with = |pds: &Pds, series: &str| {
        eventually_some(series, || Some(pds.admin().get("/metrics").send().text()).filter(|text| text.contains(series)))
    };
    let completed = "atoll_worker_runs_total{result=\"completed\",worker=\"relay_announcement\"} 1\n";
    scrape_with(&pds, completed);
    assert_eq!(healthy.next_request().json(), json!({ "hostname": HOSTNAME }));
    pds.sign_up("alice.test").create(post("written while a relay is down")).ok();

    pds.restart();
    let scrape = scrape_with(&pds, completed);
    let newest: i64 = pds.sql().value("SELECT max(seq) FROM events", &[]);
    let expected = [
        "relay_crawls_total{outcome=\"accepted\"} 1",
        "relay_crawls_total{outcome=\"host_banned\"} 1",
        "relay_crawls_total{outcome=\"unavailable\"} 1",
        "relay_crawls_total{outcome=\"rejected\"} 0",
        "worker_items_total{item=\"host_banned\",worker=\"relay_announcement\"} 1",
        "relay_host_status{relay=\"0\",status=\"unavailable\"} 1",
        "relay_host_status{relay=\"2\",status=\"active\"} 1",
        "relay_host_status{relay=\"2\",status=\"offline\"} 0",
        "relay_healthy{relay=\"0\"} 0",
        "relay_healthy{relay=\"2\"} 1",
        &format!("relay_lag_events{{relay=\"2\"}} {}", newest - 1),
    ];
    expected.iter().for_each(|series| assert!(scrape.contains(&format!("atoll_{series}\n")), "{series}\n{scrape}"));
    assert!(!scrape.contains("localhost") && !pds.log().contains("own words"));
    assert_eq!(banned.requests().iter().filter(|request| request.method == "POST").count(), 2);
    assert_eq!(pds.sql().count("audit_log"), 0);
    eventually("the next round to be due in a day", || {
        let scrape = pds.admin().get("/metrics").send().text();
        let series = "atoll_worker_progress_deadline_seconds{worker=\"relay_announcement\"} ";
        let due: i64 = scrape.lines().find_map(|line| line.strip_prefix(series)).unwrap().parse().unwrap();
        due > jiff::Timestamp::now().as_second() + 86_000
    });

    pds.set("ATOLL_PUBLIC_URL", "https://pds.local").restart();
    wait_for_round(&pds, "failed");
    assert_eq!(banned.requests().iter().filter(|request| request.method == "POST").count(), 2);
}

fn announcing(server: Builder) -> Builder {
    let server = server.env("ATOLL_RELAY_CRAWL_ENABLED", true).env("ATOLL_METRICS_ENABLED", true);
    server.env("ATOLL_WORKER_START_DELAY_SECONDS", 0)
}

#[track_caller]
fn wait_for_round(pds: &Pds, result: &str) {
    let series = format!("atoll_worker_runs_total{{result=\"{result}\",worker=\"relay_announcement\"}} 1\n");
    eventually(&series, || pds.admin().get("/metrics").send().text().contains(&series));
}

#[test]
fn a_relay_that_takes_no_connection_is_given_up_before_one_that_does_not_reply() {
    // Once its queue is full, the kernel ignores further attempts.
    let full = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    full.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).and_then(|()| full.listen(0)).unwrap();
    let address = full.local_addr().unwrap().as_socket().unwrap();
    let _queued = TcpStream::connect(address).unwrap();
    let (deaf, silent) = (format!("http://localhost:{}", address.port()), Mock::start(|_| Reply::never()));
    let pds = announcing(with_relays([]).env("ATOLL_RELAY_URLS", format!("{deaf},{}", silent.url))).start();
    pds.wait_for_log(&format!("relay={deaf} error=no connection in time"));
    pds.wait_for_log(&format!("relay={} error=no reply in time", silent.url));
}

#[test]
#[ignore = "waits for ten relays in turn"]
fn ten_silent_relays_fit_in_a_round_even_if_the_database_then_stalls() {
    let rounds = [false, true].map(|stalls| {
        let relays = [(); 10].map(|()| Mock::start(|_| Reply::never()));
        (announcing(with_relays(&relays)).linked().start(), relays, stalls)
    });
    for (pds, relays, stalls) in &rounds {
        relays.iter().for_each(|relay| drop(relay.next_request()));
        if *stalls {
            pds.link().stall();
        }
    }
    rounds.iter().for_each(|(pds, ..)| wait_for_round(pds, "completed"));
}
