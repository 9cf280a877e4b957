//! Leases and loads devices for another program, as `xclmatch run` does.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::candidates::Candidates;
use super::image::{self, Image};
use super::program::Programmed;
use super::reserve::Reserver;
use super::reserved::{Reserved, Selection};
use super::retry;
use crate::backend::XrtHelper;
use crate::error::Error;
use crate::lease::Lease;

/// Devices that are leased and hold one binary, for a program that this one will start.
#[derive(Debug)]
#[non_exhaustive]
pub struct Handover {
    /// The devices with their binary, in XRT's order. There is at least one.
    pub selections: Vec<Selection>,
    /// The checked bytes of the binary, if no file holds them. That is so for a member of an
    /// archive, and for a file that was rebuilt during its download.
    pub image: Option<OwnedFd>,
    /// The leases. An NPU and an emulated device have none.
    pub leases: Vec<Lease>,
}

impl Candidates {
    /// Leases and loads the best devices. `check` sees them before any download, and may refuse
    /// them. `card_failed` is told of each card that fails, before another is sought.
    ///
    /// # Errors
    /// As for [`Request::load`](super::Request::load), and with the error of `check`.
    pub fn hand_over(
        self: &Arc<Self>,
        helper: &XrtHelper,
        check: impl Fn(&[Selection]) -> Result<(), Error>,
        card_failed: impl Fn(&Error),
    ) -> Result<Handover, Error> {
        let check = |reserved: &Reserved| check(&selections(reserved));
        let Programmed { outcomes, reserved } = if self.query.no_binary {
            let reserved = Reserver::new(self).reserve()?;
            check(&reserved)?;
            Programmed { outcomes: Vec::new(), reserved }
        } else {
            retry::load(self, helper, check, card_failed)?
        };
        let mut selections = selections(&reserved);
        let Selection { binary, warnings, .. } = &mut selections[0];
        let mut bytes = outcomes.into_iter().find_map(|outcome| outcome.ok()?.sent);
        if binary.archive.is_some() {
            if bytes.is_none() {
                bytes = Some(Image::read(binary)?.bytes);
            }
        } else if bytes.is_none() || image::read_again(binary).is_ok() {
            bytes = None;
        } else {
            let message =
                "it changed during the download, so the command gets the build that the card holds";
            warnings.push(Error::input(&binary.path, message));
        }
        let image = bytes.map(|bytes| bytes.duplicate()).transpose();
        let image = image.map_err(|error| Error::io(&binary.path, &error))?;
        let leases = reserved.leases.into_values().filter_map(Arc::into_inner).collect();
        Ok(Handover { selections, image, leases })
    }
}

/// Returns the choices without their leases, which the handover keeps apart.
fn selections(reserved: &Reserved) -> Vec<Selection> {
    let mut selections = Vec::new();
    for choice in reserved.choices() {
        let (device, binary) = reserved.pair(choice);
        selections
            .push(Selection { _lease: None, ..reserved.selection(choice, device, binary.clone()) });
    }
    selections.sort_by_key(|selection| selection.device.index);
    selections
}
