//! Holding a card, the queue for one, and who holds it. There is no daemon and no file.

pub(crate) mod holders;
pub(crate) mod inherited;
mod lock;
mod node_lock;
mod notice;
mod queue;
mod watch;

use std::cell::OnceCell;
use std::os::fd::RawFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use uuid::Uuid;

use self::inherited::Inherited;
use self::lock::Lock;
use self::notice::{Notice, Posted, Role};
use self::queue::Place;
use self::watch::Watch;
use crate::device::Device;
use crate::os;
use crate::os::shortage::Shortage;
use crate::plan::standing::Exclusion;

/// How often a waiting job looks at the locks.
const GLANCE: Duration = Duration::from_millis(5);

/// Holds a card until it is dropped, in this process and in all that inherit its descriptor.
#[derive(Debug)]
pub(crate) struct Lease {
    notice: Option<Posted>,
    lock: Lock,
}

impl Lease {
    pub(crate) fn descriptor(&self) -> RawFd {
        self.lock.descriptor()
    }

    /// Names this process as the holder, once the one that took the lease has gone.
    pub(crate) fn adopt(&mut self) {
        if let Some(Posted { notice, .. }) = self.notice.take() {
            let ticket = notice::Ticket { pid: std::process::id(), ..notice.ticket };
            self.notice = Notice { ticket, ..notice }.post().ok();
        }
    }
}

/// One job that is after cards.
pub(crate) struct Bidder<'a> {
    root: &'a Path,
    pub inherited: Inherited,
    /// Whether it leases an inherited card again, against others under the same `run`.
    subleases: bool,
    place: Place,
    notices: OnceCell<Vec<Notice>>,
    node_locks: OnceCell<String>,
}

impl<'a> Bidder<'a> {
    pub(crate) fn new(root: &'a Path, subleases: bool) -> Self {
        Self {
            root,
            inherited: Inherited::read(),
            subleases,
            place: Place::default(),
            notices: OnceCell::new(),
            node_locks: OnceCell::new(),
        }
    }

    /// Forgets what it has read of other jobs.
    pub(crate) fn look_again(&mut self) {
        (self.notices, self.node_locks) = Default::default();
    }

    /// The card's lock, and the depth from which others' locks count. `None` if it needs no lease.
    fn lock(&self, device: &Device) -> Option<io::Result<(Lock, u8)>> {
        let depth = if self.inherited.covers(device) { self.inherited.depth } else { 0 };
        let lock = Lock::open(device, self.root).filter(|_| depth == 0 || self.subleases)?;
        Some(lock.map(|lock| (lock, depth)))
    }

    fn notices(&self) -> &[Notice] {
        self.notices.get_or_init(notice::read)
    }

    fn leased(&self, lock: &Lock, depth: u8) -> Exclusion {
        Exclusion::Leased(holders::of_card(self.notices(), &lock.key, depth))
    }

    /// Why the card cannot be leased now, as far as that shows without trying.
    pub(crate) fn obstacle(&self, device: &Device) -> Option<Exclusion> {
        let (lock, depth) = self.lock(device)?.ok()?;
        if lock.is_held(depth).ok()? {
            return Some(self.leased(&lock, depth));
        }
        let waiters = queue::waiters(self.notices(), &lock.key, depth);
        (!self.place.is_next(&waiters, &device.loaded_uuids)).then_some(Exclusion::Promised)
    }

    /// Leases a card that has no `obstacle`. `None` for a device that needs no lease.
    ///
    /// A lease of 0.1 is first looked for in the kernel's list, so that its card is not opened.
    /// Only a job `in_a_hurry` goes without that, and tries the node's lock at once.
    pub(crate) fn take(
        &mut self,
        device: &Device,
        in_a_hurry: bool,
    ) -> Result<Option<Lease>, Exclusion> {
        let Some(lock) = self.lock(device) else { return Ok(None) };
        let (lock, depth) = lock.map_err(unleasable)?;
        let key = lock.key.clone();
        let Some(lock) = lock.take(depth, self.inherited.depth).map_err(unleasable)? else {
            return Err(Exclusion::Leased(holders::of_card(&notice::read(), &key, depth)));
        };
        if let (0, Some(node)) = (depth, &device.node) {
            self.honour_node_lock(&os::under(self.root, node), in_a_hurry)?;
        }
        let role = Role::Holds { uid: nix::unistd::geteuid().as_raw(), since: notice::now() };
        let ticket = self.place.ticket(self.notices.get_or_init(notice::read), &[&key]);
        let notice = Notice { card: key, depth, ticket, role }.post().ok();
        Ok(Some(Lease { notice, lock }))
    }

    fn honour_node_lock(&self, node: &Path, in_a_hurry: bool) -> Result<(), Exclusion> {
        let listed = || {
            node_lock::holder(self.node_locks.get_or_init(node_lock::listing), node)
                .map(holders::of_pid)
        };
        if !in_a_hurry && let Some(holder) = listed() {
            return Err(Exclusion::Leased(holder));
        }
        match node_lock::is_held(node).map_err(unleasable)? {
            true => Err(Exclusion::Leased(listed().unwrap_or_default())),
            false => Ok(()),
        }
    }

    /// Joins or stays in the queue for these cards. With each goes the binary that the job would
    /// load, if the job may go before others where that is loaded already.
    pub(crate) fn queue_for(&mut self, wanted: &[(&Device, Option<Uuid>)]) {
        let lock =
            |&(device, binary): &(&Device, Option<Uuid>)| Some((self.lock(device)?.ok()?, binary));
        let locks: Vec<_> = wanted.iter().filter_map(lock).collect();
        let cards: Vec<&str> = locks.iter().map(|((lock, _), _)| lock.key.as_str()).collect();
        let (ticket, seen) =
            (self.place.ticket(self.notices.get_or_init(notice::read), &cards), notice::now());
        let notice = |((lock, depth), binary): ((Lock, u8), Option<Uuid>)| {
            let role = Role::Waits { binary: binary.map_or(0, queue::digest), seen };
            Notice { card: lock.key, depth, ticket, role }
        };
        let notices = locks.into_iter().map(notice).collect();
        self.place.show(notices);
    }

    pub(crate) fn leave_queue(&mut self) {
        self.place.show(Vec::new());
    }

    /// How many jobs will go before this one, on the card where they are fewest.
    pub(crate) fn jobs_ahead(&self, cards: &[&Device]) -> usize {
        let on_card =
            |device: &&Device| {
                let (lock, depth) = self.lock(device)?.ok()?;
                Some(self.place.jobs_ahead(
                    queue::waiters(self.notices(), &lock.key, depth),
                    &device.loaded_uuids,
                ))
            };
        cards.iter().map(|device| on_card(device).unwrap_or(0)).min().unwrap_or(0)
    }

    /// Sleeps for `longest`, or until the job's turn may have come, and gives whether it may have.
    /// With each card goes whether it is leased to begin with. `ends` is how many leases on them
    /// are expected to end before that turn.
    pub(crate) fn sleep(&self, cards: &[(&Device, bool)], ends: usize, longest: Duration) -> bool {
        let lock =
            |&(device, was_leased): &(&Device, bool)| Some((self.lock(device)?.ok()?, was_leased));
        let (locks, leased): (Vec<_>, Vec<_>) = cards.iter().filter_map(lock).unzip();
        let mut watch = Watch::new(&leased, ends);
        let started = Instant::now();
        while let Some(left) = longest.checked_sub(started.elapsed()) {
            thread::sleep(left.min(GLANCE));
            let leased = locks.iter().map(|(lock, depth)| lock.is_held(*depth).unwrap_or(true));
            if watch.glance(leased) {
                return true;
            }
        }
        false
    }

    /// Whether another job's lock is on the card.
    pub(crate) fn is_leased(&self, device: &Device) -> bool {
        let lock = self.lock(device).and_then(Result::ok);
        lock.is_some_and(|(lock, depth)| lock.is_held(depth).unwrap_or(false))
    }
}

fn unleasable(error: io::Error) -> Exclusion {
    let shortage = Shortage::of_open(&error).map(Shortage::words);
    Exclusion::Unleasable(
        shortage.map_or(error.to_string(), |(cause, fix)| format!("{cause}; {fix}")),
    )
}
