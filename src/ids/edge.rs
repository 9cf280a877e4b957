//! Edge boards, and the families of chip on them.

use crate::text::spelled_enum;

spelled_enum! {
    /// A family of chips with processors beside their logic.
    #[non_exhaustive]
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
    /// The family of a die such as `xczu9eg`. Virtex, `xcvu…`, is none.
    pub(crate) fn of_die(die: &str) -> Option<Self> {
        match die.get(2..4)? {
            "7z" => Some(Self::Zynq),
            "zu" | "k2" => Some(Self::ZynqMp),
            "vc" | "ve" | "vh" | "vm" | "vp" | "vr" | "v7" | "v8" | "2v" => Some(Self::Versal),
            _ => None,
        }
    }

    /// The family that an entry of a device tree's `compatible` stands for.
    pub(crate) fn of_entry(entry: &str) -> Option<Self> {
        match entry {
            "xlnx,zynq-7000" => Some(Self::Zynq),
            "xlnx,zynqmp" => Some(Self::ZynqMp),
            "xlnx,versal" => Some(Self::Versal),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct EdgeBoard {
    pub name: &'static str,
    pub die: &'static str,
}

pub(crate) static EDGE_BOARDS: [EdgeBoard; 6] = [
    EdgeBoard { name: "kv260", die: "xck26" },
    EdgeBoard { name: "kr260", die: "xck26" },
    EdgeBoard { name: "kd240", die: "xck24" },
    EdgeBoard { name: "zcu102", die: "xczu9eg" },
    EdgeBoard { name: "zcu104", die: "xczu7ev" },
    EdgeBoard { name: "vck190", die: "xcvc1902" },
];

impl EdgeBoard {
    /// The board that is a word of `text`, as in `xlnx,zynqmp-sk-kv260-rev1` or `xilinx_kv260_base`.
    pub(crate) fn within(text: &str) -> Option<&'static Self> {
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
        words.find_map(Self::named)
    }

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        EDGE_BOARDS.iter().find(|board| board.name.eq_ignore_ascii_case(name))
    }

    /// Whether its logic is loaded as an app, with `xmutil`.
    pub(crate) fn is_kria(&self) -> bool {
        self.die.starts_with("xck2")
    }
}
