//! Notices of who holds a card and who waits for one.
//!
//! A notice is the name of an abstract socket. Any user can post and read them, there is no file
//! to set up or to clean away, and a notice goes when its process dies. A connection to one is
//! never accepted, and the kernel hangs it up when the notice goes: that is what wakes a waiter.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::{fs, io};

use nix::sys::socket::{self, AddressFamily, Shutdown, SockFlag, SockType, UnixAddr};

use super::label;
use crate::plan::queue::{Ticket, Waiter};

const PREFIX: &str = "xclmatch/";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Notice {
    /// The key of the card's lock.
    pub card: u64,
    /// How many `run`s above the job hold the card.
    pub depth: u8,
    pub ticket: Ticket,
    pub role: Role,
    /// When the holder took the card, or the job began to wait, in Unix seconds.
    pub time: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Holds {
        uid: u32,
        time_limit: Option<u32>,
    },
    Waits {
        uid: u32,
        binary: Option<u64>,
    },
    /// A waiting job has one such notice, which is on no card. It is the one that others watch. A job that
    /// wants every card has 0 for their number.
    Asks {
        uid: u32,
        time_limit: Option<u32>,
        cards: u32,
    },
}

/// A notice that stays up until this is dropped.
#[derive(Debug)]
pub(super) struct Posted {
    pub notice: Notice,
    socket: UnixListener,
}

impl Posted {
    /// Wakes those that watch the notice, even if a forked child keeps its socket open.
    pub(super) fn withdraw(&self) {
        let _ = socket::shutdown(self.socket.as_raw_fd(), Shutdown::Both);
        while self.socket.accept().is_ok() {}
    }
}

impl Notice {
    fn name(&self) -> String {
        let Self { card, depth, ticket: Ticket { number, pid, serial, namespace }, role, time } =
            self;
        let (role, detail, time_limit, last) = match *role {
            Role::Holds { uid, time_limit } => ("holds", uid.into(), time_limit, 0),
            Role::Waits { uid, binary } => ("waits", binary.unwrap_or(0), None, uid),
            Role::Asks { uid, time_limit, cards } => ("asks", uid.into(), time_limit, cards),
        };
        let job = format!("{depth:x}/{number:x}/{pid:x}/{serial:x}");
        let wishes = format!("{:x}/{last:x}", time_limit.unwrap_or(0));
        format!("{PREFIX}{card:x}/{role}/{job}/{detail:x}/{time:x}/{namespace:x}/{wishes}")
    }

    /// Returns the keys of the labels with the job's name and its binary. A holder's stay the same when its
    /// lease goes to another process.
    pub(super) fn label_keys(&self) -> [String; 2] {
        let Self { card, depth, ticket: Ticket { number, pid, serial, namespace }, role, time } =
            self;
        let job = match role {
            Role::Holds { .. } => {
                format!("{:x}.{depth:x}.{number:x}.{:x}", card % (1 << 32), time % (1 << 24))
            }
            _ => format!("{namespace:x}.{pid:x}.{serial:x}"),
        };
        [format!("n{job}"), format!("b{job}")]
    }

    fn parse(name: &str) -> Option<Self> {
        let mut fields = name.strip_prefix(PREFIX)?.split('/');
        let card = u64::from_str_radix(fields.next()?, 16).ok()?;
        let role = fields.next()?;
        let mut next = || u64::from_str_radix(fields.next()?, 16).ok();
        let depth = next()?.try_into().ok()?;
        let number = next()?;
        let pid = next()?.try_into().ok()?;
        let serial = next()?.try_into().ok()?;
        let detail = next()?;
        let time = next()?;
        let namespace = next()?.try_into().ok()?;
        let time_limit = Some(next()?.try_into().ok()?).filter(|&seconds| seconds > 0);
        let last = next()?.try_into().ok()?;
        let role = match role {
            "holds" => Role::Holds { uid: detail.try_into().ok()?, time_limit },
            "asks" => Role::Asks { uid: detail.try_into().ok()?, time_limit, cards: last },
            "waits" => Role::Waits { uid: last, binary: (detail != 0).then_some(detail) },
            _ => return None,
        };
        Some(Self { card, depth, ticket: Ticket { number, pid, serial, namespace }, role, time })
    }

    pub(super) fn post(self) -> io::Result<Posted> {
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(self.name())?)?;
        socket.set_nonblocking(true)?;
        Ok(Posted { notice: self, socket })
    }

    /// Returns a socket that becomes readable when the notice goes. This fails if it has gone
    /// already.
    pub(super) fn watch(&self) -> nix::Result<OwnedFd> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let watcher = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
        socket::connect(watcher.as_raw_fd(), &UnixAddr::new_abstract(self.name().as_bytes())?)?;
        Ok(watcher)
    }
}

/// Every notice in this network namespace, sorted by ticket and then by time.
#[derive(Default)]
pub(super) struct Notices {
    all: Vec<Notice>,
    labels: HashMap<String, String>,
}

impl Notices {
    pub(super) fn read() -> Self {
        let sockets = fs::read("/proc/net/unix").unwrap_or_default();
        let sockets = String::from_utf8_lossy(&sockets);
        let names = sockets.lines().filter_map(|line| Some(line.split_once('@')?.1));
        let mut notices: Vec<Notice> = names.clone().filter_map(Notice::parse).collect();
        notices.sort_by_key(|notice| (notice.ticket, notice.time, notice.card));
        // Each connection to a notice is listed under its name too.
        notices.dedup();
        let labels = names.filter_map(|name| name.strip_prefix(label::PREFIX)?.split_once('/'));
        Self { all: notices, labels: labels.map(|(key, text)| (key.into(), text.into())).collect() }
    }

    /// Returns the name and the binary of the job that has posted a notice, as far as it tells them.
    pub(super) fn labels_of(&self, notice: &Notice) -> [Option<String>; 2] {
        notice.label_keys().map(|key| self.labels.get(&key).cloned())
    }

    /// Returns the outermost holder of a card at `depth` or deeper. A forked child may keep the
    /// notice of a lease that has ended, so the latest counts.
    pub(super) fn holder(&self, card: u64, depth: u8) -> Option<&Notice> {
        let holders = self.all.iter().filter(|notice| {
            matches!(notice.role, Role::Holds { .. })
                && notice.card == card
                && notice.depth >= depth
        });
        holders.max_by_key(|notice| (std::cmp::Reverse(notice.depth), notice.time))
    }

    /// Returns what each waiting job asks for, in the order of the queue.
    pub(super) fn requests(&self) -> impl Iterator<Item = &Notice> {
        self.all.iter().filter(|notice| matches!(notice.role, Role::Asks { .. }))
    }

    pub(super) fn request_of(&self, job: Ticket) -> Option<&Notice> {
        self.requests().find(|request| request.ticket == job)
    }

    /// Returns all the waiters for a card, also those that are stopped.
    pub(super) fn waiters(&self, card: u64, depth: u8) -> Vec<Waiter> {
        let mut waiters = Vec::new();
        for notice in self.all.iter().filter(|notice| notice.card == card && notice.depth == depth)
        {
            if let Role::Waits { uid, binary } = notice.role {
                waiters.pop_if(|earlier: &mut Waiter| earlier.ticket == notice.ticket);
                waiters.push(Waiter { ticket: notice.ticket, user: uid, binary });
            }
        }
        waiters
    }
}
