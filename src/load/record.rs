//! The lines that a job or a download leaves in the system's log, one at its start and one at its end.

use std::fmt::Display;
use std::os::unix::net::UnixDatagram;
use std::path::{self, PathBuf};
use std::process;
use std::time::{Duration, Instant};

use nix::unistd::geteuid;

use crate::binary::Binary;
use crate::config::Config;
use crate::lease::holders::user_name;
use crate::text;

/// Something whose start has been logged.
#[derive(Debug, Clone)]
pub struct Record {
    log: PathBuf,
    /// The process that has started it, so that both lines have one pid.
    pid: u32,
    what: &'static str,
    fields: String,
    started: Instant,
}

impl Record {
    /// Logs the start of a `job` or a `download`.
    pub fn start(
        what: &'static str,
        name: Option<&str>,
        cards: &str,
        binary: Option<&Binary>,
        waited: Option<Duration>,
        config: &Config,
    ) -> Self {
        let mut fields = vec![field("user", &user_name(geteuid().as_raw()))];
        fields.extend(name.map(|name| field("name", name)));
        fields.push(field("cards", cards));
        if let Some(Binary { path, description, .. }) = binary {
            fields
                .push(field("binary", &text::path(&path::absolute(path).unwrap_or(path.clone()))));
            fields.push(format!("uuid={}", description.uuid));
        }
        fields.extend(waited.map(|time| format!("waited={:.3}s", time.as_secs_f64())));
        let log = config.root().join("dev/log");
        let record = Self {
            log,
            pid: process::id(),
            what,
            fields: fields.join(" "),
            started: Instant::now(),
        };
        record.write("started", "");
        record
    }

    /// Logs the end.
    pub fn end(&self, status: impl Display) {
        let time = self.started.elapsed().as_secs_f64();
        self.write("ended", &format!(" time={time:.3}s status={status}"));
    }

    /// A line that the log cannot take at once is dropped.
    fn write(&self, event: &str, more: &str) {
        const USER_INFO: u8 = 14;
        let Self { log, pid, what, fields, .. } = self;
        let line = format!("<{USER_INFO}>xclmatch[{pid}]: {what} {event}: {fields}{more}");
        let _ = UnixDatagram::unbound().and_then(|socket| {
            socket.set_nonblocking(true)?;
            socket.send_to(line.as_bytes(), log)
        });
    }
}

/// A value is quoted unless it is one plain word, so that it can pass for no other field and no other line.
fn field(key: &str, value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_ascii_graphic() && !"\"=\\".contains(c));
    if is_plain { format!("{key}={value}") } else { format!("{key}={value:?}") }
}
