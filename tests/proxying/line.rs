//! HTTP/1 by hand, so that a test sets and sees every byte.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
};

use weirgate_testkit::wait::PATIENCE;

pub(crate) struct Line<S = TcpStream>(pub(crate) BufReader<S>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Message {
    pub(crate) first_line: String,
    pub(crate) fields: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
    pub(crate) trailers: Vec<(String, String)>,
}

impl Line {
    pub(crate) fn connect(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    pub(crate) fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self::over(stream)
    }

    pub(crate) fn stream(&self) -> TcpStream {
        self.0.get_ref().try_clone().unwrap()
    }
}

impl<S: Read + Write> Line<S> {
    pub(crate) fn over(stream: S) -> Self {
        Self(BufReader::new(stream))
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Waits for the peer to send something or to close, and tells which.
    pub(crate) fn has_ended(&mut self) -> bool {
        match self.0.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => true,
            Err(error) => panic!("neither bytes nor an end: {error}"),
        }
    }

    pub(crate) fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub(crate) fn head(&mut self) -> Message {
        Message { first_line: self.line(), fields: self.fields(), ..Message::default() }
    }

    pub(crate) fn request(&mut self) -> Message {
        let mut request = self.head();
        self.read_body(&mut request, false);
        request
    }

    pub(crate) fn response(&mut self) -> Message {
        let mut response = self.head();
        if !matches!(response.status(), 100..200 | 204 | 304) {
            self.read_body(&mut response, true);
        }
        response
    }

    pub(crate) fn ask(&mut self, request: impl AsRef<[u8]>) -> Message {
        self.send(request);
        self.response()
    }

    pub(crate) fn read_body(&mut self, message: &mut Message, may_run_to_close: bool) {
        if message.get("transfer-encoding").is_some() {
            assert_eq!(message.get("content-length"), None);
            while let chunk @ [_, ..] = &self.chunk()[..] {
                message.body.extend(chunk);
            }
            message.trailers = self.fields();
        } else if let Some(length) = message.get("content-length") {
            message.body = self.take(length.parse().unwrap());
        } else if may_run_to_close {
            self.0.read_to_end(&mut message.body).unwrap();
        }
    }

    pub(crate) fn chunk(&mut self) -> Vec<u8> {
        let size = usize::from_str_radix(self.line().split(';').next().unwrap(), 16).unwrap();
        let chunk = self.take(size);
        assert!(size == 0 || self.line().is_empty());
        chunk
    }

    fn fields(&mut self) -> Vec<(String, String)> {
        let field = |line: String| line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()));
        std::iter::from_fn(|| field(self.line())).collect()
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix("\r\n").unwrap_or_else(|| panic!("the connection ended at {line:?}")).into()
    }
}

impl Message {
    pub(crate) fn status(&self) -> u16 {
        self.first_line[9..12].parse().unwrap()
    }

    /// The value of a field that must not be repeated.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let mut fields = self.fields.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
        let value = fields.next().map(|(_, value)| value.as_str());
        assert_eq!(fields.next(), None);
        value
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert(&self, status: u16, text: &str) {
        assert!(self.status() == status && self.text().contains(text), "{}: {}", self.first_line, self.text());
    }
}
