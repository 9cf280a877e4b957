//! Lays values out as `serde_json`'s pretty printer does, but faster.
//!
//! That printer searches the name of every field for characters to escape, and writes each level of
//! an indent by itself. A report on a large release has millions of lines.

use std::io::Write;
use std::mem;

use serde::ser::{self, Error as _, Impossible};
use serde::{Serialize, Serializer};
use serde_json::{Error, Result};
use xclmatch::text;

/// What starts a line, with enough spaces for the deepest one.
const BREAK: &[u8; 32] = b"\n                               ";

/// Whether each byte may stand in a string as it is.
const IS_PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ';
    while byte <= b'~' {
        table[byte as usize] = byte != b'"' && byte != b'\\';
        byte += 1;
    }
    table
};

#[derive(Default)]
pub(super) struct Layout<'a> {
    pub text: Vec<u8>,
    pub indent: usize,
    /// Whether the innermost list or object has an entry yet.
    pub has_value: bool,
    /// Where the text goes whenever entries of a long list arrive.
    pub out: Option<&'a mut dyn Write>,
}

impl Layout<'_> {
    /// Starts an entry. Copying the whole break and cutting it is quicker than copying a part.
    #[inline(always)]
    pub(super) fn next_line(&mut self) {
        if mem::replace(&mut self.has_value, true) {
            self.text.push(b',');
        }
        let end = self.text.len() + 1 + self.indent;
        self.text.extend_from_slice(BREAK);
        self.text.truncate(end);
    }

    #[inline(always)]
    fn put(&mut self, text: &str) -> Result<()> {
        self.text.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, bracket: &str) -> Result<&mut Self> {
        self.indent += 2;
        self.has_value = false;
        self.put(bracket)?;
        Ok(self)
    }

    #[inline(always)]
    fn close(&mut self, bracket: &str) -> Result<()> {
        self.indent -= 2;
        if mem::take(&mut self.has_value) {
            self.next_line();
        }
        self.has_value = true;
        self.put(bracket)
    }

    /// `serde_json` escapes only the control characters that JSON forbids.
    #[cold]
    fn put_escaped(&mut self, value: &str) -> Result<()> {
        for character in serde_json::to_string(value)?.chars() {
            if text::is_control(character) {
                self.put(&format!("\\u{:04x}", u32::from(character)))?;
            } else {
                self.put(character.encode_utf8(&mut [0; 4]))?;
            }
        }
        Ok(())
    }
}

/// Writes the methods of a serializer for simple values, each as `method(types of its arguments)`.
macro_rules! methods {
    (integers: $($method:ident($kind:ty)),*) => {$(
        #[inline]
        fn $method(self, value: $kind) -> Result<()> {
            self.put(itoa::Buffer::new().format(value))
        }
    )*};
    (left_to_serde_json: $($method:ident($kind:ty)),*) => {$(
        fn $method(self, value: $kind) -> Result<()> {
            serde_json::to_writer(&mut self.text, &value)
        }
    )*};
    (in_no_report: $($method:ident $(<$value:ident>)? ($($kind:ty),*) -> $outcome:ty),*) => {$(
        fn $method $(<$value: Serialize + ?Sized>)? (self, name: &'static str, $(_: $kind),*)
        -> Result<$outcome> {
            Err(Error::custom(format!("{name} has no form in a report")))
        }
    )*};
}

impl Serializer for &mut Layout<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    methods!(integers: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    methods!(integers: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    methods!(left_to_serde_json: serialize_bool(bool), serialize_char(char));
    methods!(left_to_serde_json: serialize_f32(f32), serialize_f64(f64));
    methods!(in_no_report:
        serialize_unit_struct() -> (),
        serialize_newtype_variant<T>(u32, &'static str, &T) -> (),
        serialize_tuple_struct(usize) -> Self::SerializeTupleStruct,
        serialize_tuple_variant(u32, &'static str, usize) -> Self::SerializeTupleVariant,
        serialize_struct_variant(u32, &'static str, usize) -> Self::SerializeStructVariant
    );

    #[inline]
    fn serialize_str(self, value: &str) -> Result<()> {
        if !value.bytes().fold(true, |all, byte| all & IS_PLAIN[usize::from(byte)]) {
            return self.put_escaped(value);
        }
        self.put("\"")?;
        self.put(value)?;
        self.put("\"")
    }

    /// The only bytes in a report are the entries of a long list, which are laid out already.
    fn serialize_bytes(self, entries: &[u8]) -> Result<()> {
        let out = self.out.as_mut().ok_or_else(|| Error::custom("an entry holds bytes"))?;
        out.write_all(&mem::take(&mut self.text)).map_err(Error::io)?;
        out.write_all(entries).map_err(Error::io)
    }

    fn serialize_unit(self) -> Result<()> {
        self.put("null")
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.serialize_str(variant)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.open("[")
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.open("[")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        self.open("{")
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        self.open("{")
    }
}

impl ser::SerializeSeq for &mut Layout<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.next_line();
        value.serialize(&mut **self)
    }

    fn end(self) -> Result<()> {
        self.close("]")
    }
}

impl ser::SerializeTuple for &mut Layout<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Result<()> {
        self.close("]")
    }
}

impl ser::SerializeMap for &mut Layout<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        ser::SerializeSeq::serialize_element(self, key)?;
        self.put(": ")
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(&mut **self)
    }

    fn end(self) -> Result<()> {
        self.close("}")
    }
}

impl ser::SerializeStruct for &mut Layout<'_> {
    type Ok = ();
    type Error = Error;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        self.next_line();
        self.put("\"")?;
        self.put(name)?;
        self.put("\": ")?;
        value.serialize(&mut **self)
    }

    fn end(self) -> Result<()> {
        self.close("}")
    }
}
