//! Just enough HTTP/1.1 to cost little: the generator shares its cores with the server that it measures.

use std::io::{self, IoSlice, Write};
use std::os::fd::AsRawFd;

use httparse::Status;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::TcpStream;

use crate::Result;

pub const JSON: &str = "application/json";
const BUFFER_BYTES: usize = 32 * 1024;

/// A server, as `host:port`.
#[derive(Clone)]
pub struct Host(pub String);

impl Host {
    pub fn url(&self) -> String {
        format!("http://{}", self.0)
    }

    pub async fn connect(&self) -> io::Result<Connection> {
        let stream = TcpStream::connect(self.0.replace("localhost", "127.0.0.1")).await?;
        stream.set_nodelay(true)?;
        Ok(Connection { stream, buffer: vec![0; BUFFER_BYTES], start: 0, end: 0 })
    }

    /// `headers` are whole lines, each with its CRLF.
    pub fn get(&self, path: &str, headers: &str) -> Vec<u8> {
        self.bare("GET", path, headers)
    }

    /// A request without a body.
    pub fn bare(&self, verb: &str, path: &str, headers: &str) -> Vec<u8> {
        format!("{verb} {path} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", self.0).into_bytes()
    }

    /// A POST up to its length, which `end_head` adds.
    pub fn post_head(&self, path: &str, headers: &str, content_type: &str) -> Vec<u8> {
        format!("POST {path} HTTP/1.1\r\nhost: {}\r\ncontent-type: {content_type}\r\n{headers}", self.0).into_bytes()
    }

    pub fn post(&self, path: &str, headers: &str, content_type: &str, body: &[u8]) -> Vec<u8> {
        let mut request = self.post_head(path, headers, content_type);
        end_head(&mut request, body.len());
        request.extend(body);
        request
    }

    /// One request on a connection of its own, for set-up.
    pub async fn fetch(&self, request: &[u8]) -> Result<Response> {
        self.connect().await?.fetch(request).await
    }

    pub async fn query(&self, method_and_query: &str) -> Result<Value> {
        self.fetch(&self.get(&format!("/xrpc/{method_and_query}"), "")).await?.json(method_and_query)
    }

    pub async fn procedure(&self, method: &str, headers: &str, input: &Value) -> Result<Value> {
        let request = self.post(&format!("/xrpc/{method}"), headers, JSON, input.to_string().as_bytes());
        self.fetch(&request).await?.json(method)
    }
}

pub fn end_head(request: &mut Vec<u8>, content_length: usize) {
    let _ = write!(request, "content-length: {content_length}\r\n\r\n");
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// The string in `value[field]`.
pub fn text(value: &Value, field: &str) -> Result<String> {
    Ok(value[field].as_str().ok_or_else(|| format!("no {field} in {value}"))?.to_owned())
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| header.1.as_str())
    }

    pub fn success(self, what: &str) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            status => Err(format!("{what} answered {status} {:.500}", lossy(&self.body)).into()),
        }
    }

    pub fn json(self, what: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.success(what)?.body)?)
    }
}

pub struct Head {
    pub status: u16,
    /// `None` for a chunked body.
    length: Option<usize>,
}

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Connection {
    pub async fn fetch(&mut self, request: &[u8]) -> Result<Response> {
        let mut response = Response::default();
        self.send(request, &[]).await?;
        let head = self.head(|name, value| response.headers.push((name.to_lowercase(), lossy(value)))).await?;
        response.status = head.status;
        self.body(&head, Some(&mut response.body)).await?;
        Ok(response)
    }

    /// Sends `request`, and then `tail`, which many requests can share.
    pub async fn send(&mut self, request: &[u8], tail: &[u8]) -> io::Result<()> {
        if tail.is_empty() {
            return self.stream.write_all(request).await;
        }
        let mut parts = &mut [IoSlice::new(request), IoSlice::new(tail)][..];
        while !parts.is_empty() {
            let written = self.stream.write_vectored(parts).await?;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    pub async fn head(&mut self, mut see_header: impl FnMut(&str, &[u8])) -> io::Result<Head> {
        self.parse(|bytes| {
            let mut headers = [httparse::EMPTY_HEADER; 48];
            let mut response = httparse::Response::new(&mut headers);
            let Status::Complete(size) = response.parse(bytes).map_err(io::Error::other)? else { return Ok(None) };
            let mut head = Head { status: response.code.unwrap_or_default(), length: Some(0) };
            for header in response.headers {
                if header.name.eq_ignore_ascii_case("content-length") {
                    head.length = Some(String::from_utf8_lossy(header.value).parse().map_err(io::Error::other)?);
                } else if header.name.eq_ignore_ascii_case("transfer-encoding") {
                    head.length = None;
                }
                see_header(header.name, header.value);
            }
            Ok(Some((size, head)))
        })
        .await
    }

    /// Reads the body into `keep`, or past it.
    pub async fn body(&mut self, head: &Head, mut keep: Option<&mut Vec<u8>>) -> io::Result<()> {
        if let Some(length) = head.length {
            return self.take(length, keep).await;
        }
        loop {
            let chunk_size = |bytes: &[u8]| match httparse::parse_chunk_size(bytes) {
                Ok(Status::Complete(parsed)) => Ok(Some(parsed)),
                Ok(Status::Partial) => Ok(None),
                Err(_) => Err(io::Error::other("a bad chunk size")),
            };
            let size = self.parse(chunk_size).await?;
            self.take(size as usize, keep.as_deref_mut()).await?;
            self.parse(|bytes| Ok((bytes.len() >= 2).then_some((2, ())))).await?;
            if size == 0 {
                return Ok(());
            }
        }
    }

    /// Reads until `parser` gives the number of bytes that it used and their meaning.
    pub async fn parse<T>(&mut self, mut parser: impl FnMut(&[u8]) -> io::Result<Option<(usize, T)>>) -> io::Result<T> {
        loop {
            if self.start < self.end
                && let Some((size, value)) = parser(&self.buffer[self.start..self.end])?
            {
                self.start += size;
                return Ok(value);
            }
            self.fill().await?;
        }
    }

    pub async fn take(&mut self, mut count: usize, mut keep: Option<&mut Vec<u8>>) -> io::Result<()> {
        while count > 0 {
            let Some(keep) = &mut keep else {
                count -= self.discard(count).await?;
                continue;
            };
            count -= self
                .parse(|bytes| {
                    let size = bytes.len().min(count);
                    keep.extend(&bytes[..size]);
                    Ok(Some((size, size)))
                })
                .await?;
        }
        Ok(())
    }

    /// Drops between one and `most` bytes. Those that are still in the kernel are never copied out.
    pub async fn discard(&mut self, most: usize) -> io::Result<usize> {
        let buffered = most.min(self.end - self.start);
        if buffered > 0 {
            self.start += buffered;
            return Ok(buffered);
        }
        let receive = || {
            // SAFETY: with MSG_TRUNC a TCP socket writes nothing to the buffer.
            let count = unsafe { libc::recv(self.stream.as_raw_fd(), std::ptr::null_mut(), most, libc::MSG_TRUNC) };
            usize::try_from(count).map_err(|_| io::Error::last_os_error())
        };
        unless_closed(self.stream.async_io(Interest::READABLE, receive).await?)
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.end += unless_closed(self.stream.read(&mut self.buffer[self.end..]).await?)?;
        Ok(())
    }
}

fn unless_closed(count: usize) -> io::Result<usize> {
    if count == 0 { Err(io::Error::other("the server closed the connection")) } else { Ok(count) }
}
