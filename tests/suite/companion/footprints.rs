//! What instructions do to their buffers, in `info`, in JSON and in `diff`.

use kit::assembler::instructions_elf;
use kit::companions::{in_hex, mlir_aie};
use kit::instructions::Channel::{Read0, Read1, Write0, Write1};
use kit::instructions::Step::{Describe, Raw, Start, Write};
use kit::instructions::{Stream, Transfer};
use kit::needs;
use proptest::prelude::*;
use serde_json::{Value, json};
use xclbin::Instructions;

use crate::support::{Desk, seeded};

fn described(name: &str, content: impl AsRef<[u8]>) -> Value {
    let desk = Desk::new();
    desk.write(name, content);
    desk.json(&format!("info {name}"))["companions"][0].clone()
}

fn follow(bytes: &[u8]) -> Instructions {
    let words: Vec<u32> =
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    Instructions::of_stream(&words)
}

/// Returns the index of each buffer, with the bytes that are read and written.
fn sizes(stream: &Stream) -> Vec<(usize, u64, u64)> {
    let footprint = follow(&stream.long()).footprint;
    let buffers = footprint.buffers.unwrap_or_else(|| panic!("{:?}", footprint.buffers_unknown));
    buffers.iter().map(|buffer| (buffer.index, buffer.read, buffer.written)).collect()
}

/// Writes buffer 0, skips buffer 1, and both reads and writes buffer 2, in two columns.
fn varied() -> Stream {
    let tile = Transfer { offset: 64, wraps: [4, 0], steps: [1, 32, 1], ..Transfer::new(2, 16) };
    Stream::new(4)
        .transfer(Write0, Transfer::new(0, 100))
        .step(Describe(3, 15, tile))
        .step(Start(3, 15, Read1, 1))
        .step(Write(2 << 20 | 0x1_d204, 0xffff_ffff))
        .transfer(Write1, Transfer::new(2, 5))
}

fn varied_buffers() -> Value {
    json!([{"index": 0, "read": 0, "written": 400}, {"index": 2, "read": 464, "written": 20}])
}

#[test]
fn every_form_of_a_stream_gives_the_same_buffers() {
    let stream = varied();
    let forms = [stream.long(), stream.short(), in_hex(&stream.long()).into(), stream.old().into()];
    for content in forms {
        assert_eq!(described("insts.txt", content)["buffers"], varied_buffers());
    }
    let desk = Desk::new();
    desk.write("insts.bin", stream.long());
    desk.run("info insts.bin")
        .exits(0)
        .prints(&["BUFFER BYTES READ BYTES WRITTEN 0 0 400 2 464 20"]);
    desk.write("insts.bin", Stream::new(4).long());
    desk.run("info insts.bin").exits(0).prints(&["no buffer is read or written"]);
}

#[test]
fn an_elf_gives_them_by_its_relocations() {
    needs!(VirtualCards);
    let elf = instructions_elf(&varied().long());
    let found = described("insts.elf", &elf);
    assert_eq!(found["buffers"], varied_buffers());
    // AMD's own programs for npu1 have the header of npu4.
    assert!(found["description"].as_str().unwrap().contains("does not show"));

    let desk = Desk::new();
    mlir_aie(4, 0).write(desk.path("b/final.xclbin"));
    let mut for_aie4 = instructions_elf(&Stream::vadd(4, 8).long());
    for_aie4[7] = 75;
    for (content, fault) in [
        (instructions_elf(&Stream::vadd(3, 8).long()), "are for npu1"),
        (for_aie4, "for AIE4"),
        (elf, "no route"),
    ] {
        desk.write("b/insts.elf", content);
        desk.run("check b --shell strix").exits(1).prints(&[fault]);
    }
}

#[test]
fn the_size_is_the_furthest_byte_and_not_the_length() {
    let read = |transfer, times| {
        sizes(&Stream::new(4).step(Describe(0, 1, transfer)).step(Start(0, 1, Read0, times)))[0].1
    };
    let plain = Transfer::new(0, 8);
    // A transposition ends at its last word, and a transfer that stops within a row does not.
    assert_eq!(read(Transfer { wraps: [4, 2], steps: [2, 1, 1], ..plain }, 1), 32);
    assert_eq!(read(Transfer { wraps: [3, 0], steps: [100, 1, 1], ..plain }, 1), 4 * 202);
    let iterating = Transfer { iterations: 4, iteration_step: 10, ..plain };
    assert_eq!([1, 2, 4, 256].map(|times| read(iterating, times)), [32, 72, 152, 152]);
    assert_eq!(read(Transfer { offset: 1 << 33, ..plain }, 1), (1 << 33) + 32);

    // A descriptor counts as it is when it is started, and its iteration goes on from start to start.
    let reused = Stream::new(4)
        .step(Describe(0, 1, Transfer::new(0, 999)))
        .step(Describe(0, 1, iterating))
        .step(Start(0, 1, Read0, 1))
        .step(Start(0, 1, Read0, 1))
        .step(Describe(0, 1, Transfer::new(1, 999)));
    assert_eq!(sizes(&reused), [(0, 72, 0)]);

    let beyond_the_fifth = |buffer| Transfer { offset: 0x8000_0010, ..Transfer::new(buffer, 1) };
    let stream =
        Stream::new(4).transfer(Read0, beyond_the_fifth(4)).transfer(Read1, beyond_the_fifth(5));
    assert_eq!(sizes(&stream), [(4, 0x8000_0014, 0), (5, 0x14, 0)]);
}

#[test]
fn a_chain_that_loops_and_the_largest_counts_get_an_answer() {
    let link =
        |buffer, next| Transfer { iterations: 3, next: Some(next), ..Transfer::new(buffer, 4) };
    let looping = Stream::new(4)
        .step(Describe(0, 0, link(0, 1)))
        .step(Describe(0, 1, link(1, 2)))
        .step(Describe(0, 2, link(2, 1)))
        .step(Start(0, 0, Write0, 256));
    assert_eq!(sizes(&looping), [(0, 0, 16), (1, 0, 24), (2, 0, 24)]);

    let huge = Transfer {
        offset: u64::MAX,
        steps: [1 << 20; 3],
        iterations: 64,
        iteration_step: 1 << 20,
        ..Transfer::new(0, u32::MAX)
    };
    assert_eq!(
        sizes(&Stream::new(4).step(Describe(0, 0, huge)).step(Start(0, 0, Read0, 256))),
        [(0, u64::MAX, 0)]
    );

    let mut endless = Stream::new(4);
    for number in 0..16 {
        endless = endless.step(Describe(0, number, link(0, (number + 1) % 16)));
    }
    endless.steps.extend(vec![Start(0, 0, Read0, 256); 70_000]);
    let reason = follow(&endless.short()).footprint.buffers_unknown.unwrap();
    assert!(reason.contains("over the limit of 1048576 transfers"), "{reason}");
}

#[test]
fn what_cannot_be_known_has_a_reason_and_no_sizes() {
    let vadd = || Stream::vadd(4, 8);
    let patch = |register| Raw(vec![0x81, 48, 0, 0, 0, 0, register, 0, 0, 0, 0, 0]);
    let mut miscounted = vadd().long();
    miscounted[8] -= 1;
    let cases = [
        (vadd().step(Raw(vec![0x86, 8])).long(), "opcode 0x86 at byte 376"),
        (vadd().step(Raw(vec![0x80, 0])).long(), "wrong length"),
        (vadd().step(Raw(vec![0x81, 12, 0])).long(), "wrong length"),
        (vadd().step(patch(0x1_d000)).long(), "register 0x1d000 of column 0, row 0"),
        (
            vadd().step(Start(0, 9, Read0, 1)).long(),
            "descriptor 9 of column 0, which they have not",
        ),
        (vadd().step(patch(0x1_d124)).step(Start(0, 9, Read0, 1)).long(), "have not written"),
        (vadd().step(Write(0x1_d004, 0)).step(Start(0, 0, Read0, 1)).long(), "names no buffer"),
        (vadd().transfer(Read0, Transfer::new(u32::MAX, 1)).long(), "limit of 256 buffers"),
        (vadd().step(Start(100, 0, Read0, 1)).long(), "column 100"),
        (vadd().step(Raw(vec![9 << 24])).old().into(), "opcode 0x9"),
        (miscounted, "more follow"),
    ];
    for (content, reason) in cases {
        let desk = Desk::new();
        desk.write("insts.txt", &content);
        desk.run("info insts.txt").exits(0).prints(&["the buffers are not known", reason]);
        let found = described("insts.txt", content);
        assert!(found.get("buffers").is_none() && found.get("fault").is_none(), "{found}");
    }
}

#[test]
fn scratchpad_parameters_are_named_and_keep_the_least_sizes() {
    const LAST_ADDRESS: u32 = 0x1_d064;
    const IN_A_CORE: u32 = 2 << 20 | 0x400;
    let plain = described("insts.bin", Stream::vadd(4, 8).long());
    assert!(plain.get("takes_parameters").is_none());
    for register in [LAST_ADDRESS, IN_A_CORE] {
        let stream = Stream::with_parameter(4, 8, register);
        let stream = stream.step(Raw(vec![11, 0])).step(Raw(vec![13]));
        for content in [stream.long(), stream.short()] {
            let found = described("insts.bin", content);
            assert_eq!(found["takes_parameters"], true);
            assert_eq!(found["buffers"], plain["buffers"]);
        }
    }

    let of_length = Stream::with_parameter(4, 8, LAST_ADDRESS - 4);
    let unreadable = Stream::with_parameter(4, 8, LAST_ADDRESS).step(Raw(vec![0x86, 8]));
    for stream in [of_length, unreadable] {
        let desk = Desk::new();
        desk.write("insts.bin", stream.long());
        desk.run("info insts.bin").exits(0).prints(&["in a scratchpad", "buffers are not known"]);
    }
}

#[test]
fn diff_breaks_the_host_for_a_larger_buffer_another_direction_or_another_count() {
    let desk = Desk::new();
    for side in ["old", "new"] {
        mlir_aie(4, 0).write(desk.path(format!("{side}/final.xclbin")));
    }
    desk.write("old/insts.bin", Stream::vadd(4, 64).long());
    let in_place = Stream::vadd(4, 64).transfer(Write0, Transfer::new(0, 1));
    let mut fewer = Stream::vadd(4, 64);
    fewer.steps.truncate(4);
    let cases = [
        (Stream::vadd(4, 65), 1, "256 bytes written -> 260 bytes written"),
        (in_place, 1, "256 bytes read -> 256 bytes read, 4 written"),
        (
            Stream::vadd(4, 64).transfer(Write0, Transfer::new(4, 1)),
            1,
            "not used -> 4 bytes written",
        ),
        (fewer, 1, "256 bytes read -> not used"),
        (Stream::with_parameter(4, 64, 0x1_d064), 1, "not used -> used"),
        (Stream::vadd(4, 32), 0, "256 bytes read -> 128 bytes read"),
        (Stream::vadd(4, 64).step(Raw(vec![0x86, 8])), 0, "not compared"),
    ];
    for (stream, status, change) in cases {
        desk.write("new/insts.bin", stream.long());
        for operands in ["old new", "old/final.xclbin new/final.xclbin"] {
            desk.run(&format!("diff {operands}")).exits(status).prints(&[change]);
        }
    }
}

#[test]
fn diff_pairs_several_streams_by_their_names() {
    let desk = Desk::new();
    for side in ["old", "new"] {
        mlir_aie(4, 0).write(desk.path(format!("{side}/gemm.xclbin")));
        for size in [8, 16] {
            desk.write(format!("{side}/gemm_m{size}.insts.bin"), Stream::vadd(4, size).long());
        }
    }
    desk.write("new/gemm_m32.insts.bin", Stream::vadd(4, 32).long());
    desk.run("diff old new").exits(0).prints(&["gemm_m32.insts.bin", "added"]);
    desk.run("diff new old").exits(1).prints(&["gemm_m32.insts.bin lost"]);
    desk.write("new/gemm_m8.insts.bin", Stream::vadd(4, 9).long());
    desk.run("diff old new").exits(1).prints(&["gemm_m8.insts.bin, buffer 2"]);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn damaged_instructions_have_sizes_or_a_reason(is_short: bool, edits: Vec<(prop::sample::Index, u8)>) {
        let mut bytes = if is_short { varied().short() } else { varied().long() };
        for (place, byte) in edits.iter().take(8) {
            let place = place.index(bytes.len());
            bytes[place] = *byte;
        }
        let footprint = follow(&bytes).footprint;
        prop_assert_ne!(footprint.buffers.is_some(), footprint.buffers_unknown.is_some());
    }
}
