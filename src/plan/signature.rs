//! A wanted kernel: a name, and optionally the arguments that the host program expects.

use std::str::FromStr;

use xclbin::Argument;

use crate::binary::Binary;
use crate::error::Error;
use crate::text;

/// `vadd`, or `vadd(const int* in, int* out, unsigned n)`. Argument names may be left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelSpec {
    /// The name of the kernel.
    pub name: String,
    /// All of it, as the user wrote it.
    pub written: String,
    args: Option<Vec<Expected>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Expected {
    written: String,
    type_name: String,
    name: Option<String>,
}

const TYPE_WORDS: [&str; 9] =
    ["unsigned", "signed", "char", "short", "int", "long", "float", "double", "void"];
const IGNORED_WORDS: [&str; 9] = [
    "const",
    "volatile",
    "restrict",
    "__restrict",
    "class",
    "struct",
    "__global",
    "__constant",
    "__local",
];

/// The spellings of one type. The first is the one that they are compared in.
const SYNONYMS: [&[&str]; 8] = [
    &["char", "signed char", "int8_t"],
    &["uchar", "unsigned char", "uint8_t"],
    &["short", "short int", "int16_t"],
    &["ushort", "unsigned short", "unsigned short int", "short unsigned int", "uint16_t"],
    &["int", "signed", "signed int", "int32_t"],
    &["uint", "unsigned", "unsigned int", "uint32_t"],
    &["long", "long int", "long long", "long long int", "int64_t"],
    &[
        "ulong",
        "unsigned long",
        "unsigned long int",
        "long unsigned int",
        "unsigned long long",
        "uint64_t",
        "size_t",
    ],
];

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Returns the words and the single marks of a type, without qualifiers and namespaces.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if is_word(first) {
            rest.find(|c| !is_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let (token, after) = rest.split_at(length);
        match after.strip_prefix("::") {
            Some(after) => rest = after,
            None => {
                if !IGNORED_WORDS.contains(&token) {
                    tokens.push(token);
                }
                rest = after.trim_start();
            }
        }
    }
    tokens
}

fn normalised(tokens: &[&str]) -> String {
    let stars = tokens.iter().rev().take_while(|&&token| token == "*").count();
    let base = tokens[..tokens.len() - stars].join(" ");
    let base = SYNONYMS
        .iter()
        .find(|names| names.contains(&base.as_str()))
        .map_or(base.as_str(), |names| names[0]);
    format!("{base}{}", "*".repeat(stars))
}

/// One spelling for each type, such as `uint*` for `const unsigned int *`.
pub(crate) fn canonical_type(name: &str) -> String {
    normalised(&tokens(name))
}

/// Returns true if a host that passes one type is served by a kernel that declares the other.
/// Vitis records every HLS pointer as `void*`, so that stands for any pointer.
pub fn same_type(a: &str, b: &str) -> bool {
    if a.bytes().filter(|&byte| byte != b' ').eq(b.bytes().filter(|&byte| byte != b' ')) {
        return true;
    }
    let a = canonical_type(a);
    let b = canonical_type(b);
    a == b || (a.ends_with('*') && b.ends_with('*') && (a == "void*" || b == "void*"))
}

/// Returns an argument, or the lack of one, as part of a sentence.
pub(super) fn declared(argument: Option<&Argument>) -> String {
    argument.map_or("missing".into(), |argument| format!("`{}`", argument.declaration()))
}

impl Expected {
    fn new(written: &str) -> Option<Self> {
        let tokens = tokens(written);
        let (type_tokens, name) = match tokens.split_last()? {
            (last, rest)
                if !rest.is_empty() && last.starts_with(is_word) && !TYPE_WORDS.contains(last) =>
            {
                (rest, Some((*last).to_owned()))
            }
            _ => (tokens.as_slice(), None),
        };
        Some(Self { written: written.trim().to_owned(), type_name: type_tokens.join(" "), name })
    }
}

/// Splits the text between a signature's brackets at each comma that is outside a template.
fn parse_arguments(list: &str) -> Option<Vec<Expected>> {
    if list.is_empty() || list == "void" {
        return Some(Vec::new());
    }
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut nesting = 0i64;
    for (at, character) in list.char_indices() {
        match character {
            '<' => nesting += 1,
            '>' => nesting -= 1,
            ',' if nesting == 0 => {
                arguments.push(Expected::new(&list[start..at])?);
                start = at + 1;
            }
            _ => {}
        }
    }
    arguments.push(Expected::new(&list[start..])?);
    Some(arguments)
}

impl FromStr for KernelSpec {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Self, Error> {
        let invalid = || {
            let spec = text::printable(spec);
            Error::usage(format!(
                "`{spec}` is not a kernel name or a signature such as `vadd(int* in, int size)`"
            ))
        };
        let (name, args) = match spec.split_once('(') {
            None => (spec, None),
            Some((name, rest)) => {
                let list = rest.trim_end().strip_suffix(')').ok_or_else(invalid)?.trim();
                (name, Some(parse_arguments(list).ok_or_else(invalid)?))
            }
        };
        let name = name.trim().to_owned();
        if name.is_empty() {
            Err(invalid())
        } else {
            Ok(Self { name, written: spec.trim().into(), args })
        }
    }
}

impl KernelSpec {
    /// Returns true if the caller has said which arguments it passes.
    pub(crate) fn has_signature(&self) -> bool {
        self.args.is_some()
    }

    pub(crate) fn is_in(&self, binary: &Binary) -> bool {
        binary.kernel(&self.name).is_some() && self.difference(binary).is_none()
    }

    /// Returns the first argument in which the binary's kernel of this name departs from the
    /// signature.
    pub fn difference(&self, binary: &Binary) -> Option<String> {
        let expected = self.args.as_ref()?;
        let kernel = binary.kernel(&self.name)?;
        let actual = &kernel.args;
        let kernel = &self.name;
        for index in 0..expected.len().max(actual.len()) {
            let want = expected.get(index);
            let have = actual.get(index);
            if let Some(want) = want
                && let Some(have) = have
                && same_type(&want.type_name, &have.type_name)
                && want.name.as_ref().is_none_or(|name| *name == have.name)
            {
                continue;
            }
            let want = want.map_or("none".into(), |arg| format!("`{}`", arg.written));
            let have = declared(have);
            return Some(format!(
                "argument {index} of {kernel} is {have}, and the host expects {want}"
            ));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_compare_across_spellings() {
        for (a, b, same) in [
            ("const unsigned int *", "uint32_t*", true),
            ("int*", "void*", true),
            ("class ap_uint<512>*", "ap_uint< 512 > *", true),
            ("hls::stream<int>&", "stream<int>&", true),
            ("int*", "float*", false),
            ("int", "unsigned", false),
            ("long", "void*", false),
        ] {
            assert_eq!(same_type(a, b), same, "{a} and {b}");
        }
    }

    #[test]
    fn names_are_told_from_types() {
        let spec: KernelSpec = "k(unsigned int, ap_fixed<16, 6>* x, const size_t)".parse().unwrap();
        let names: Vec<_> = spec.args.unwrap().into_iter().map(|arg| arg.name).collect();
        assert_eq!(names, [None, Some("x".into()), None]);
        for bad in ["", "k(int", "k(int,,int)", "(int)"] {
            assert!(bad.parse::<KernelSpec>().is_err(), "{bad}");
        }
    }
}
