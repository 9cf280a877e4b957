//! What a launcher is made from: a card, and the choice among its designs and its units.

use std::ffi::OsStr;
use std::sync::Arc;

use xclbin::Kernel;

use super::card::LoadedCard;
use super::design::Design;
use super::launcher::Launcher;
use super::npu::Instructions;
use super::queue::Queue;
use crate::binary::Binary;
use crate::error::Error;
use crate::plan::signature::KernelSpec;
use crate::text;
use crate::text::terms::CHOSEN_DESIGN;

/// A loaded card, or a part of it. It keeps the card programmed and leased.
#[derive(Debug, Clone)]
pub struct Target {
    pub(super) card: Arc<LoadedCard>,
    /// The runs on the card that have not ended.
    queue: Arc<Queue>,
    /// The place of the design that has been chosen, if the card has several.
    design: Option<usize>,
    unit: Option<String>,
}

impl Target {
    pub(crate) fn new(designs: Vec<Arc<Design>>) -> Self {
        let design = (designs.len() == 1).then_some(0);
        Self { card: Arc::new(LoadedCard { designs }), queue: Arc::default(), design, unit: None }
    }

    pub(crate) fn of_unit(&self, unit: &str) -> Self {
        Self { unit: Some(unit.into()), ..self.clone() }
    }

    /// Returns the names that the request has given the card's designs.
    pub fn design_names(&self) -> impl Iterator<Item = &str> {
        let designs = self.card.designs.iter();
        designs.filter_map(|design| design.binary.designs.first().map(String::as_str))
    }

    /// Chooses a design by the name that the request has given it, or else by the name of its file or
    /// of a folder above that. Without a name, nothing changes.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with a list of the designs, unless exactly one has that name.
    pub fn of_design(&self, name: Option<&str>) -> Result<Self, Error> {
        let Some(name) = name else { return Ok(self.clone()) };
        let mut places = self.places(|binary| binary.designs.iter().any(|own| own == name));
        if places.is_empty() {
            let name = OsStr::new(name);
            places =
                self.places(|binary| binary.path.with_extension("").iter().any(|own| own == name));
        }
        match places[..] {
            [only] => Ok(Self { design: Some(only), ..self.clone() }),
            [] => Err(self.choice_needed(&format!("none is `{name}`"))),
            _ => Err(self.choice_needed(&format!("`{name}` fits several"))),
        }
    }

    /// Returns the place of the chosen design among the card's.
    pub(crate) fn chosen(&self) -> Result<usize, Error> {
        self.design.ok_or_else(|| self.choice_needed("none was chosen"))
    }

    /// Returns a launcher. `kernel` is a name or a signature. What is left out must be the only choice.
    ///
    /// # Errors
    /// As for `Card::launcher`.
    pub fn launcher(
        &self,
        kernel: Option<&str>,
        instructions: Option<Instructions>,
    ) -> Result<Launcher, Error> {
        let wanted: Option<KernelSpec> = kernel.map(str::parse).transpose()?;
        let design = self.design_with(wanted.as_ref())?;
        let name = match &wanted {
            Some(wanted) => {
                check_signature(wanted, &design.binary)?;
                wanted.name_for_xrt()
            }
            None => only_kernel(design)?.clone(),
        };
        let (name, mut units) = Kernel::split_name(&name);
        if let Some(unit) = &self.unit {
            units = vec![unit];
        }
        Launcher::new(&self.card, design, &self.queue, name, &units, instructions)
    }

    /// Returns the chosen design, or else the only one that has this kernel.
    fn design_with(&self, kernel: Option<&KernelSpec>) -> Result<&Arc<Design>, Error> {
        let has_it = |binary: &Binary| kernel.is_some_and(|one| binary.kernel(&one.name).is_some());
        let place = match (self.design, &self.places(has_it)[..]) {
            (None, &[only]) => only,
            _ => self.chosen()?,
        };
        Ok(&self.card.designs[place])
    }

    fn places(&self, is_meant: impl Fn(&Binary) -> bool) -> Vec<usize> {
        let designs = &self.card.designs;
        (0..designs.len()).filter(|&place| is_meant(&designs[place].binary)).collect()
    }

    fn choice_needed(&self, cause: &str) -> Error {
        let designs = &self.card.designs;
        let names =
            text::abridged_list_by(designs, 32, |design| match design.binary.designs.first() {
                Some(name) => name.clone(),
                None => text::path(&design.binary.path).into(),
            });
        let count = text::count(designs.len(), "design");
        Error::usage(format!("{} has {count} ({names}), and {cause}", self.card.device().id))
            .with_fix(format!("name one of them with {CHOSEN_DESIGN}"))
    }
}

fn check_signature(wanted: &KernelSpec, binary: &Binary) -> Result<(), Error> {
    let Some(difference) = wanted.difference(binary) else { return Ok(()) };
    Err(Error::usage(format!("{}: {difference}", text::path(&binary.path)))
        .with_fix("build the host program and the binary from the same source"))
}

fn only_kernel(design: &Design) -> Result<&String, Error> {
    let path = text::path(&design.binary.path);
    match &design.kernels[..] {
        [only] => Ok(only),
        [] => Err(Error::usage(format!(
            "the wanted kernels of {path} are all free-running or user-managed"
        ))
        .with_fix("name a kernel that XRT starts")),
        all => {
            let names = text::abridged_list(all, 16);
            Err(Error::usage(format!("{path} has several wanted kernels: {names}"))
                .with_fix("give the launcher the name of one"))
        }
    }
}
