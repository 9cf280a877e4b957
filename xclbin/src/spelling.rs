//! Values that JSON and people spell alike. `xclmatch` uses the macros too.

use serde::{Deserialize, Deserializer};

/// One of a few fixed words. serde would try to borrow a field that is written as `&'static str`.
pub(crate) type Word = &'static str;

/// Reads one of the known words back from JSON. Any other is `other`.
pub(crate) fn read_word<'de, D: Deserializer<'de>>(
    from: D,
    known: &[Word],
    other: Word,
) -> Result<Word, D::Error> {
    let written = String::deserialize(from)?;
    Ok(known.iter().find(|&&word| word == written).unwrap_or(&other))
}

/// Makes serde write a type through `Display` and read it through `FromStr`.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Declares an enum whose variants each have one spelling, shared by JSON, `as_str` and `Display`.
#[doc(hidden)]
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)*
    }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        $(#[$meta])*
        $vis enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// Every value, in the order of their declaration.
            #[allow(dead_code)]
            $vis const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling that the JSON output uses.
            $vis fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

/// Returns a string or a number as text. The vendor's JSON quotes numbers at will.
pub(crate) fn scalar(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::String(text) => text.trim().to_owned(),
        serde_json::Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}
