//! Runs `vadd` from the folder `bins` on every card that can run it: first on each whole card,
//! then on each of its compute units.

#![forbid(unsafe_code)]

use xclmatch::{Error, Launcher};

fn main() -> Result<(), Error> {
    let cards = xclmatch::Request::new("vadd").path("bins").load()?;
    for card in &cards {
        add(&card.launcher("vadd")?)?;
        println!("{} ran {}", card.device().id, card.binary().path.display());
    }

    for card in &cards {
        for unit in card.units()? {
            add(&unit.launcher("vadd")?)?;
            println!("{} ran on {}", card.device().id, unit.name());
        }
    }
    Ok(())
}

fn add(vadd: &Launcher) -> Result<(), Error> {
    let a = vadd.buffer("in1", &[1, 2, 3])?;
    let b = vadd.buffer("in2", &[10, 20, 30])?;
    let mut out = vadd.zeroed::<i32>("out", 3)?;
    vadd.run((&a, &b, &mut out, 3u32))?;
    assert_eq!(out.to_vec()?, [11, 22, 33]);
    Ok(())
}
