//! One job's dealings with the locks and the notices: it reads them, leases, queues and sleeps.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{io, mem, process};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::unistd::geteuid;

use super::inherited::Inherited;
use super::label::{self, Label};
use super::lock::Lock;
use super::notice::{Notice, Notices, Posted, Role};
use super::{Lease, awake, holders};
use crate::device::Device;
use crate::error::Error;
use crate::os;
use crate::plan::decide::{AwaitedCard, Claims, Snapshot, Until};
use crate::plan::policy::{Leasing, Policy};
use crate::plan::queue::{self, Queue, Ticket};
use crate::plan::standing::Exclusion;

#[derive(Default)]
pub(crate) struct LeaseClient {
    root: PathBuf,
    policy: Policy,
    inherited: Inherited,
    /// A job keeps its ticket from first to last, even if a card fails it.
    ticket: Option<Ticket>,
    /// The notices, as they were last read.
    notices: Notices,
    /// This job's own notices in the queues, and the one that stands for them all.
    posted: Vec<Posted>,
    request: Option<Posted>,
    labels: [Label; 2],
    heartbeat: Option<UnixDatagram>,
    watched: HashMap<Notice, OwnedFd>,
}

impl LeaseClient {
    pub(crate) fn new(root: &Path, policy: &Policy) -> Self {
        Self { root: root.into(), policy: policy.clone(), ..Self::default() }
    }

    /// Returns the card's lock, and the depth from which others' locks count. `None` if it needs no
    /// lease.
    fn lock(&self, device: &Device) -> io::Result<Option<(Lock, u8)>> {
        let depth = if self.inherited.covers(device) { self.inherited.depth } else { 0 };
        if self.policy.leasing == Leasing::Never || (depth > 0 && !self.policy.leases_inside_job) {
            return Ok(None);
        }
        Ok(Lock::open(device, &self.root)?.map(|lock| (lock, depth)))
    }

    /// Reads who holds each card and who waits. That takes the longer, the more jobs there are.
    pub(crate) fn read_notices(&mut self) {
        if self.policy.leasing != Leasing::Never {
            self.inherited = Inherited::read();
            self.notices = Notices::read();
        }
    }

    /// Returns the devices with the claims on them.
    pub(crate) fn snapshot(&self, mut devices: Vec<Device>) -> Snapshot {
        let mut all_claims = Vec::new();
        let mut stopped = HashMap::new();
        for device in &mut devices {
            let mut claims =
                Claims { is_inherited: self.inherited.covers(device), ..Claims::default() };
            if claims.is_inherited {
                // The ban has come after the job got its card, and the job may finish.
                device.banned = None;
            }
            // A lock that cannot be opened or read shows its error when it is taken.
            if let Ok(Some((lock, depth))) = self.lock(device) {
                claims.queue.waiters = self.notices.waiters(lock.key, depth);
                claims.queue.pass_over(|job| {
                    *stopped.entry(job).or_insert_with(|| {
                        Some(job) != self.ticket && awake::is_stopped(job, &self.notices)
                    })
                });
                if lock.is_held(depth).unwrap_or(false) {
                    claims.queue.holder = self.notices.holder(lock.key, depth).map(|n| n.ticket);
                    claims.lease = Some(holders::exclusion(&self.notices, lock.key, depth));
                }
            }
            all_claims.push(claims);
        }
        let (ticket, is_in_job) = (self.ticket, !self.inherited.is_empty());
        Snapshot { devices, claims: all_claims, ticket, is_in_job, has_time_left: false }
    }

    /// Returns the job's ticket. If it has none yet, that is its user's next turn in these queues.
    pub(crate) fn draw_ticket<'q>(
        &mut self,
        queues: impl IntoIterator<Item = &'q Queue>,
    ) -> Ticket {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        *self.ticket.get_or_insert_with(|| Ticket {
            number: queue::next_number(queues, geteuid().as_raw()),
            pid: process::id(),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            namespace: os::pid_namespace(),
        })
    }

    /// Leases a card. It gives `None` for a device that needs no lease.
    pub(crate) fn take(
        &mut self,
        device: &Device,
        queue: &Queue,
    ) -> Result<Option<Lease>, Exclusion> {
        let Some((lock, depth)) = self.lock(device).map_err(unleasable)? else { return Ok(None) };
        if !lock.take(depth, self.inherited.depth).map_err(unleasable)? {
            return Err(holders::exclusion(&Notices::read(), lock.key, depth));
        }
        let ticket = self.draw_ticket([queue]);
        let role = Role::Holds { uid: geteuid().as_raw(), time_limit: self.time_limit() };
        let notice = Notice { card: lock.key, depth, ticket, role, time: os::now() };
        Ok(Some(Lease::new(lock, Some(notice), self.policy.job_name.as_deref())))
    }

    /// Returns the job's limit in whole seconds, as a notice has it.
    fn time_limit(&self) -> Option<u32> {
        self.policy.time_limit.map(|limit| limit.as_secs_f64().ceil() as u32)
    }

    /// Posts the notices of this job, which wants `count` of these cards, or else all. Returns true if it
    /// has newly joined the queue.
    pub(crate) fn stand_in_queue(
        &mut self,
        snapshot: &Snapshot,
        cards: &[AwaitedCard],
        count: Option<usize>,
    ) -> bool {
        let ticket = self.draw_ticket(cards.iter().map(|card| &snapshot.claims[card.device].queue));
        self.show_that_it_is_awake();
        let time = self.request.as_ref().map_or_else(os::now, |request| request.notice.time);
        let mut old = mem::take(&mut self.posted);
        let was_outside = old.is_empty();
        for card in cards {
            if let Ok(Some((lock, depth))) = self.lock(&snapshot.devices[card.device]) {
                let role = Role::Waits { uid: geteuid().as_raw(), binary: card.binary };
                let notice = Notice { card: lock.key, depth, ticket, role, time };
                let kept = old.extract_if(.., |posted| posted.notice == notice).next();
                self.posted.extend(kept.or_else(|| notice.post().ok()));
            }
        }
        // A job that this one is no longer in the way of must wake, and look again.
        if self.request.is_none() || !old.is_empty() {
            drop(old);
            self.request.take().inspect(Posted::withdraw);
            let file = cards.iter().find_map(|card| card.file.as_ref());
            let cards = count.unwrap_or(0).try_into().unwrap_or(u32::MAX);
            let role = Role::Asks { uid: geteuid().as_raw(), time_limit: self.time_limit(), cards };
            let request = Notice { card: 0, depth: 0, ticket, role, time };
            let [name_key, binary_key] = request.label_keys();
            self.labels = Default::default();
            self.labels = [
                self.policy.job_name.as_ref().and_then(|name| label::post(&name_key, name)),
                file.and_then(|file| label::post_path(&binary_key, file)),
            ];
            self.request = request.post().ok();
        }
        was_outside && !self.posted.is_empty()
    }

    fn show_that_it_is_awake(&mut self) {
        if let Some(next) = self.ticket.and_then(awake::heartbeat) {
            self.heartbeat = Some(next);
        }
    }

    pub(crate) fn leave_queue(&mut self) {
        self.posted.clear();
        self.request.take().inspect(Posted::withdraw);
        self.labels = Default::default();
        self.heartbeat = None;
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
                let notice = if snapshot.claims[card.device].queue.holder == Some(job) {
                    let (lock, depth) = self.lock(&snapshot.devices[card.device]).ok()??;
                    self.notices.holder(lock.key, depth)?
                } else {
                    self.notices.request_of(job)?
                };
                if !self.watched.contains_key(notice) {
                    let socket = old.remove(notice).or_else(|| notice.watch().ok())?;
                    self.watched.insert(notice.clone(), socket);
                }
                Some(())
            };
            watches_all &= watch().is_some();
        }
        watches_all
    }

    /// Sleeps for `longest`, which must be two seconds at most. Returns true if a watched job has left before
    /// that, or is a waiter that has been stopped.
    pub(crate) fn sleep(&mut self, longest: Duration) -> bool {
        self.show_that_it_is_awake();
        let has_hung_up = |sockets: &[&OwnedFd], timeout: Duration| {
            let mut polled: Vec<_> = sockets
                .iter()
                .map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN))
                .collect();
            ppoll(&mut polled, Some(timeout.into()), None).is_ok_and(|ready| ready > 0)
        };
        if has_hung_up(&self.watched.values().collect::<Vec<_>>(), longest) {
            self.watched.retain(|_, socket| !has_hung_up(&[socket], Duration::ZERO));
            return true;
        }
        let mut waiters = self.watched.keys().filter(|it| matches!(it.role, Role::Asks { .. }));
        waiters.any(|waiter| awake::is_stopped(waiter.ticket, &self.notices))
    }
}

fn unleasable(error: io::Error) -> Exclusion {
    Exclusion::Unleasable(Error::of_shortage(&error).unwrap_or_else(|| Error::setup(error)))
}
