//! Notices of who holds a card and who waits for one.
//!
//! A notice is the name of an abstract socket. Any user can post and read them, there is no file
//! to set up or to clean away, and a notice goes when its process dies. They only inform: it is
//! the lock that keeps two jobs off one card.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

const PREFIX: &str = "xclmatch/";

/// A job's place in the queue. The lower goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub number: u64,
    pub pid: u32,
    /// Tells the requests of one process apart.
    pub serial: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Notice {
    /// The key of the card's lock.
    pub card: String,
    /// How many `run`s above the job hold the card.
    pub depth: u8,
    pub ticket: Ticket,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// `since` is in Unix seconds.
    Holds { uid: u32, since: u64 },
    /// `binary` is a digest of the UUID that the job would load, or 0. `seen` is when the job was
    /// last awake, in Unix seconds.
    Waits { binary: u64, seen: u64 },
}

/// A notice that stays up until this is dropped.
#[derive(Debug)]
pub(super) struct Posted {
    pub notice: Notice,
    _socket: UnixDatagram,
}

impl Notice {
    pub(super) fn post(self) -> io::Result<Posted> {
        let Self { card, depth, ticket: Ticket { number, pid, serial }, role } = &self;
        let (role, detail, time) = match *role {
            Role::Holds { uid, since } => ("holds", uid.into(), since),
            Role::Waits { binary, seen } => ("waits", binary, seen),
        };
        let name = format!(
            "{PREFIX}{card}/{role}/{depth:x}/{number:x}/{pid:x}/{serial:x}/{detail:x}/{time:x}"
        );
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        Ok(Posted { notice: self, _socket: socket })
    }

    /// Whether it says the same of a waiting job as `earlier`, but for the time.
    pub(super) fn renews(&self, earlier: &Self) -> bool {
        let binary = |notice: &Self| match notice.role {
            Role::Waits { binary, .. } => Some(binary),
            Role::Holds { .. } => None,
        };
        self.card == earlier.card && binary(self) == binary(earlier)
    }

    fn parse(name: &str) -> Option<Self> {
        let mut fields = name.strip_prefix(PREFIX)?.split('/');
        let (card, role) = (fields.next()?.to_owned(), fields.next()?);
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let depth = number()?.try_into().ok()?;
        let ticket = Ticket {
            number: number()?,
            pid: number()?.try_into().ok()?,
            serial: number()?.try_into().ok()?,
        };
        let role = match role {
            "holds" => Role::Holds { uid: number()?.try_into().ok()?, since: number()? },
            "waits" => Role::Waits { binary: number()?, seen: number()? },
            _ => return None,
        };
        Some(Self { card, depth, ticket, role })
    }
}

/// Every notice in this network namespace, by ticket.
pub(super) fn read() -> Vec<Notice> {
    let sockets = fs::read("/proc/net/unix").unwrap_or_default();
    let sockets = String::from_utf8_lossy(&sockets);
    let names = sockets.lines().filter_map(|line| Some(line.split_once(" @")?.1));
    let mut notices: Vec<Notice> = names.filter_map(Notice::parse).collect();
    notices.sort_by_key(|notice| notice.ticket);
    notices
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}
