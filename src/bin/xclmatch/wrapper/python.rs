//! A wrapper as a Python module.

use xclmatch::launch::{Kind, Number, Takes};
use xclmatch::text;

use super::function::{Function, Wrapper};
use super::identifiers::Identifiers;

/// The keywords, and the names that the wrapper uses.
const RESERVED: &str = "
    False None True and as assert async await break class continue def del elif else except finally for from
    global if import in is lambda nonlocal not or pass raise return try while with yield
    annotations Any bytes float int load NDArray np object self SIGNATURE str TYPE_CHECKING xclmatch";

fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            ' '..='~' if !matches!(character, '"' | '\\') => literal.push(character),
            _ => literal += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    literal + "\""
}

fn list(texts: Vec<&str>) -> String {
    format!("[{}]", text::join(texts.into_iter().map(literal), ", "))
}

fn type_of(takes: Takes) -> String {
    let dtype = |Number { bits, kind }| match (kind, bits) {
        (Kind::Float, _) => format!("np.float{bits}"),
        (_, ..=8) => "Any".into(),
        (Kind::Signed, _) => format!("np.int{bits}"),
        _ => format!("np.uint{bits}"),
    };
    match takes {
        Takes::Buffer(element) => {
            format!("NDArray[{}] | xclmatch.Buffer", element.map_or("Any".into(), dtype))
        }
        Takes::Number(Number { kind: Kind::Float, .. }) => "float | np.floating[Any]".into(),
        Takes::Number(Number { bits: ..=64, .. }) => "int | np.integer[Any]".into(),
        Takes::Number(_) => "int | bytes".into(),
        Takes::Bytes => "np.generic | bytes".into(),
    }
}

fn class(function: &Function, name: &str) -> String {
    let mut scope = Identifiers::new(RESERVED);
    let parameters = function.parameters.iter().flatten();
    let names: Vec<String> = parameters.clone().map(|one| scope.add(&one.argument.name)).collect();
    let mut lines =
        vec![format!("class {name}:"), format!("    SIGNATURE = {}", literal(&function.signature))];
    for (parameter, size) in names.iter().zip(function.least_sizes.iter().flatten()) {
        lines.push(format!("    {} = {size}", scope.add(&format!("{parameter}_bytes"))));
    }

    let mut options = function
        .design
        .as_deref()
        .map_or(String::new(), |one| format!(", design={}", literal(one)));
    let mut more = "";
    let mut typed = parameters
        .zip(&names)
        .map(|(one, name)| format!(", {name}: {}", type_of(one.takes)))
        .collect();
    let mut passed = names.join(", ");
    if function.parameters.is_none() {
        options += ", instructions=instructions";
        more = ", instructions: Any = None";
        typed = String::from(", *data: NDArray[Any] | xclmatch.Buffer");
        passed = "*data".into();
    }
    lines.push(format!(
        "\n    def __init__(self, card: xclmatch.Card | xclmatch.xrt.Card{more}) -> None:"
    ));
    lines.push(format!("        self.launcher = card.launcher(self.SIGNATURE{options})"));
    if let Some(sizes) = &function.least_sizes {
        lines.push(format!("        self.launcher.expect_least_sizes({sizes:?})"));
    }
    lines.push(format!("\n    def run(self{typed}) -> None:\n        self.launcher.run({passed})"));
    lines.push(format!("\n    def start(self{typed}) -> xclmatch.Run:\n        return self.launcher.start({passed})\n"));
    lines.join("\n")
}

pub(super) fn source(wrapper: &Wrapper) -> String {
    let mut scope = Identifiers::new(RESERVED);
    let classes = wrapper.functions.iter().map(|one| class(one, &scope.add(&one.name)));
    let classes = text::join(classes.collect::<Vec<_>>(), "\n\n");
    let module = if wrapper.is_for_npu { "xclmatch.xrt" } else { "xclmatch" };
    let signatures = list(wrapper.signatures());
    let designs = match wrapper.designs() {
        none if none.is_empty() => String::new(),
        designs => format!(", design={}", list(designs)),
    };
    format!(
        r#""""Made by `xclmatch generate host`. Make it again when a binary changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import xclmatch.xrt

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


{classes}

def load(paths: Any = (), **options: Any) -> {module}.Cards:
    """Asks for these kernels by their signatures, so that a binary which has changed is refused."""
    return {module}.load({signatures}, paths{designs}, **options)
"#
    )
}
