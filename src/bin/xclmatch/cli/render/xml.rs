//! Text inside XML, for JUnit's reports and for pictures.

use xclmatch::text;

/// Returns the words as an element or an attribute can hold them. Their line ends stay.
pub(super) fn escaped(words: &str) -> String {
    // XML has no way to write these two, or the control characters.
    let plain = text::lines(words.lines()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    quick_xml::escape::escape(plain).into_owned()
}
