//! A mail server that keeps only the code of the last letter that had one.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::Result;

const MAIL_WAIT_MAX: Duration = Duration::from_secs(10);

pub struct Mailbox {
    pub url: String,
    code: watch::Sender<String>,
}

impl Mailbox {
    pub fn new(port: u16) -> Self {
        Self { url: format!("smtp://127.0.0.1:{port}"), code: watch::Sender::default() }
    }

    /// The first code to arrive after this call.
    pub fn next_code(&self) -> impl Future<Output = Result<String>> + use<> {
        let mut code = self.code.subscribe();
        async move {
            tokio::time::timeout(MAIL_WAIT_MAX, code.changed()).await.map_err(|_| "no code was mailed")??;
            Ok(code.borrow().clone())
        }
    }

    pub async fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let (reader, mut writer) = stream.split();
        let mut lines = BufReader::new(reader).lines();
        writer.write_all(b"220 localhost\r\n").await?;
        while let Some(command) = lines.next_line().await? {
            if command == "DATA" {
                writer.write_all(b"354 go on\r\n").await?;
                let mut letter = String::new();
                while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                    // Quoted-printable ends a broken line with `=`.
                    letter.extend(line.strip_suffix('=').map_or([&line, "\n"], |part| [part, ""]));
                }
                let mut words = letter.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
                if let Some(code) = words.find(|word| is_code(word)) {
                    self.code.send_replace(code.to_owned());
                }
            }
            writer.write_all(if command == "QUIT" { b"221 ok\r\n" } else { b"250 ok\r\n" }).await?;
        }
        Ok(())
    }
}

fn is_code(word: &str) -> bool {
    word.split('-').map(str::len).eq([5, 5]) && !word.contains(char::is_lowercase)
}
