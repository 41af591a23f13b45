//! Mail that a server sends: to its log, or to a small SMTP server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use data_encoding::BASE64;
use parking_lot::Mutex;

use super::{Builder, Pds, Request, eventually_some, free_port, tls};

impl Builder {
    pub fn mailing_to(self, smtp: &Smtp) -> Self {
        let server = self.env("ATOLL_EMAIL_SMTP_URL", smtp.url()).env("ATOLL_EMAIL_SMTP_TLS", "none");
        server.env("ATOLL_EMAIL_FROM_ADDRESS", "pds@example.com")
    }
}

impl Pds {
    /// Sends `request`, and gives the code that it mails to `address`. For a server that prints its mail.
    #[track_caller]
    pub fn mailed_code(&self, address: &str, request: Request) -> String {
        let before = self.log().len();
        request.ok();
        eventually_some(format!("a code for {address}"), || {
            code_in(self.log()[before..].split_once(&format!("mail to {address}"))?.1)
        })
    }
}

/// The first word that looks like `XXXXX-XXXXX`.
pub fn code_in(text: &str) -> Option<String> {
    let is_half = |half: &str| half.len() == 5 && half.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    let is_code = |word: &&str| word.split_once('-').is_some_and(|(left, right)| is_half(left) && is_half(right));
    text.split_whitespace().find(is_code).map(str::to_owned)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Security {
    Plain,
    StartTls,
    Implicit,
}

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub encrypted: bool,
    /// `user password`, if the client logged in.
    pub login: Option<String>,
    pub recipients: Vec<String>,
    /// Headers and body, as they were sent.
    pub message: String,
}

impl Delivery {
    pub fn subject(&self) -> &str {
        self.message.lines().find_map(|line| line.strip_prefix("Subject: ")).unwrap_or_default()
    }
}

#[derive(Default)]
struct State {
    deliveries: Vec<Delivery>,
    /// A command's verb, and the reply that refuses it.
    refusal: Option<(&'static str, &'static str)>,
}

#[derive(Clone)]
pub struct Smtp {
    pub port: u16,
    security: Security,
    state: Arc<Mutex<State>>,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

impl Smtp {
    pub fn start(security: Security) -> Self {
        Self::start_at(free_port(), security)
    }

    pub fn start_at(port: u16, security: Security) -> Self {
        let server = Self { port, security, state: Arc::default() };
        let (listener, shared) = (TcpListener::bind(("127.0.0.1", port)).unwrap(), server.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let server = shared.clone();
                std::thread::spawn(move || server.converse(&socket));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("smtp://localhost:{}", self.port)
    }

    /// Answers every command that starts with `verb` with `reply`, until `accept`.
    pub fn refuse(&self, verb: &'static str, reply: &'static str) {
        self.state.lock().refusal = Some((verb, reply));
    }

    pub fn accept(&self) {
        self.state.lock().refusal = None;
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.state.lock().deliveries.clone()
    }

    /// Waits for the message with this index.
    #[track_caller]
    pub fn delivery(&self, index: usize) -> Delivery {
        eventually_some("a message", || self.deliveries().get(index).cloned())
    }

    /// The codes that were mailed so far. Security mail has none.
    pub fn codes(&self) -> Vec<String> {
        self.deliveries().iter().filter_map(|delivery| code_in(&delivery.message)).collect()
    }

    /// Waits for the code with this index.
    #[track_caller]
    pub fn code(&self, index: usize) -> String {
        eventually_some("a code", || self.codes().get(index).cloned())
    }

    fn converse(&self, socket: &TcpStream) -> io::Result<()> {
        let open = |encrypted| -> BufReader<Box<dyn Stream + '_>> {
            let session = || rustls::ServerConnection::new(tls::server_config(&["localhost"])).unwrap();
            BufReader::new(if encrypted {
                Box::new(rustls::StreamOwned::new(session(), socket))
            } else {
                Box::new(socket)
            })
        };
        let mut delivery = Delivery { encrypted: self.security == Security::Implicit, ..Delivery::default() };
        let mut stream = open(delivery.encrypted);
        say(&mut stream, "220 ready")?;
        while let Some(line) = hear(&mut stream)? {
            let refusal = self.state.lock().refusal.filter(|(verb, _)| line.starts_with(verb));
            let offers_tls = self.security == Security::StartTls && !delivery.encrypted;
            let reply = match (refusal, line.split_once(' ').unwrap_or((&line, ""))) {
                (Some((_, reply)), _) => reply,
                (_, ("EHLO", _)) if offers_tls => "250-hello\r\n250 STARTTLS",
                (_, ("EHLO", _)) => "250-hello\r\n250 AUTH PLAIN",
                (_, ("STARTTLS", _)) => {
                    say(&mut stream, "220 go ahead")?;
                    (stream, delivery.encrypted) = (open(true), true);
                    continue;
                }
                (_, ("AUTH", secret)) => {
                    let login = BASE64.decode(secret.trim_start_matches("PLAIN ").as_bytes()).unwrap();
                    delivery.login = Some(String::from_utf8_lossy(&login[1..]).replace('\0', " "));
                    "235 welcome"
                }
                (_, ("RCPT", to)) => {
                    delivery.recipients.push(to.trim_start_matches("TO:").trim_matches(['<', '>']).to_owned());
                    "250 ok"
                }
                (_, ("DATA", _)) => {
                    say(&mut stream, "354 go ahead")?;
                    while let Some(line) = hear(&mut stream)?.filter(|line| line != ".") {
                        delivery.message += &(line + "\n");
                    }
                    self.state.lock().deliveries.push(delivery.clone());
                    "250 queued"
                }
                (_, ("QUIT", _)) => "221 bye",
                _ => "250 ok",
            };
            say(&mut stream, reply)?;
        }
        Ok(())
    }
}

fn say(stream: &mut BufReader<impl Write + Read>, reply: &str) -> io::Result<()> {
    stream.get_mut().write_all(format!("{reply}\r\n").as_bytes())?;
    stream.get_mut().flush()
}

fn hear(stream: &mut impl BufRead) -> io::Result<Option<String>> {
    stream.lines().next().transpose()
}
