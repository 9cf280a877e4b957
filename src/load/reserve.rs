//! Chooses binaries and leases their devices. After a wait, it chooses from the files as they are then.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::candidates::Candidates;
use super::leaser::{LONGEST_POLL, Leaser, Leases};
use super::reserved::Reserved;
use crate::archive::archive_of;
use crate::error::Error;
use crate::plan::decide::{Allocation, Decision, decide};

/// After a wait, a file that cannot be used may be in the middle of a copy. The job gives up on it
/// once it has stayed the same for this long.
const COPY_PAUSE: Duration = Duration::from_secs(5);

/// The size and the time of each file that cannot be used.
type Stamps = Vec<(u64, Option<SystemTime>)>;

pub(super) struct Reserver {
    pub leaser: Leaser,
    /// What the job found last.
    candidates: Arc<Candidates>,
    is_scan_stale: bool,
    /// What the files that cannot be used have looked like, and since when.
    last_change: Option<(Stamps, Instant)>,
}

impl Reserver {
    pub(super) fn new(candidates: &Arc<Candidates>) -> Self {
        let leaser = Leaser::new(candidates);
        Self { leaser, candidates: Arc::clone(candidates), is_scan_stale: false, last_change: None }
    }

    pub(super) fn reserve(&mut self) -> Result<Reserved, Error> {
        loop {
            let candidates = Arc::clone(&self.candidates);
            let snapshot = self.leaser.snapshot()?;
            let (allocation, decision) =
                decide(candidates.planner(), &candidates.policy, &snapshot);
            let must_wait = matches!(decision, Decision::Wait(_));
            if must_wait && !self.leaser.has_waited() {
                refuse_drift(&candidates, &allocation)?;
            }
            let stands = self.leaser.carry_out(&snapshot, &allocation, &decision)?;
            let is_worth_a_scan = snapshot.has_time_left || !allocation.plan.choices.is_empty();
            if must_wait {
                self.is_scan_stale = true;
            } else if self.is_scan_stale && is_worth_a_scan {
                // The job holds its cards while it looks at the files again, and so keeps its place.
                self.rescan()?;
            } else if stands {
                refuse_drift(&candidates, &allocation)?;
                let devices = snapshot.devices;
                let mut reserved =
                    Reserved { candidates, devices, allocation, leases: Leases::new() };
                let is_taken = matches!(decision, Decision::Take);
                if let Some(problem) = reserved.suspect().filter(|_| is_taken) {
                    self.wait_for_copy(problem)?;
                } else if self.leaser.has_waited() && reserved.may_lack_a_damaged_file() {
                    self.wait_for_copy(reserved.unserved())?;
                } else if is_taken {
                    reserved.leases =
                        self.leaser.finish(&reserved.devices, &reserved.allocation.to_lease);
                    for (device, binary) in
                        reserved.choices().iter().map(|choice| reserved.pair(choice))
                    {
                        if let Some(lease) = reserved.leases.get(&device.id) {
                            lease.tell_binary(&binary.path);
                        }
                    }
                    return Ok(reserved);
                } else {
                    return Err(reserved.unserved());
                }
            }
        }
    }

    fn rescan(&mut self) -> Result<(), Error> {
        let fresh = match self.leaser.request.rescan() {
            Ok(fresh) => fresh,
            Err(error) => return self.wait_for_copy(error),
        };
        // A rollout must not leave its first cards with an older build than its last.
        let builds =
            |of: &Candidates| of.scan.binaries.iter().map(|one| one.uuid).collect::<Vec<_>>();
        if builds(&fresh) != builds(&self.candidates) {
            self.leaser.start_over();
        }
        self.candidates = Arc::new(fresh);
        self.is_scan_stale = false;
        Ok(())
    }

    /// Pauses before another scan, or fails with `trouble` if no file that cannot be used is changing.
    fn wait_for_copy(&mut self, trouble: Error) -> Result<(), Error> {
        let mut stamps = Stamps::new();
        for Error { path, .. } in self.candidates.scan.problems.iter().chain([&trouble]) {
            if let Ok(file) = archive_of(path).unwrap_or(path).metadata() {
                stamps.push((file.len(), file.modified().ok()));
            }
        }
        self.last_change.take_if(|(earlier, _)| *earlier != stamps);
        let (_, since) = self.last_change.get_or_insert((stamps, Instant::now()));
        let may_wait = self.leaser.has_waited() && !self.leaser.time_left().is_zero();
        if since.elapsed() > COPY_PAUSE || !may_wait {
            return Err(trouble);
        }
        self.is_scan_stale = true;
        self.leaser.sleep(LONGEST_POLL).map(drop)
    }
}

/// Fails if no one host program could call a kernel on all the devices that might be chosen.
fn refuse_drift(candidates: &Candidates, allocation: &Allocation) -> Result<(), Error> {
    let drifts = candidates.drifts(&allocation.plan);
    drifts.iter().find_map(|drift| drift.refusal(candidates.planner().demand)).map_or(Ok(()), Err)
}
