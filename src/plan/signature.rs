//! A wanted kernel: a name, and optionally its units and the arguments that the host program expects.

use std::str::FromStr;

use xclbin::{Argument, Kernel};

use super::types::{self, TYPE_WORDS, is_word, same_type, tokens};
use crate::binary::Binary;
use crate::error::Error;
use crate::text;

/// What Vitis may append to an argument's name. `_r` goes on a word that VHDL reserves, such as `in`.
const NAME_ENDINGS: [&str; 5] = ["", "_r", "_V", "_V_V", "_offset"];

/// `vadd`, `vadd:{vadd_1}`, or a declaration such as `void vadd(const int* in, int* out, unsigned n);`.
/// The return type, the names of the arguments and the streams may be left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelSpec {
    /// The name of the kernel.
    pub name: String,
    /// All of it as the user wrote it, on one line.
    pub written: String,
    units: Vec<String>,
    args: Option<Vec<Expected>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Expected {
    written: String,
    type_name: String,
    name: Option<String>,
    /// Whether it is a reference, as every stream is, under whatever name.
    is_reference: bool,
}

/// Returns an argument, or the lack of one, as part of a sentence.
pub(super) fn declared(argument: Option<&Argument>) -> String {
    argument.map_or("missing".into(), |argument| format!("`{}`", argument.declaration()))
}

impl Expected {
    fn new(written: &str) -> Option<Self> {
        let (declaration, star) =
            written.split_once('[').map_or((written, ""), |(own, _)| (own, "*"));
        let mut tokens = tokens(declaration);
        let is_name = |last: &mut &str| last.starts_with(is_word) && !TYPE_WORDS.contains(last);
        let name = if tokens.len() > 1 { tokens.pop_if(is_name) } else { None };
        let is_reference = tokens.pop_if(|last| *last == "&").is_some();
        tokens.first()?;
        Some(Self {
            written: written.trim().to_owned(),
            type_name: tokens.join(" ") + star,
            name: name.map(str::to_owned),
            is_reference,
        })
    }

    fn may_be_stream(&self) -> bool {
        self.is_reference || self.type_name.starts_with("stream <")
    }

    fn is_met_by(&self, kernel: &Kernel, argument: &Argument) -> bool {
        let is_named_so = |name: &String| {
            argument.name.strip_prefix(name).is_some_and(|ending| NAME_ENDINGS.contains(&ending))
        };
        if !self.name.as_ref().is_none_or(is_named_so) {
            return false;
        }
        let is_pointer = self.type_name.ends_with('*');
        if argument.is_stream() {
            // A pragma can make a stream of an array too.
            return self.may_be_stream() || is_pointer;
        }
        let recorded = argument.type_name.trim_end_matches(['&', ' ']);
        // The binary has what a typedef or a macro stands for, and the declaration does not.
        let may_stand_for_it = types::has_own_name(&self.type_name)
            && !types::has_own_name(recorded)
            && !self.may_be_stream()
            && is_pointer == recorded.ends_with('*');
        same_type(&self.type_name, recorded)
            || types::has_lost_sign(kernel, argument, &self.type_name)
            || may_stand_for_it
    }
}

/// Returns source code on one line, without its comments, its directives and its attributes.
fn without_asides(source: &str) -> String {
    let mut code = String::new();
    let mut rest = source.trim_start_matches('\u{feff}');
    while let Some(first) = rest.chars().next() {
        let after = |end: &str| rest.split_once(end).map_or("", |(_, after)| after);
        if rest.starts_with("//") || first == '#' {
            rest = after("\n");
        } else if rest.starts_with("/*") {
            rest = after("*/");
        } else if rest.starts_with("__attribute__") {
            rest = split_at_closing_bracket(after("(")).map_or("", |(_, after)| after);
        } else {
            code.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        }
        code.push(' ');
    }
    text::join(code.split_whitespace(), " ")
}

/// Splits the text that follows an opening bracket into what the brackets hold and what follows them.
fn split_at_closing_bracket(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    for (at, character) in text.char_indices() {
        match character {
            '(' => open += 1,
            ')' if open == 1 => return Some((&text[..at], &text[at + 1..])),
            ')' => open -= 1,
            _ => {}
        }
    }
    None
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
            '<' | '(' => nesting += 1,
            '>' | ')' => nesting -= 1,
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

/// Returns the kernel's name and its arguments. What follows may be the start of a body.
fn parse_declaration(source: &str) -> Option<(String, Vec<Expected>)> {
    let (head, rest) = source.split_once('(')?;
    let (list, after) = split_at_closing_bracket(rest)?;
    if !(after.is_empty() || after.trim_start().starts_with([';', '{'])) {
        return None;
    }
    let head = head.replace(", ", ",");
    let name = head.split_whitespace().next_back()?;
    Some((name.into(), parse_arguments(list.trim())?))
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
        let mut written = spec.trim().to_owned();
        let (mut name, mut args) = (written.clone(), None);
        if spec.contains('(') {
            written = without_asides(spec);
            let declared = parse_declaration(&written).ok_or_else(invalid)?;
            (name, args) = (declared.0, Some(declared.1));
        }
        let (name, units) = Kernel::split_name(&name);
        if name.is_empty() || units.contains(&"") {
            return Err(invalid());
        }
        let units = units.into_iter().map(str::to_owned).collect();
        Ok(Self { name: name.into(), written, units, args })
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

    /// Returns the name by which XRT opens it, which has the units if any were named.
    pub(crate) fn name_for_xrt(&self) -> String {
        if self.units.is_empty() {
            return self.name.clone();
        }
        format!("{}:{{{}}}", self.name, self.units.join(","))
    }

    /// Returns the first unit or argument in which the binary's kernel of this name departs from what
    /// is wanted.
    pub fn difference(&self, binary: &Binary) -> Option<String> {
        let name = &self.name;
        let kernel = binary.kernel(name)?;
        if let Some(unit) = self.units.iter().find(|unit| !kernel.compute_units.contains(unit)) {
            let units = text::abridged_list(&kernel.compute_units, 8);
            return Some(format!("{name} has no unit {unit}; it has {units}"));
        }
        let expected = self.args.as_ref()?;
        let mut actual = Vec::from_iter(&kernel.args);
        if expected.len() < actual.len() && !expected.iter().any(Expected::may_be_stream) {
            actual.retain(|argument| !argument.is_stream());
        }
        for place in 0..expected.len().max(actual.len()) {
            let want = expected.get(place);
            let have = actual.get(place).copied();
            if want.zip(have).is_some_and(|(want, have)| want.is_met_by(kernel, have)) {
                continue;
            }
            let index = have.map_or(kernel.args.len() as u64, |argument| argument.index);
            let want = want.map_or("none".into(), |argument| format!("`{}`", argument.written));
            let have = declared(have);
            return Some(format!(
                "argument {index} of {name} is {have}, and the host expects {want}"
            ));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_from_types() {
        let spec: KernelSpec = "k(unsigned int, ap_fixed<16, 6>* x, const size_t)".parse().unwrap();
        let names: Vec<_> = spec.args.unwrap().into_iter().map(|arg| arg.name).collect();
        assert_eq!(names, [None, Some("x".into()), None]);
        for bad in ["", "k(int", "k(int,,int)", "(int)", "k(int) x", "k:{}"] {
            assert!(bad.parse::<KernelSpec>().is_err(), "{bad}");
        }
    }
}
