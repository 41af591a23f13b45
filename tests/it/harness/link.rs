//! A TCP proxy that a test can cut or stall.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::RUNTIME;

#[derive(Default)]
struct State {
    down: bool,
    stalled: bool,
    /// Connections end when this changes.
    cuts: u32,
    trap: Option<Vec<u8>>,
}

pub struct Link {
    pub port: u16,
    state: Arc<watch::Sender<State>>,
    listener: JoinHandle<()>,
}

impl Link {
    /// A link to a TCP port on loopback.
    pub fn to_port(port: u16) -> Self {
        Self::start(move || async move {
            let server = TcpStream::connect(("127.0.0.1", port)).await?;
            server.set_nodelay(true).map(|()| server)
        })
    }

    pub fn to_socket(path: PathBuf) -> Self {
        Self::start(move || UnixStream::connect(path.clone()))
    }

    /// Closes every connection, and new ones at once, until `restore`.
    pub fn cut(&self) {
        self.state.send_modify(|state| (state.down, state.cuts) = (true, state.cuts + 1));
    }

    /// Keeps connections open but passes nothing, until `restore`.
    pub fn stall(&self) {
        self.state.send_modify(|state| state.stalled = true);
    }

    pub fn restore(&self) {
        self.state.send_modify(|state| (state.down, state.stalled) = (false, false));
    }

    /// Once: delivers the next request that contains `bytes`, and closes that connection instead of passing the answer.
    pub fn lose_reply_to(&self, bytes: impl AsRef<[u8]>) {
        self.state.send_modify(|state| state.trap = Some(bytes.as_ref().to_vec()));
    }

    /// Whether the request that `lose_reply_to` names has come.
    pub fn has_lost_reply(&self) -> bool {
        self.state.borrow().trap.is_none()
    }

    /// A link to whatever `connect` opens.
    pub fn start<S, F>(connect: impl Fn() -> F + Send + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send,
        F: Future<Output = std::io::Result<S>> + Send + 'static,
    {
        let socket = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = socket.local_addr().unwrap().port();
        let state = Arc::new(watch::Sender::new(State::default()));
        let shared = Arc::clone(&state);
        let listener = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                let (server, state) = (connect(), Arc::clone(&shared));
                connections.spawn(async move {
                    let (mut changes, cuts) = (state.subscribe(), state.borrow().cuts);
                    tokio::select! {
                        biased;
                        () = async { drop(changes.wait_for(|state| state.down || state.cuts != cuts).await) } => Ok(()),
                        result = async { relay(client, server.await?, &state).await } => result,
                    }
                });
            }
        });
        Self { port, state, listener }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn relay(
    mut client: TcpStream,
    server: impl AsyncRead + AsyncWrite,
    state: &watch::Sender<State>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), tokio::io::split(server));
    let trapped = std::sync::OnceLock::new();
    let requests = async {
        while let Some(bytes) = next(&mut from_client, state).await? {
            let matches = |trap: &mut Vec<u8>| bytes.windows(trap.len()).any(|window| window == trap.as_slice());
            if state.send_if_modified(|state| state.trap.take_if(matches).is_some()) {
                let _ = trapped.set(());
            }
            to_server.write_all(&bytes).await?;
        }
        Ok(())
    };
    let replies = async {
        while let Some(bytes) = next(&mut from_server, state).await?.filter(|_| trapped.get().is_none()) {
            to_client.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::select! {
        result = requests => result,
        result = replies => result,
    }
}

/// The next bytes, or the end, held back while the link is stalled.
async fn next(from: &mut (impl AsyncRead + Unpin), state: &watch::Sender<State>) -> std::io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(1 << 16);
    let count = from.read_buf(&mut bytes).await?;
    drop(state.subscribe().wait_for(|state| !state.stalled).await);
    Ok((count > 0).then_some(bytes))
}
