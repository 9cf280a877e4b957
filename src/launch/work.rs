//! The work-groups of an OpenCL C kernel. A unit runs one of them for each command.

use xclbin::Kernel;

use super::calls::XrtResult;
use super::xrt::Command;
use crate::error::Error;

/// How many work-items a run has, and how they are grouped.
#[derive(Clone, Copy)]
pub(super) struct WorkSize {
    dimensions: u64,
    global: [u64; 3],
    local: [u64; 3],
}

/// The registers through which a kernel learns its sizes and its place.
const REGISTERS: [&str; 8] = [
    "work_dim",
    "global_offset",
    "global_size",
    "local_size",
    "num_groups",
    "global_id",
    "local_id",
    "group_id",
];

fn has_work_registers(kernel: &Kernel) -> bool {
    kernel.work_groups.registers.iter().any(|register| REGISTERS.contains(&register.name.as_str()))
}

impl WorkSize {
    /// Returns one work-group of the size that the kernel was compiled for. `None` means that the
    /// caller must give the sizes.
    pub(super) fn of(kernel: &Kernel) -> Option<Self> {
        let required = kernel.work_groups.required;
        if required == [0; 3] && has_work_registers(kernel) {
            return None;
        }
        let local = required.map(|size| size.max(1));
        let dimensions = local.iter().rposition(|&size| size > 1).unwrap_or(0) as u64 + 1;
        Some(Self { dimensions, global: local, local })
    }

    /// Checks the caller's sizes against the kernel.
    pub(super) fn new(kernel: &Kernel, global: &[usize], local: &[usize]) -> Result<Self, Error> {
        let name = &kernel.name;
        if !(1..=3).contains(&global.len()) || global.len() != local.len() {
            let message = format!(
                "work has 1 to 3 dimensions, and {name} got {global:?} in groups of {local:?}"
            );
            return Err(Error::usage(message).with_fix("give as many local sizes as global ones"));
        }
        let mut size = Self { dimensions: global.len() as u64, global: [1; 3], local: [1; 3] };
        for axis in 0..global.len() {
            size.global[axis] = global[axis] as u64;
            size.local[axis] = local[axis] as u64;
        }
        let required = kernel.work_groups.required;
        let largest = kernel.work_groups.largest;
        let fault = if (0..3).any(|axis| !size.is_whole(axis)) {
            "each global size must be a multiple of its local size, from 1 to 4,294,967,295".into()
        } else if product(size.global).is_none() {
            "that is more work-items than can be counted".into()
        } else if required != [0; 3] && size.local != required.map(|size| size.max(1)) {
            format!("it was compiled for work-groups of {required:?}")
        } else if required == [0; 3] && size.exceeds(largest) {
            format!("its largest work-group is {largest:?}")
        } else if size.global != size.local && !has_work_registers(kernel) {
            "it cannot tell one work-group from another".into()
        } else {
            return Ok(size);
        };
        Err(Error::usage(format!("{name} cannot run {global:?} in groups of {local:?}: {fault}"))
            .with_fix("give sizes that it allows"))
    }

    fn is_whole(&self, axis: usize) -> bool {
        (1..=u32::MAX.into()).contains(&self.global[axis])
            && self.global[axis].is_multiple_of(self.local[axis])
    }

    fn exceeds(&self, largest: [u64; 3]) -> bool {
        match largest {
            [0, 0, 0] => false,
            [total, 0, 0] => product(self.local).is_none_or(|items| items > total),
            _ => (0..3).any(|axis| self.local[axis] > largest[axis]),
        }
    }

    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global[axis] / self.local[axis])
    }

    pub(super) fn group_count(&self) -> u64 {
        self.groups().iter().product()
    }

    /// Tells a command which work-group it is. They are numbered along the first axis first.
    pub(super) fn set_registers(
        &self,
        kernel: &Kernel,
        number: u64,
        command: &mut Command,
    ) -> XrtResult<()> {
        if kernel.work_groups.registers.is_empty() {
            return Ok(());
        }
        let groups = self.groups();
        let id =
            [number % groups[0], number / groups[0] % groups[1], number / groups[0] / groups[1]];
        for components in kernel.work_groups.registers.chunk_by(|a, b| a.name == b.name) {
            let values = match components[0].name.as_str() {
                "work_dim" => [self.dimensions; 3],
                "global_size" => self.global,
                "local_size" => self.local,
                "num_groups" => groups,
                "group_id" => id,
                "global_id" => [0, 1, 2].map(|axis| id[axis] * self.local[axis]),
                "global_offset" | "local_id" => [0; 3],
                _ => continue,
            };
            for (register, value) in components.iter().zip(values) {
                command.set_register(register.offset, value as u32)?;
                if register.size > 4 {
                    command.set_register(register.offset.saturating_add(4), 0)?;
                }
            }
        }
        Ok(())
    }
}

fn product(sizes: [u64; 3]) -> Option<u64> {
    sizes[0].checked_mul(sizes[1])?.checked_mul(sizes[2])
}
