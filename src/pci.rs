//! PCI addresses.

use std::fmt;
use std::str::FromStr;

use xclbin::serde_as_text;

use crate::error::Error;
use crate::text;

/// A PCI function, shown as `0000:3b:00.1`. The domain may be left out when parsing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    function: u8,
}

impl PciAddress {
    /// Function 0 of the same slot. A card's user and management functions share it.
    pub fn slot(self) -> Self {
        Self { function: 0, ..self }
    }

    /// Returns a number that no other address has.
    pub fn number(self) -> u64 {
        let Self { domain, bus, device, function } = self;
        u64::from(domain) << 16 | u64::from(bus) << 8 | u64::from(device) << 3 | u64::from(function)
    }

    pub(crate) fn without_domain(self) -> Self {
        Self { domain: 0, ..self }
    }

    fn parse(text: &str) -> Option<Self> {
        let hex = |digits: &str, max: u32| {
            let plain = digits.bytes().all(|b| b.is_ascii_hexdigit());
            u32::from_str_radix(digits, 16).ok().filter(|&value| plain && value <= max)
        };
        let (slot, function) = text.rsplit_once('.')?;
        let (rest, device) = slot.rsplit_once(':')?;
        let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
        Some(Self {
            domain: hex(domain, u32::MAX)?,
            bus: hex(bus, 0xff)? as u8,
            device: hex(device, 0x1f)? as u8,
            function: hex(function, 7)? as u8,
        })
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text.trim().trim_matches(['[', ']'])).ok_or_else(|| {
            let text = text::printable(text);
            Error::usage(format!("`{text:.80}` is not a PCI address such as 0000:3b:00.1"))
        })
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function)
    }
}

serde_as_text!(PciAddress);
