//! Runs `vadd` from the folder `bins` through XRT's native API. It needs the feature `xrt`.

#![forbid(unsafe_code)]

fn main() -> Result<(), xclmatch::Error> {
    for card in xclmatch::Request::new("vadd").path("bins").load_native()? {
        let vadd = card.launcher("vadd")?;
        let mut numbers = vadd.buffer("in1", &[1, 2, 3])?;
        let ones = vadd.buffer("in2", &[1; 3])?;
        let mut out = vadd.zeroed::<i32>("out", 3)?;
        numbers.write(2, &[30])?;
        let run = vadd.start((&numbers, &ones, &mut out, 3u32))?;
        run.wait(std::time::Duration::from_secs(10))?;
        assert_eq!(out.to_vec()?, [2, 3, 31]);
        println!("{} ran {}", card.device().id, card.binary().path.display());
    }
    Ok(())
}
