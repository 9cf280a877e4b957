//! One job's dealings with the locks and the notices: it reads them, leases, queues and sleeps.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{io, mem, process};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::unistd::geteuid;

use super::inherited::Inherited;
use super::lock::Lock;
use super::notice::{self, Notice, Notices, Posted, Role};
use super::{Lease, holders};
use crate::device::Device;
use crate::error::Error;
use crate::os;
use crate::plan::decide::{AwaitedCard, Claims, Snapshot, Until};
use crate::plan::policy::{Leasing, Policy};
use crate::plan::queue::{self, Queue, Ticket};
use crate::plan::standing::Exclusion;

/// A waiter wakes at least this often, to show that it has not been stopped.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

pub(crate) struct LeaseClient {
    root: PathBuf,
    policy: Policy,
    inherited: Inherited,
    /// A job keeps its ticket from first to last, even if a card fails it.
    ticket: Option<Ticket>,
    /// The notices, as they were last read.
    notices: Notices,
    /// This job's own notices in the queues.
    posted: Vec<Posted>,
    /// What this job tells people of itself while it waits.
    request: Option<Posted>,
    watched: HashMap<Notice, OwnedFd>,
}

impl LeaseClient {
    pub(crate) fn new(root: &Path, policy: &Policy) -> Self {
        Self {
            root: root.into(),
            policy: policy.clone(),
            inherited: Inherited::default(),
            ticket: None,
            notices: Notices::default(),
            posted: Vec::new(),
            request: None,
            watched: HashMap::new(),
        }
    }

    /// Returns the card's lock, and the depth from which others' locks count. `None` if it needs no
    /// lease.
    fn lock(&self, device: &Device) -> io::Result<Option<(Lock, u8)>> {
        let depth = if self.inherited.covers(device) { self.inherited.depth } else { 0 };
        if self.policy.leasing == Leasing::Never || (depth > 0 && !self.policy.is_for_job) {
            return Ok(None);
        }
        Ok(Lock::open(device, &self.root)?.map(|lock| (lock, depth)))
    }

    /// Reads who holds each device, and who waits for it.
    pub(crate) fn snapshot(&mut self, mut devices: Vec<Device>) -> Snapshot {
        if self.policy.leasing != Leasing::Never {
            self.inherited = Inherited::read();
            self.notices = Notices::read();
        }
        let mut all_claims = Vec::new();
        for device in &mut devices {
            let mut claims =
                Claims { is_inherited: self.inherited.covers(device), ..Claims::default() };
            if claims.is_inherited {
                // The ban has come after the job got its card, and the job may finish.
                device.banned = None;
            }
            // A lock that cannot be opened or read shows its error when it is taken.
            if let Ok(Some((lock, depth))) = self.lock(device) {
                claims.queue = self.notices.queue(lock.key, depth);
                if lock.is_held(depth).unwrap_or(false) {
                    claims.queue.holder = self.notices.holder(lock.key, depth).map(|n| n.ticket);
                    claims.lease = Some(holders::exclusion(&self.notices, lock.key, depth));
                }
            }
            all_claims.push(claims);
        }
        let is_in_job = !self.inherited.is_empty();
        Snapshot {
            devices,
            claims: all_claims,
            ticket: self.ticket,
            is_in_job,
            has_time_left: false,
        }
    }

    /// Returns the job's ticket. If it has none yet, that is one behind all the jobs in these queues.
    pub(crate) fn draw_ticket<'q>(
        &mut self,
        queues: impl IntoIterator<Item = &'q Queue>,
    ) -> Ticket {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        *self.ticket.get_or_insert_with(|| Ticket {
            number: queue::next_number(queues),
            pid: process::id(),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            namespace: os::pid_namespace(),
        })
    }

    /// Leases a card. It gives `None` for a device that needs no lease.
    pub(crate) fn take(&mut self, device: &Device) -> Result<Option<Lease>, Exclusion> {
        let Some((lock, depth)) = self.lock(device).map_err(unleasable)? else { return Ok(None) };
        if !lock.take(depth, self.inherited.depth).map_err(unleasable)? {
            return Err(holders::exclusion(&Notices::read(), lock.key, depth));
        }
        let ticket = self.draw_ticket([&self.notices.queue(lock.key, depth)]);
        let role = Role::Holds { uid: geteuid().as_raw(), time_limit: self.time_limit() };
        let notice = Notice { card: lock.key, depth, ticket, role, time: notice::now() };
        Ok(Some(Lease { lock, notice: notice.post().ok(), owner: process::id() }))
    }

    /// Returns the job's limit in whole seconds, as a notice has it.
    fn time_limit(&self) -> Option<u32> {
        self.policy.time_limit.map(|limit| limit.as_secs_f64().ceil() as u32)
    }

    /// Posts or renews the notices of this job, which wants `count` of these cards, or else all. Returns true if it has
    /// newly joined the queue.
    pub(crate) fn stand_in_queue(
        &mut self,
        snapshot: &Snapshot,
        cards: &[AwaitedCard],
        count: Option<usize>,
    ) -> bool {
        let ticket = self.draw_ticket(cards.iter().map(|card| &snapshot.claims[card.device].queue));
        let mut old = mem::take(&mut self.posted);
        let time = notice::now();
        let was_outside = old.is_empty();
        if self.request.is_none() {
            let cards = count.unwrap_or(0).try_into().unwrap_or(u32::MAX);
            let role = Role::Asks { uid: geteuid().as_raw(), time_limit: self.time_limit(), cards };
            self.request = Notice { card: 0, depth: 0, ticket, role, time }.post().ok();
        }
        for card in cards {
            let Ok(Some((lock, depth))) = self.lock(&snapshot.devices[card.device]) else {
                continue;
            };
            let role = Role::Waits { binary: card.binary };
            let notice = Notice { card: lock.key, depth, ticket, role, time };
            // The kernel's list is not read in one instant, so a reader could miss both a notice
            // and the one that replaces it. The last one therefore stays up for one more second.
            let is_recent = |posted: &mut Posted| {
                let Notice { card, role, time: then, .. } = &posted.notice;
                *card == notice.card && *role == notice.role && then.abs_diff(time) <= 1
            };
            self.posted.extend(old.extract_if(.., is_recent));
            if !self.posted.iter().any(|posted| posted.notice == notice) {
                self.posted.extend(notice.post());
            }
        }
        was_outside && !self.posted.is_empty()
    }

    pub(crate) fn leave_queue(&mut self) {
        for posted in self.posted.drain(..).chain(self.request.take()) {
            posted.withdraw();
        }
        self.watched.clear();
    }

    /// Watches the jobs that are in this one's way. Returns false if something must be polled.
    pub(crate) fn watch(&mut self, snapshot: &Snapshot, cards: &[AwaitedCard]) -> bool {
        // A connection stays in its notice's backlog even once it is closed, so each is kept.
        let mut old = mem::take(&mut self.watched);
        let mut watches_all = true;
        for card in cards.iter().filter(|card| card.until != Until::OthersComeFree) {
            let mut watch = || {
                let Until::JobLeaves(job) = card.until else { return None };
                let (lock, _) = self.lock(&snapshot.devices[card.device]).ok()??;
                let notice = self.notices.of_job(lock.key, job)?;
                old.remove_entry(notice).or_else(|| Some((notice.clone(), notice.watch().ok()?)))
            };
            match watch() {
                Some((notice, socket)) => {
                    self.watched.insert(notice, socket);
                }
                None => watches_all = false,
            }
        }
        watches_all
    }

    /// Sleeps for `longest` at most. Returns true if a watched notice went before that.
    pub(crate) fn sleep(&mut self, longest: Duration) -> bool {
        let has_hung_up = |sockets: &[&OwnedFd], timeout: Duration| {
            let mut polled: Vec<_> = sockets
                .iter()
                .map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN))
                .collect();
            ppoll(&mut polled, Some(timeout.into()), None).is_ok_and(|ready| ready > 0)
        };
        let was_woken = has_hung_up(&self.watched.values().collect::<Vec<_>>(), longest);
        if was_woken {
            self.watched.retain(|_, socket| !has_hung_up(&[socket], Duration::ZERO));
        }
        was_woken
    }
}

fn unleasable(error: io::Error) -> Exclusion {
    Exclusion::Unleasable(Error::of_shortage(&error).unwrap_or_else(|| Error::setup(error)))
}
