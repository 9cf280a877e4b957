//! Notices when the binaries chosen for one kernel differ in its arguments. A host program is
//! written for one of them, and would pass the other what it does not expect.

use std::collections::BTreeMap;
use std::path::Path;

use xclbin::{Argument, Kernel};

use super::demand::Demand;
use super::signature::declared;
use super::types::take_the_same;
use crate::binary::Binary;
use crate::error::{Error, ErrorKind};
use crate::text;

/// One kernel, as two binaries declare it.
pub struct Drift<'a> {
    first: (&'a Path, &'a Kernel),
    other: (&'a Path, &'a Kernel),
    /// The first argument in which they differ.
    index: usize,
    /// Whether the kernel's name is a toolchain's, so that the two may be different designs.
    has_toolchain_name: bool,
}

/// `chosen` are pairs of a kernel's name and a binary.
pub fn drifts<'a>(
    chosen: impl IntoIterator<Item = (&'a str, &'a Binary)>,
    demand: &Demand,
) -> Vec<Drift<'a>> {
    let mut by_kernel = BTreeMap::<&str, BTreeMap<_, &Binary>>::new();
    for (name, binary) in chosen {
        if demand.kernels.is_empty() || demand.kernels.iter().any(|kernel| kernel.name == name) {
            by_kernel.entry(name).or_default().insert(binary.path.as_os_str(), binary);
        }
    }
    let mut drifts = Vec::new();
    for (name, binaries) in by_kernel.into_iter().filter(|(_, binaries)| binaries.len() > 1) {
        let has_toolchain_name = binaries.values().any(|binary| binary.is_toolchain_name(name));
        let declaration = |binary: &'a Binary| Some((binary.path.as_path(), binary.kernel(name)?));
        let mut declarations = binaries.into_values().filter_map(declaration);
        let Some(first) = declarations.next() else { continue };
        for other in declarations {
            if let Some(index) = first_difference(first.1, other.1, |a, b| a.name == b.name) {
                drifts.push(Drift { first, other, index, has_toolchain_name });
            }
        }
    }
    drifts
}

/// Returns the first argument that a host program passes to one kernel, and not alike to the other.
fn first_difference(
    one: &Kernel,
    other: &Kernel,
    do_names_agree: impl Fn(&Argument, &Argument) -> bool,
) -> Option<usize> {
    (0..one.args.len().max(other.args.len())).find(|&index| {
        let passed = [one, other].map(|kernel| kernel.args.get(index).filter(|it| !it.is_stream()));
        match passed {
            [Some(a), Some(b)] => !do_names_agree(a, b) || !take_the_same((one, a), (other, b)),
            [None, None] => false,
            _ => true,
        }
    })
}

impl Drift<'_> {
    /// Returns false if the arguments have only been renamed. A name that has moved to another
    /// place is no renaming, and it is all that shows swapped buffers.
    fn breaks_host(&self) -> bool {
        let other = self.other.1;
        let has_not_moved = |a: &Argument, b: &Argument| {
            a.name == b.name || other.args.iter().all(|argument| argument.name != a.name)
        };
        first_difference(self.first.1, other, has_not_moved).is_some()
    }

    /// Returns true if the host program has said which arguments it passes.
    fn is_settled(&self, demand: &Demand) -> bool {
        demand
            .kernels
            .iter()
            .any(|kernel| kernel.name == self.first.1.name && kernel.has_signature())
    }

    /// Returns true if the two are builds of one kernel, and a host program cannot call both.
    pub fn breaks_a_release(&self, demand: &Demand) -> bool {
        self.breaks_host() && !self.has_toolchain_name && !self.is_settled(demand)
    }

    /// Returns the error for it, unless one host program can call both, or has said what it passes.
    pub(crate) fn refusal(&self, demand: &Demand) -> Option<Error> {
        let name = &self.first.1.name;
        if self.is_settled(demand) || !self.breaks_host() {
            return None;
        }
        let mut lines = vec![format!("{name} takes different arguments on different devices")];
        for (path, kernel) in [&self.first, &self.other] {
            lines.push(format!("  {}: {}", text::path(path), kernel.signature()));
        }
        Some(Error::of_lines(ErrorKind::Usage, lines).with_fix(
            "rebuild the stale one, or ask for the kernel by the signature that the host program expects",
        ))
    }

    /// Returns a warning that names the first argument in which the two differ.
    pub fn warning(&self) -> Error {
        let Self { first: (first_path, first), other: (path, other), index, .. } = self;
        let message = format!(
            "argument {index} of {} is {} here, and {} in {}",
            other.name,
            declared(other.args.get(*index)),
            declared(first.args.get(*index)),
            text::path(first_path)
        );
        let fix = "rebuild the stale one, or ask for the kernel by its signature";
        Error::input(path, message).with_fix(fix)
    }
}
