//! Encryption with `age`, as the bytes pass. A file is encrypted if its name says so.

use std::{
    cell::RefCell,
    fs,
    io::{self, Write},
    path::Path,
    rc::Rc,
};

use age::{DecryptError, Decryptor, IdentityFile};
use anyhow::{Error, Result, anyhow};
use bytes::Bytes;
use futures_util::{AsyncReadExt, Stream, StreamExt, TryStreamExt, stream};
use zeroize::Zeroizing;

use super::{Damage, at, place::Chunks};
use crate::base::config::backups::Recipient;

pub(super) const ENDING: &str = ".age";
const READ_BYTES: usize = 64 << 10;

/// What follows the name of a file that is written for these recipients.
pub(super) fn ending(recipients: &[impl Sized]) -> &'static str {
    if recipients.is_empty() { "" } else { ENDING }
}

/// Without recipients, the bytes stay as they are.
pub(super) fn encrypt<'a>(
    recipients: &[Recipient],
    chunks: impl Stream<Item = Result<Bytes>> + 'a,
) -> Result<Chunks<'a>> {
    if recipients.is_empty() {
        return Ok(chunks.boxed_local());
    }
    let output = Output::default();
    let encryptor = Recipient::encryptor(recipients)?;
    let writer = Some(encryptor.wrap_output(output.clone())?);
    let encrypted = stream::try_unfold((Box::pin(chunks), writer, output), async |(mut chunks, writer, output)| {
        let Some(mut writer) = writer else { return Ok(None) };
        let writer = match chunks.try_next().await? {
            Some(chunk) => writer.write_all(&chunk).map(|()| Some(writer))?,
            None => writer.finish().map(|_| None)?,
        };
        Ok(Some((output.0.take().into(), (chunks, writer, output))))
    });
    Ok(encrypted.boxed_local())
}

/// Lets what the encryptor has written be taken while it goes on.
#[derive(Clone, Default)]
struct Output(Rc<RefCell<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The secret keys that open backups. There may be none.
#[derive(Default)]
pub struct Secrets(Vec<Box<dyn age::Identity + Send + Sync>>);

impl Secrets {
    pub fn read(path: &Path) -> Result<Self> {
        let text = Zeroizing::new(fs::read_to_string(path).map_err(at(path))?);
        let lines =
            Zeroizing::new(Vec::from_iter(text.trim_start_matches('\u{feff}').lines().map(str::trim)).join("\n"));
        let keys = IdentityFile::from_buffer(lines.as_bytes()).ok().and_then(|file| file.into_identities().ok());
        let unknown = || anyhow!("{} is not a file of secret keys as `age-keygen` writes it", path.display());
        keys.filter(|keys| !keys.is_empty()).map(Self).ok_or_else(unknown)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Passes on a file whose `name` does not say that it is encrypted.
    pub(super) async fn decrypt(&self, name: String, chunks: Chunks<'static>) -> Result<Chunks<'static>> {
        if !name.ends_with(ENDING) {
            return Ok(chunks);
        } else if self.is_empty() {
            return Err(anyhow!("{name} is encrypted; name the file with its secret key in --identity"));
        }
        // A failure of the source must not pass for damage.
        let failure = Rc::new(RefCell::new(None));
        let noted = failure.clone();
        let source = chunks.map_err(move |error| {
            noted.replace(Some(error));
            io::Error::from(io::ErrorKind::Other)
        });
        let wrong_key = anyhow!("none of the keys in --identity opens {name}");
        let blame = move || failure.take().unwrap_or_else(|| Damage::Changed(name.clone()).into());
        let decryptor = Decryptor::new_async_buffered(source.into_async_read()).await;
        let reader = match decryptor.and_then(|file| file.decrypt_async(self.0.iter().map(|key| &**key as _))) {
            Ok(reader) => reader,
            Err(DecryptError::NoMatchingKeys) => return Err(wrong_key),
            Err(_) => return Err(blame()),
        };
        let plain = stream::try_unfold(Box::pin(reader), async |mut reader| {
            let mut chunk = vec![0; READ_BYTES];
            let length = reader.read(&mut chunk).await?;
            chunk.truncate(length);
            io::Result::Ok((length > 0).then(|| (Bytes::from(chunk), reader)))
        });
        Ok(plain.map_err(move |_| -> Error { blame() }).boxed_local())
    }
}
