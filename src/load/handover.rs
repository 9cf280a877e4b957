//! Leases and loads devices for another program, as `xclmatch run` does.

use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::candidates::{Candidates, Observer};
use super::image;
use super::leaser::{Leaser, Leases};
use super::program::Programmed;
use super::request::Request;
use super::reserved::Reserved;
use super::retry;
use crate::backend::XrtHelper;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::lease::Lease;
use crate::plan::decide::{Decision, decide_on_cards};
use crate::plan::policy::{Leasing, Policy};
use crate::plan::shortfall;
use crate::text;

/// What the choice of devices must know of the program that will get them.
pub struct JobSettings {
    /// What other jobs and the log call it.
    pub name: Option<String>,
    /// How many devices it wants.
    pub count: NonZeroUsize,
    /// The folder that the program lies in.
    pub program_folder: Option<PathBuf>,
    /// How long it may run. This only tells other jobs, and the caller must end it.
    pub time_limit: Option<Duration>,
}

/// Devices for a program that this one will start.
#[derive(Default)]
pub struct Handover {
    /// The devices, in XRT's order. There is at least one.
    pub devices: Vec<Device>,
    /// The binary that they all hold, unless they were wanted as they are.
    pub binary: Option<Binary>,
    /// What a person should be told of the choice.
    pub remarks: Vec<String>,
    /// The doubts that did not stop the call.
    pub warnings: Vec<Error>,
    /// The checked bytes of the binary, if no file holds them. That is so for a member of an
    /// archive, and for a file that was rebuilt during its download.
    pub image: Option<OwnedFd>,
    /// The leases. An NPU and an emulated device have none.
    pub leases: Vec<Lease>,
}

impl Handover {
    fn new(mut devices: Vec<Device>, leases: Leases) -> Self {
        devices.sort_by_key(|device| device.index);
        let leases = leases.into_values().filter_map(Arc::into_inner).collect();
        Self { devices, leases, ..Self::default() }
    }

    fn of_choices(reserved: &Reserved, leases: Leases) -> Self {
        let (mut devices, mut remarks, mut chosen) = (Vec::new(), Vec::new(), None);
        for choice in reserved.choices() {
            let (device, binary) = reserved.pair(choice);
            devices.push(device.clone());
            let path = text::path(&binary.path);
            remarks
                .extend(choice.remark().map(|remark| format!("{path} on {}: {remark}", device.id)));
            chosen = Some(binary);
        }
        let warnings = reserved.warnings();
        Self { binary: chosen.cloned(), remarks, warnings, ..Self::new(devices, leases) }
    }
}

#[doc(hidden)]
impl Request {
    fn candidates_for(&self, job: &JobSettings) -> Result<Candidates, Error> {
        self.clone().count(job.count).candidates(Policy {
            leasing: Leasing::ForUse,
            needs_file: true,
            needs_indexes: true,
            tries_other_cards: true,
            leases_inside_job: true,
            job_name: job.name.clone(),
            time_limit: job.time_limit,
            program_folder: job.program_folder.clone(),
            ..Policy::default()
        })
    }

    /// Leases and loads the best devices. `check` sees them before any download, and may refuse them.
    pub fn hand_over(
        &self,
        job: &JobSettings,
        helper: &XrtHelper,
        observer: &mut dyn Observer,
        check: impl Fn(&Handover) -> Result<(), Error>,
    ) -> Result<Handover, Error> {
        let candidates = self.candidates_for(job)?.scanned(observer)?;
        let check = |reserved: &Reserved| {
            let mut chosen = Handover::of_choices(reserved, Leases::new());
            if let Some(binary) = &chosen.binary
                && candidates.scan.binaries.iter().all(|first| first.uuid != binary.uuid)
            {
                let path = text::path(&binary.path);
                chosen.remarks.push(format!(
                    "the build has changed during the wait, and the job gets {path} ({})",
                    binary.uuid
                ));
            }
            check(&chosen)
        };
        let programmed = retry::load(&candidates, helper, observer, check, |_| {})?;
        programmed.require_demand()?;
        let Programmed { results, mut reserved } = programmed;
        let leases = std::mem::take(&mut reserved.leases);
        let mut handover = Handover::of_choices(&reserved, leases);

        let (_, binary) = reserved.pair(&reserved.choices()[0]);
        let bytes = match results.into_iter().find_map(|result| result.ok()?.sent) {
            None if binary.archive.is_some() => image::seal(binary)?.bytes,
            Some(sent) if binary.archive.is_some() => sent,
            Some(sent) if image::read_again(binary).is_err() => {
                let message = "it changed during the download, so the command gets the build that the card holds";
                handover.warnings.push(Error::input(&binary.path, message));
                sent
            }
            _ => return Ok(handover),
        };
        handover.image = Some(bytes.duplicate().map_err(|error| Error::io(&binary.path, &error))?);
        Ok(handover)
    }

    /// Leases cards as they are, and looks for no binary.
    pub fn hand_over_unloaded(&self, job: &JobSettings) -> Result<Handover, Error> {
        let request = Arc::new(self.candidates_for(job)?);
        let count = job.count.get();
        let mut leaser = Leaser::new(&request);
        loop {
            let snapshot = leaser.snapshot()?;
            let (allocation, decision) = decide_on_cards(
                count,
                !request.query.selectors.is_empty(),
                &request.policy,
                &snapshot,
            );
            if !leaser.carry_out(&snapshot, &allocation, &decision)? {
                continue;
            }
            let warnings = request.device_warnings.clone();
            if matches!(decision, Decision::GiveUp) {
                let error = shortfall::of_cards(count, &snapshot.devices, &allocation.standings);
                return Err(
                    if allocation.is_busy { error.into_busy() } else { error }.with_notes(warnings)
                );
            }
            let leases = leaser.finish(&snapshot.devices, &allocation.to_lease);
            let devices = allocation.to_lease.iter().map(|&index| snapshot.devices[index].clone());
            return Ok(Handover { warnings, ..Handover::new(devices.collect(), leases) });
        }
    }
}
