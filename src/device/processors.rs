//! Which of AMD's processors have which NPU, from AMD's specifications of each.

/// The model numbers of the processors with each generation of NPU. The letters after a number do not count.
const WITH_NPU: [(u8, &[u32]); 4] = [
    (1, &[7640, 7840, 7940, 8600, 8640, 8645, 8700, 8840, 8845, 8945, 230, 240, 250, 260, 270]),
    (4, &[360, 365, 370, 375, 465, 470, 475]),
    (5, &[380, 385, 388, 390, 392, 395]),
    (6, &[330, 340, 350, 430, 435, 440, 445, 450]),
];

/// The processors of the Ryzen 200 series that have none.
const WITHOUT_NPU: [u32; 3] = [210, 220, 255];

pub(super) enum Processor {
    /// It has an NPU, of this generation if that is known.
    WithNpu(Option<u8>),
    WithoutNpu,
}

/// Reads a name such as `8845HS`, `HX 370` or `AMD Ryzen AI 9 365 w/ Radeon 880M`.
pub(super) fn named(name: &str) -> Option<Processor> {
    let name = name.to_lowercase();
    let name = name.split("radeon").next().unwrap_or_default();
    let words =
        Vec::from_iter(name.split([' ', '-', '+', '(', ')', '™']).filter(|word| !word.is_empty()));
    let has = |word| words.contains(&word);
    if has("z1") || has("z2") {
        return Some(if has("ai") { Processor::WithNpu(Some(4)) } else { Processor::WithoutNpu });
    }
    let is_ryzen =
        has("ryzen") || has("ai") || has("max") || words.iter().any(|word| word.starts_with("hx"));
    let model = words.iter().find_map(|word| {
        let word = word.trim_start_matches("hx");
        let (digits, letters) =
            word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(word.len()));
        let is_suffix =
            ["u", "h", "hs", "hx", "hx3d", "s", "g", "ge", "f", "x", "x3d"].contains(&letters);
        let is_model =
            (digits.len() == 4 && is_suffix) || (is_ryzen && matches!(digits.len(), 3 | 4));
        is_model.then_some((digits.parse::<u32>().ok()?, letters))
    });
    let generation =
        |number| WITH_NPU.iter().find(|(_, numbers)| numbers.contains(&number)).map(|(it, _)| *it);
    match model {
        // An HX of four digits is a desktop's chip in a laptop.
        Some((1000.., "hx" | "hx3d")) => Some(Processor::WithoutNpu),
        Some((number, _)) if generation(number).is_some() => {
            Some(Processor::WithNpu(generation(number)))
        }
        _ if has("ryzen") && has("ai") => Some(Processor::WithNpu(None)),
        Some((number, _)) if number >= 1000 || WITHOUT_NPU.contains(&number) => {
            Some(Processor::WithoutNpu)
        }
        _ => None,
    }
}
