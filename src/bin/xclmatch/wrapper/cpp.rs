//! A wrapper as a C++ header.

use xclmatch::launch::{Kind, Number, Takes};
use xclmatch::text;

use super::function::{Function, Wrapper};
use super::identifiers::Identifiers;

/// The keywords, the macros of the C library that a kernel's author might take for a name, and the names
/// that the wrapper uses.
pub(super) const RESERVED: &str = "
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename typeof
    union unsigned using virtual void volatile wchar_t while xor xor_eq
    alloca assert BUFSIZ EOF errno i386 INFINITY linux NAN NULL offsetof stderr stdin stdout unix
    buffer card expect_least_sizes instructions launcher load path request run set_work_size signature start
    std xclmatch xrt zeroed";

/// Returns a string literal. An octal escape ends after three digits, whatever follows it.
fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' | b'?' | ..b' ' | 0x7f.. => literal += &format!("\\{byte:03o}"),
            _ => literal.push(byte.into()),
        }
    }
    literal + "\""
}

fn type_of(takes: Takes) -> String {
    let exact = |Number { bits, kind }| match (kind, bits) {
        (Kind::Float, 32) => "float".to_owned(),
        (Kind::Float, _) => "double".into(),
        // A byte has too many spellings, so the launcher checks that one.
        (_, ..=8) => "void".into(),
        (Kind::Signed, _) => format!("::std::int{bits}_t"),
        _ => format!("::std::uint{bits}_t"),
    };
    match takes {
        Takes::Buffer(element) => {
            format!("::xclmatch::memory<{}>", element.map_or("void".into(), exact))
        }
        Takes::Number(number) if number.kind == Kind::Float => exact(number),
        Takes::Number(number) if number.bits <= 64 => "::xclmatch::integer".into(),
        _ => "::xclmatch::value".into(),
    }
}

fn class(function: &Function, name: &str) -> String {
    let mut scope = Identifiers::new(&format!("{RESERVED} {name}"));
    let parameters = function.parameters.iter().flatten();
    let names: Vec<String> = parameters.clone().map(|one| scope.add(&one.argument.name)).collect();
    let mut lines = vec![
        format!("class {name} : public ::xclmatch::launcher {{"),
        "public:".into(),
        format!("  static constexpr const char *signature = {};", literal(&function.signature)),
    ];
    for (parameter, size) in names.iter().zip(function.least_sizes.iter().flatten()) {
        let constant = scope.add(&format!("{parameter}_bytes"));
        lines.push(format!("  static constexpr ::std::size_t {constant} = {size}u;"));
    }

    let card = match &function.design {
        Some(design) => format!("card.design({})", literal(design)),
        None => "card".into(),
    };
    let (more, passed) = match function.parameters {
        Some(_) => ("", ""),
        None => (", const ::xclmatch::instructions &instructions = {}", ", instructions"),
    };
    lines.push(format!("\n  explicit {name}(const ::xclmatch::xrt_card &card{more})"));
    lines.push(format!("      : launcher({card}.launcher(signature{passed})) {{"));
    if let Some(sizes) = &function.least_sizes {
        let sizes = text::join(sizes.iter().map(|size| format!("{size}u")), ", ");
        lines.push(format!("    expect_least_sizes({{{sizes}}});"));
    }
    lines.push("  }\n".into());

    if function.parameters.is_some() {
        let typed =
            parameters.zip(&names).map(|(one, name)| format!("{} {name}", type_of(one.takes)));
        let (typed, passed) = (text::join(typed, ", "), names.join(", "));
        lines.push(format!("  void run({typed}) const {{\n    launcher::run({passed});\n  }}"));
        lines.push(format!(
            "  ::xclmatch::run start({typed}) const {{\n    return launcher::start({passed});\n  }}"
        ));
    }
    lines.push("};\n".into());
    lines.join("\n")
}

pub(super) fn source(wrapper: &Wrapper, namespace: &str) -> String {
    let mut scope = Identifiers::new(RESERVED);
    let classes = wrapper.functions.iter().map(|one| class(one, &scope.add(&one.name)));
    let classes = text::join(classes.collect::<Vec<_>>(), "\n");
    let mut calls = Vec::new();
    for (place, signature) in wrapper.signatures().into_iter().enumerate() {
        let call = if place == 0 { "::xclmatch::request wanted" } else { "wanted.kernel" };
        calls.push(format!("  {call}({});", literal(signature)));
    }
    calls.extend(
        wrapper.designs().into_iter().map(|one| format!("  wanted.design({});", literal(one))),
    );
    let calls = calls.join("\n");
    format!(
        "// Made by `xclmatch generate host`. Make it again when a binary changes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <xclmatch_xrt.hpp>

namespace {namespace} {{

{classes}
// Asks for these kernels by their signatures, so that a binary which has changed is refused.
inline ::xclmatch::request request() {{
{calls}
  return wanted;
}}

inline ::xclmatch::xrt_cards load(const ::std::string &path) {{
  return ::xclmatch::load_xrt(request().path(path));
}}

}} // namespace {namespace}
"
    )
}
