//! Platform and shell names (VBNV: vendor, board, name, version).

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::{Board, Family};

/// A platform or shell name. It keeps its spelling, but compares without regard to case, and
/// with colons, dots and underscores as one separator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(from = "String")]
pub struct PlatformName(String);

const SEPARATORS: [char; 3] = [':', '.', '_'];

/// How the names of edge boards start.
const EDGE_PREFIXES: [&str; 13] = [
    "kv260", "kr260", "kd240", "k26", "k24", "zcu", "zc70", "vck190", "vmk180", "vek280",
    "ultra96", "zed", "pynq",
];

impl PlatformName {
    /// The name as it was spelled; empty where there is none.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns true where there is no name.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the spelling that equal names share.
    pub fn normalised(&self) -> String {
        self.0.to_ascii_lowercase().replace(SEPARATORS, "_")
    }

    fn normal_bytes(&self) -> impl Iterator<Item = u8> {
        self.0.bytes().map(|b| if b == b':' || b == b'.' { b'_' } else { b.to_ascii_lowercase() })
    }

    /// Returns the board: `u50`, `aws-vu9p-f1`, `kv260`.
    pub fn board(&self) -> Option<&str> {
        let mut words = self.0.split(SEPARATORS).skip(1);
        let second = words.clone().next();
        if second.and_then(Board::named).is_some() {
            return second;
        }
        // Recent edge platforms put a vendor and a library in front: `xilinx.com_xd_xilinx_vck190`.
        let board = words.clone().find(|word| is_edge_board(word)).or_else(|| words.next())?;
        match board.match_indices('-').nth(2) {
            Some((end, _)) if board.starts_with("aws-") => Some(&board[..end]),
            _ => Some(board).filter(|board| !board.is_empty()),
        }
    }

    /// Returns the eight digits of an AWS shell's version.
    pub fn aws_shell_version(&self) -> Option<&str> {
        self.0.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 8)
    }

    /// Returns true for a platform or shell of AWS F2, whose AFIs are tied to one shell version.
    pub fn is_aws_f2(&self) -> bool {
        self.board().is_some_and(|board| board.eq_ignore_ascii_case("aws-vu47p-f2"))
    }

    /// Returns the family, as far as the name tells.
    pub fn family(&self) -> Family {
        let is_npu = |word: &str| word.eq_ignore_ascii_case("ipu") || starts_with(word, "npu");
        match self.board() {
            Some(board) if starts_with(board, "aws-") => Family::Aws,
            Some(board) if Board::named(board).is_some() => Family::Alveo,
            Some(board) if is_edge_board(board) => Family::Edge,
            _ if self.0.split([':', '_', '-', ' ']).any(is_npu) => Family::Npu,
            _ => Family::Unknown,
        }
    }
}

fn starts_with(word: &str, prefix: &str) -> bool {
    word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn is_edge_board(word: &str) -> bool {
    EDGE_PREFIXES.iter().any(|board| starts_with(word, board))
}

impl From<&str> for PlatformName {
    fn from(name: &str) -> Self {
        Self(name.trim().to_owned())
    }
}

impl From<String> for PlatformName {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl PartialEq for PlatformName {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.normal_bytes().eq(other.normal_bytes())
    }
}

impl Eq for PlatformName {}

impl Hash for PlatformName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.normalised().hash(state);
    }
}

impl fmt::Display for PlatformName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_empty() { "(unnamed)" } else { &self.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn board_and_family_come_from_any_spelling() {
        for (name, board, family) in [
            ("xilinx_u55c_gen3x16_xdma_base_3", Some("u55c"), Family::Alveo),
            ("xilinx:aws-vu9p-f1-04261818:dynamic:5.0", Some("aws-vu9p-f1"), Family::Aws),
            ("xilinx.com_xd_xilinx_vck190_base_202410_1", Some("vck190"), Family::Edge),
            ("xilinx:adm-pcie-ku3:2ddr:3.3", Some("adm-pcie-ku3"), Family::Unknown),
            ("RyzenAI-npu4", None, Family::Npu),
            ("", None, Family::Unknown),
        ] {
            let name = PlatformName::from(name);
            assert_eq!((name.board(), name.family()), (board, family), "{name}");
        }
    }
}
