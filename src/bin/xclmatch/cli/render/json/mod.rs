//! Writes JSON: indented by two spaces, with nothing that a terminal would act on.

mod layout;

use std::io::{self, Write};
use std::sync::mpsc;
use std::{mem, thread};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use self::layout::Layout;

/// How far the entries of a report's lists are indented.
const LIST_INDENT: usize = 4;
/// More threads than this would wait for the one that writes.
const MOST_THREADS: usize = 4;

pub(super) fn write(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    let mut layout = Layout { out: Some(out), ..Layout::default() };
    document.serialize(&mut layout)?;
    let rest = layout.text;
    out.write_all(&rest)
}

/// Some entries of one of a report's lists, laid out as text.
pub(crate) struct Entries(Vec<u8>);

impl Entries {
    pub(crate) fn add(&mut self, entry: &impl Serialize) -> io::Result<()> {
        let text = mem::take(&mut self.0);
        let mut layout = Layout { text, indent: LIST_INDENT, has_value: true, out: None };
        if !layout.text.is_empty() {
            layout.next_line();
        }
        entry.serialize(&mut layout)?;
        self.0 = layout.text;
        Ok(())
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

/// Writes a list of a report that can be long. `add` gives the entries for one item. The items are
/// laid out in batches, which several threads take in turn.
pub(crate) fn long_list<T: Sync, S: Serializer>(
    items: &[T],
    batch_size: usize,
    add: impl Fn(&T, &mut Entries) -> io::Result<()> + Sync,
    to: S,
) -> Result<S::Ok, S::Error> {
    let lay_out = &|batch: &[T]| {
        let mut entries = Entries(Vec::with_capacity(120 << 10));
        batch.iter().try_for_each(|item| add(item, &mut entries)).map(|()| entries)
    };
    let batches = items.chunks(batch_size);
    let turns = xclmatch::cores().min(MOST_THREADS).min(batches.len());
    thread::scope(|scope| {
        let mut helpers = Vec::new();
        for turn in 0..turns {
            let (sender, receiver) = mpsc::sync_channel(8);
            let mut share = batches.clone().skip(turn).step_by(turns);
            // This thread takes the first turn, and that of any helper which cannot be started.
            if turn > 0 {
                let work = move || share.all(|batch| sender.send(lay_out(batch)).is_ok());
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            helpers.push(receiver);
        }
        let mut list = to.serialize_seq(None)?;
        for (batch, helper) in batches.clone().zip(helpers.iter().cycle()) {
            let entries =
                helper.recv().unwrap_or_else(|_| lay_out(batch)).map_err(Error::custom)?;
            if !entries.0.is_empty() {
                list.serialize_element(&entries)?;
            }
        }
        list.end()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{Value, json};

    use super::*;

    fn written(document: &impl Serialize) -> String {
        let mut bytes = Vec::new();
        write(&mut bytes, document).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn it_is_serdes_pretty_layout() {
        let document =
            json!({"a": [], "b": [{}, [1, {"é": null}], "x\n\"\\"], "c": {}, "d": [-1, 0.5, true]});
        assert_eq!(written(&document), format!("{document:#}"));
    }

    struct Long(Vec<Value>);

    impl Serialize for Long {
        fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            long_list(&self.0, 3, |item, entries| entries.add(item), to)
        }
    }

    #[test]
    fn a_long_list_reads_as_any_other_and_has_its_controls_escaped() {
        for length in [0, 1, 3, 4, 50] {
            let items: Vec<Value> = (0..length).map(|n| json!({"n": [n, "é\u{9b}"]})).collect();
            let plain = format!("{:#}", json!({"list": items})).replace('\u{9b}', "\\u009b");
            assert_eq!(written(&BTreeMap::from([("list", Long(items))])), plain);
        }
    }
}
