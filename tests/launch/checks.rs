//! Wrong arguments, which never reach the device.

use crate::{load, masks, on_two_cards, operands, request, says};

#[test]
fn each_mistake_names_the_argument_what_it_takes_and_what_it_got() {
    on_two_cards(|host| {
        let cards = load(request()).unwrap();
        let vadd = cards[0].launcher("vadd").unwrap();
        let [a, b, out] = operands(&vadd);
        says(vadd.run((&a, &b, &out)), &["takes 4 arguments", "unsigned int size", "got 3"]);
        says(vadd.run((&a, &b, &out, 3, 3)), &["got 5"]);
        says(
            vadd.run((&a, &b, &out, 3.0f32)),
            &["`unsigned int size`", "one 32-bit unsigned integer", "f32"],
        );
        says(
            vadd.run((&a, &b, &out, -1i32)),
            &["unsigned integer, and got -1, which does not fit"],
        );
        says(vadd.run((&a, &b, &out, 1u64 << 32)), &["got 4294967296, which does not fit"]);
        says(vadd.run((&a, &b, &out, [3u32])), &["unsigned integer", "[u32; 1]"]);
        says(vadd.run((&a, &b, &out, &a)), &["size`", "got a buffer of i32"]);
        says(vadd.run((&a, 0u64, &out, 3)), &["`int* in2`", "a buffer of 32-bit integers", "u64"]);
        says(vadd.buffer("in1", &[1.0f32]), &["`int* in1`", "a buffer of f32"]);
        says(vadd.buffer("size", &[1]), &["takes one 32-bit unsigned integer"]);
        says(vadd.buffer("input", &[1]), &["no argument `input`", "in1, in2, out"]);
        says(vadd.zeroed::<i32>("out", 0), &["is empty"]);
        says(vadd.zeroed::<i32>("out", usize::MAX), &["no memory"]);
        says(cards[0].launcher("vsub"), &["no kernel `vsub`", "vadd, other, mixed"]);

        let floats = cards[0].launcher("mixed").unwrap().buffer("x", &[1.0f32]).unwrap();
        says(vadd.run((&floats, &b, &out, 3)), &["`int* in1`", "got a buffer of f32"]);
        let [elsewhere, ..] = operands(&cards[1].launcher("vadd").unwrap());
        says(
            vadd.run((&elsewhere, &b, &out, 3)),
            &["on 0000:3b:00.1, and got one on 0000:5e:00.1"],
        );
        assert_eq!(masks(host), [""; 0]);
    });
}

#[test]
fn streams_are_skipped_and_an_unknown_type_goes_by_its_size() {
    on_two_cards(|host| {
        let mixed = load(request()).unwrap()[0].launcher("mixed").unwrap();
        let x = mixed.buffer("x", &[1.0f32]).unwrap();
        let raw = mixed.buffer("raw", &[[1u8; 3]]).unwrap();
        says(
            mixed.run((&x, &raw, 1.0, 1i16, [0u8; 32], 1u64)),
            &["`ap_uint<512> key`", "64 bytes", "[u8; 32]"],
        );
        says(mixed.run((&x, &raw, 1.0f32, 1i16, [0u8; 64], 1u64)), &["one 64-bit float", "f32"]);
        says(mixed.run((&x, &raw, 1.0, 32768, [0u8; 64], 1u64)), &["one 16-bit signed integer"]);
        mixed.run((&x, &raw, 1.0, 1i16, [0u64; 8], 1u64)).unwrap();
        // An integer of any type serves, if its value fits.
        mixed.run((&x, &raw, 1.0, -2i64, 7u8, 9)).unwrap();
        let words = &host.journal("registers")[1];
        assert_eq!([&words[4], &words[5], &words[7]], ["4294967294", "7", "9"]);
    });
}
