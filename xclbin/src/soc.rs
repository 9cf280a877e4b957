//! The families of chip on edge boards.

use crate::spelled_enum;

spelled_enum! {
    /// A family of chips with processors beside their logic.
    pub enum Soc {
        /// Zynq-7000.
        Zynq = "zynq",
        /// Zynq UltraScale+, which Kria modules have too.
        ZynqMp = "zynqmp",
        /// Versal.
        Versal = "versal",
    }
}

impl Soc {
    /// Returns the family of a die such as `xczu9eg`. Virtex, `xcvu…`, is none.
    pub fn of_die(die: &str) -> Option<Self> {
        match die.get(2..4)? {
            "7z" => Some(Self::Zynq),
            "zu" | "k2" => Some(Self::ZynqMp),
            "vc" | "ve" | "vh" | "vm" | "vp" | "vr" | "v7" | "v8" | "2v" => Some(Self::Versal),
            _ => None,
        }
    }

    /// Returns the family that an entry of a device tree's `compatible` stands for.
    pub fn of_entry(entry: &str) -> Option<Self> {
        match entry {
            "xlnx,zynq-7000" => Some(Self::Zynq),
            "xlnx,zynqmp" => Some(Self::ZynqMp),
            "xlnx,versal" | "xlnx,versal-net" => Some(Self::Versal),
            _ => None,
        }
    }
}
