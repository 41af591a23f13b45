//! Listeners that outlive the server, as systemd's do.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::{fd::AsRawFd, unix::process::CommandExt},
    process::Command,
    sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    thread,
};

use rustix::process::Signal;

use super::stage::*;
use crate::harness::*;

/// The server's command, with the sockets passed as systemd passes them.
fn activated(pds: &Pds, listeners: &[TcpListener]) -> Command {
    let server = pds.command(&["dev"]);
    let mut command = Command::new("sh");
    command.args(["-c", r#"LISTEN_PID=$$ exec "$0" "$@""#]).arg(server.get_program()).args(server.get_args());
    command.env_clear().envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("LISTEN_FDS", listeners.len().to_string()).current_dir(&pds.dir);
    // The copies lie clear of the numbers that they are to take.
    let copies: Vec<_> = listeners.iter().map(|socket| rustix::io::fcntl_dupfd_cloexec(socket, 10).unwrap()).collect();
    // SAFETY: the closure makes only system calls, on descriptors that it owns.
    unsafe {
        command.pre_exec(move || {
            for (number, copy) in (3..).zip(&copies) {
                libc::dup2(copy.as_raw_fd(), number);
            }
            Ok(())
        })
    };
    command
}

fn listen(port: u16) -> TcpListener {
    TcpListener::bind(("127.0.0.1", port)).unwrap()
}

/// Writes on one connection until the server says that it will close, and never tries a request again.
fn write_over_http1(stream: impl Read + Write, request: &str, mut goes_on: impl FnMut() -> bool) {
    let mut stream = BufReader::new(stream);
    loop {
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert!(head.first().is_some_and(|status| status.contains("200")), "{head:?}");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        if !goes_on() || head.contains(&"connection: close".to_owned()) {
            return;
        }
    }
}

/// Ends the writers even if the test fails.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn ten_restarts_under_64_writers_fail_no_request() {
    let host = Host::with(Pds::builder(), |builder, _| builder.stopped());
    let listeners = [listen(host.port), listen(host.https)];
    let mut server = Process::spawn(activated(&host, &listeners));
    let alice = host.sign_up("alice.test");
    let body = json!({ "repo": alice.did, "collection": POST, "record": post("through a restart") }).to_string();
    let request = format!(
        "POST /xrpc/com.atproto.repo.createRecord HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        alice.access,
        body.len()
    );
    let (written, is_over, port, https) = (AtomicI64::new(0), AtomicBool::new(false), host.port, host.https);
    let goes_on = || {
        written.fetch_add(1, SeqCst);
        !is_over.load(SeqCst)
    };
    let write_over_http2 = || {
        let client = Http2::connect(https);
        loop {
            let create = procedure(&alice, "com.atproto.repo.createRecord", "application/json");
            // After a GOAWAY the client refuses to send. The count below shows that no such write was made.
            let Ok(reply) = client.try_send(create, body.as_bytes()).inspect_err(|error| {
                let is_unsent = error.is_canceled() || error.is_closed();
                assert!(is_unsent || format!("{error:?}").contains("NO_ERROR"), "{error:?}");
            }) else {
                return;
            };
            assert_eq!(reply.status(), 200, "{reply:?}");
            if !goes_on() {
                return;
            }
        }
    };
    let write = |writer: u32| {
        while !is_over.load(SeqCst) {
            match writer % 3 {
                0 => write_over_http1(connect(port), &request, goes_on),
                1 => write_over_http1(secure(connect(https), &client_config("http/1.1")), &request, goes_on),
                _ => write_over_http2(),
            }
        }
    };
    thread::scope(|scope| {
        let _finish = Finish(&is_over);
        (0..64).for_each(|writer| drop(scope.spawn(move || write(writer))));
        for restarts in 0..=10 {
            let before = written.load(SeqCst);
            server.wait_until(|| written.load(SeqCst) > before + 128);
            if restarts < 10 {
                server.signal(Signal::TERM);
                assert!(server.wait().success(), "{}", server.log());
                server = Process::spawn(activated(&host, &listeners));
            }
        }
    });
    assert_eq!(host.sql().count("records"), written.into_inner());
}

#[test]
fn an_inherited_socket_on_another_port_is_refused() {
    let pds = Pds::builder().stopped();
    run(activated(&pds, &[listen(free_port())]), "").fails("which is neither PORT nor ATOLL_HTTPS_PORT");
}
