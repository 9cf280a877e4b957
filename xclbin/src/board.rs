//! Alveo boards and the FPGA parts on them.

/// An Alveo board.
#[derive(Debug, PartialEq, Eq)]
pub struct Board {
    /// Its name, such as `u50`.
    pub name: &'static str,
    /// The FPGA die, where known.
    pub die: Option<&'static str>,
    /// PCI device ids of its functions and golden image, from the xocl driver's tables.
    pci_ids: &'static [u16],
}

const fn board(name: &'static str, die: Option<&'static str>, pci_ids: &'static [u16]) -> Board {
    Board { name, die, pci_ids }
}

static BOARDS: [Board; 16] = [
    board("u200", Some("xcu200"), &[0x5000, 0x5001, 0xd000]),
    board("u250", Some("xcu250"), &[0x5004, 0x5005, 0xd004]),
    board("u280", Some("xcu280"), &[0x500c, 0x500d, 0xd00c]),
    board("u280-es1", Some("xcu280"), &[]),
    board("u50", Some("xcu50"), &[0x5020, 0x5021, 0xd020]),
    board("u50lv", Some("xcu50"), &[]),
    board("u55c", Some("xcu55c"), &[0x505c, 0x505d, 0xd05c]),
    board("u55n", Some("xcu55n"), &[]),
    board("u2", None, &[]),
    board("u25", None, &[0x5050, 0x5051, 0xd04c]),
    board("u30", None, &[0x503c, 0x503d, 0x513c, 0x513d, 0xd03c]),
    board("vck5000", Some("xcvc1902"), &[0x5048, 0x5049]),
    board("vck5000-es1", Some("xcvc1902"), &[]),
    board("v70", None, &[0x5094, 0x5095]),
    board("v70pq2", None, &[0x50b0, 0x50b1]),
    board("v80", None, &[0x50b4, 0x50b5, 0x50c1, 0x50c2]),
];

impl Board {
    /// Returns the board of this name, in upper or lower case.
    pub fn named(name: &str) -> Option<&'static Self> {
        BOARDS.iter().find(|board| board.name.eq_ignore_ascii_case(name))
    }

    /// Returns true if the driver programs it from a `.bit` file. Versal cards and the U30 have a
    /// processor that loads them.
    pub fn takes_bit_files(&self) -> bool {
        self.name.starts_with('u') && self.name != "u30"
    }

    /// Returns the board that has a function with this PCI device id.
    pub fn with_pci_id(id: u16) -> Option<&'static Self> {
        BOARDS.iter().find(|board| board.pci_ids.contains(&id))
    }
}

/// The die in a part name of either spelling, `xcu50-fsvh2104-2-e` or
/// `virtexuplusHBM:xcu50:fsvh2104:-2:e`. Placeholders such as `--` give `None`.
pub fn die(part: &str) -> Option<String> {
    let is_die = |word: &&str| {
        matches!(word.as_bytes(), [b'x' | b'X', b'c' | b'q' | b'a' | b'C' | b'Q' | b'A', ..])
            && word.contains(|c: char| c.is_ascii_digit())
    };
    part.split(|c: char| !c.is_ascii_alphanumeric()).find(is_die).map(str::to_ascii_lowercase)
}
