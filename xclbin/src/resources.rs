//! How much of the FPGA each compute unit takes, from SYSTEM_METADATA.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits;
use crate::spelling::scalar;

/// So many of each of an FPGA's resources. What the binary does not record is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Amounts {
    /// Look-up tables.
    pub lut: Option<f64>,
    /// Registers.
    pub reg: Option<f64>,
    /// Block RAMs, which may come in halves.
    pub bram: Option<f64>,
    /// Ultra RAMs.
    pub uram: Option<f64>,
    /// DSP slices.
    pub dsp: Option<f64>,
}

/// What one compute unit takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UnitResources {
    /// The unit's name.
    pub name: String,
    /// Whether the amounts are from before routing.
    pub is_estimate: bool,
    /// The amounts.
    pub amounts: Amounts,
    /// The dies that it lies on, such as `SLR1`, where the binary records them.
    pub slrs: Vec<String>,
}

/// What the device has, and what the units take of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Resources {
    /// What the device has.
    pub device: Amounts,
    /// Those units for which the binary has figures.
    pub units: Vec<UnitResources>,
}

impl Amounts {
    /// What the vendor calls each of [`Amounts::all`].
    pub const NAMES: [&str; 5] = ["LUT", "REG", "BRAM", "URAM", "DSP"];

    /// Returns the amounts in the order of their names.
    pub fn all(&self) -> [Option<f64>; 5] {
        [self.lut, self.reg, self.bram, self.uram, self.dsp]
    }

    fn read(object: &Value) -> Self {
        let amount = |name| {
            scalar(&object[name]).parse().ok().filter(|count: &f64| (0.0..1e12).contains(count))
        };
        let [lut, reg, bram, uram, dsp] = Self::NAMES.map(amount);
        Self { lut, reg, bram, uram, dsp }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// `available` is the platform's own count, and `regions` are its user regions.
pub(crate) fn read(available: &Value, regions: &Value) -> Option<Resources> {
    let mut units = Vec::new();
    for region in list(regions) {
        let of_region = list(&region["compute_units"]).take(limits::TABLE_ENTRIES.max as usize);
        units.extend(of_region.filter_map(|unit| of_unit(unit, &region["kernels"])));
    }
    let mut device = Amounts::read(available);
    // Platforms often leave these two out. Every slice has two registers for each look-up table.
    device.reg = device.reg.or(device.lut.map(|luts| 2.0 * luts));
    let dies = list(regions).flat_map(|region| list(&region["available_resources"]["by_SLR"]));
    device.uram =
        device.uram.or(dies.filter_map(|die| Amounts::read(die).uram).reduce(|a, b| a + b));
    (!units.is_empty()).then_some(Resources { device, units })
}

fn of_unit(unit: &Value, kernels: &Value) -> Option<UnitResources> {
    let after =
        |stage| list(&unit["actual_resources"]).find(|entry| entry["design_state"] == stage);
    let of_kernel = || {
        Some(
            &list(kernels).find(|kernel| kernel["name"] == unit["kernel_name"])?["estimated_resources"],
        )
    };
    let routed = after("routed");
    let amounts = Amounts::read(
        routed.or(after("fully_placed")).or(after("synthesized")).or_else(of_kernel)?,
    );
    let dies = list(&unit["slr_resources"]).map(|die| scalar(die.get("name").unwrap_or(die)));
    (amounts != Amounts::default()).then(|| UnitResources {
        name: scalar(&unit["cu_name"]),
        is_estimate: routed.is_none(),
        amounts,
        slrs: dies.filter(|die| die.starts_with("SLR")).collect(),
    })
}
