//! What an error calls an option. The command and each language have their own name for it.

use std::fmt;
use std::sync::OnceLock;

/// The interface through which this copy of the library is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    /// The command `xclmatch`.
    Command,
    /// The crate itself.
    Rust,
    /// The C library, and the C++ headers above it.
    C,
    /// The Python package.
    Python,
}

static INTERFACE: OnceLock<Interface> = OnceLock::new();

impl Interface {
    /// Has all later errors speak its language. The command, the C library and the Python package each
    /// hold a copy of the library, and call this before anything else.
    pub fn declare(self) {
        INTERFACE.get_or_init(|| self);
    }
}

/// The words for one thing, in the order of [`Interface`].
pub(crate) struct Term([&'static str; 4]);

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0[*INTERFACE.get().unwrap_or(&Interface::Rust) as usize])
    }
}

pub(crate) const ARCHIVES: Term =
    Term(["--archives", "`archives(true)`", "XCLMATCH_ARCHIVES", "`archives=True`"]);
pub(crate) const DESIGN: Term =
    Term(["--design NAME", "the request's `design`", "the request's `design`", "`design=`"]);
pub(crate) const DEVICE: Term =
    Term(["--device", "the request's `device`", "the request's `device`", "`device=`"]);
pub(crate) const EXCLUDE: Term =
    Term(["--exclude", "the request's `exclude`", "the request's `exclude`", "`exclude=`"]);
pub(crate) const FORCE: Term = Term(["--force", "`force(true)`", "XCLMATCH_FORCE", "`force=True`"]);
pub(crate) const NEWEST: Term =
    Term(["--newest", "`newest(true)`", "XCLMATCH_NEWEST", "`newest=True`"]);
pub(crate) const QUEUE: Term =
    Term(["`xclmatch run --wait 10m`", "the request's `wait`", "the request's `wait`", "`wait=`"]);
pub(crate) const SWITCH_APP: Term = Term([
    "`load` or `run` --switch-app",
    "the request `switch_app(true)`",
    "the request XCLMATCH_SWITCH_APP",
    "`switch_app=True`",
]);
pub(crate) const WAIT: Term =
    Term(["--wait", "the request's `wait`", "the request's `wait`", "`wait=`"]);

// The C library takes no saved devices, so its users meet these only in the command.
pub(crate) const CARDS: Term = Term(["--cards", "`Inventory::described`", "--cards", "`cards=`"]);
pub(crate) const LIKE: Term = Term(["--like", "`Inventory::described`", "--like", "`like=`"]);
pub(crate) const SHELL: Term =
    Term(["--shell", "`Inventory::from_shells`", "--shell", "`shells=`"]);

pub(crate) const INSTRUCTIONS: Term = Term([
    "`run --insts`",
    "`launcher_with`",
    "the launcher as its `instructions`",
    "the launcher as `instructions=`",
]);

// The command launches nothing.
pub(crate) const CHOSEN_DESIGN: Term =
    Term(["", "the card's `design`", "the card's `design`", "`design=` or the card's `design`"]);
pub(crate) const MEND_THE_BUFFER: Term = Term([
    "",
    "write that whole buffer, or give it as `&mut` to a run that fills it",
    "replace that buffer's contents with its `write`",
    "replace that buffer's contents with its `write`",
]);
pub(crate) const RAW_VALUE: Term = Term([
    "",
    "pass a number of that size, or an array of bytes",
    "pass a number or a struct of that size",
    "pass a numpy scalar of its type, or `bytes` of that length",
]);
pub(crate) const REGISTERS: Term = Term([
    "",
    "`registers` of a card from `load_native`",
    "XRT's `xrt::ip`",
    "XRT's `xrt::ip`, from C++",
]);
pub(crate) const WRITABLE: Term =
    Term(["", "as `&mut`", "without `const`", "as a writable array or buffer"]);
