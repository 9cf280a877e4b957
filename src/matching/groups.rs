//! Sorts devices into groups that no rule can tell apart, so that a thousand cards with ten
//! shells cost ten evaluations a binary.

use std::collections::HashMap;

use super::decide;
use super::findings::Fit;
use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::{CardFacts, Device, State, npu_setup};

/// Devices in groups that the rules cannot tell apart, so that each group is judged once.
pub struct Groups<'a> {
    /// The members of each group, in the order of the devices.
    pub members: Vec<Vec<&'a Device>>,
    /// For each device, its group.
    pub of_device: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// Sorts the devices into groups.
    pub fn new(devices: &'a [Device]) -> Self {
        let mut known = HashMap::new();
        let mut members: Vec<Vec<&Device>> = Vec::new();
        let mut of_device = Vec::new();
        for device in devices {
            let group = *known.entry(key(device)).or_insert(members.len());
            if group == members.len() {
                members.push(Vec::new());
            }
            members[group].push(device);
            of_device.push(group);
        }
        Self { members, of_device }
    }

    /// Returns how a binary fares on each group.
    pub(crate) fn fits(&self, binary: &Binary, catalog: &Catalog) -> impl Iterator<Item = Fit> {
        self.members.iter().map(move |members| decide(binary, members[0], catalog))
    }
}

/// Every field that a verdict depends on. The patterns are whole, so that a new field must be placed.
fn key(device: &Device) -> impl std::hash::Hash + Eq {
    let Device {
        name,
        family,
        board,
        part,
        emulation,
        processor,
        state,
        loaded_uuids,
        banned,
        facts: _,
        other_driver: _,
        id: _,
        host: _,
        address: _,
        clients: _,
        node: _,
        unreadable: _,
        lease: _,
        index: _,
        is_driver_loaded: _,
    } = device;
    let CardFacts {
        interface_uuids,
        logic_uuids,
        rom_timestamp,
        signature_required,
        xrt_release,
        host_memory,
        on_azure,
        sets_clocks,
        has_older_scheduler,
        node_link: _,
        lacks_management_driver: _,
        hung_units: _,
        loaded_units: _,
        is_held_here: _,
    } = device.card();
    let held = (*state == State::InUse || device.edge().programs_flat).then_some(loaded_uuids);
    let shell = (name, family, board, part, interface_uuids, logic_uuids, rom_timestamp);
    let edge = (device.edge(), device.is_bare_board());
    let lacks_memory = *host_memory == Some(0);
    let host =
        (signature_required, processor, xrt_release, banned.is_some(), lacks_memory, on_azure);
    let limits = (sets_clocks, has_older_scheduler);
    let npu = (device.npu(), npu_setup::too_old_for_full_elf(device));
    (shell, limits, edge, host, npu, emulation, state, held)
}
