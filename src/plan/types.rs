//! Compares the C types of a kernel's arguments, which sources and tools spell in many ways.

use xclbin::{Argument, Kernel};

pub(super) const TYPE_WORDS: [&str; 9] =
    ["unsigned", "signed", "char", "short", "int", "long", "float", "double", "void"];
const IGNORED_WORDS: [&str; 13] = [
    "const",
    "__restrict__",
    "global",
    "constant",
    "local",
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

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Returns the words and the single marks of a type, without qualifiers and namespaces.
pub(super) fn tokens(text: &str) -> Vec<&str> {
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
pub(crate) fn same_type(a: &str, b: &str) -> bool {
    if a.bytes().filter(|&byte| byte != b' ').eq(b.bytes().filter(|&byte| byte != b' ')) {
        return true;
    }
    let a = canonical_type(a);
    let b = canonical_type(b);
    a == b || (a.ends_with('*') && b.ends_with('*') && (a == "void*" || b == "void*"))
}

/// Returns true if a kernel's record of an argument may have lost the sign of this type. The releases
/// of Vitis that record every pointer as `void*` also record an `int` as `unsigned int`.
pub(super) fn has_lost_sign(kernel: &Kernel, argument: &Argument, signed_type: &str) -> bool {
    let has_typed_pointer =
        |one: &Argument| one.type_name.ends_with('*') && canonical_type(&one.type_name) != "void*";
    canonical_type(&argument.type_name).strip_prefix('u') == Some(&canonical_type(signed_type))
        && !kernel.args.iter().any(has_typed_pointer)
}

/// Returns true if a host program passes the same to two builds of an argument, each with its kernel.
pub fn take_the_same((one, a): (&Kernel, &Argument), (other, b): (&Kernel, &Argument)) -> bool {
    same_type(&a.type_name, &b.type_name)
        || has_lost_sign(one, a, &b.type_name)
        || has_lost_sign(other, b, &a.type_name)
}

/// Returns true if a type has a name that only its source defines, such as a typedef or a macro.
pub(super) fn has_own_name(type_name: &str) -> bool {
    const OTHER_WORDS: [&str; 6] = ["bool", "half", "ap_int", "ap_uint", "ap_fixed", "ap_ufixed"];
    let is_known = |word: &str| {
        let mut known = SYNONYMS.iter().copied().flatten().chain(&TYPE_WORDS).chain(&OTHER_WORDS);
        // OpenCL's vectors end with their length.
        let element = word.trim_end_matches(|c: char| c.is_ascii_digit());
        element.is_empty() || known.any(|&known| known == word || known == element)
    };
    tokens(type_name).into_iter().any(|token| token.starts_with(is_word) && !is_known(token))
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
}
