//! Runs the mlir-aie design `vadd` from the folder `designs` on the NPU. It needs the feature `xrt`.

#![forbid(unsafe_code)]

fn main() -> Result<(), xclmatch::Error> {
    let npus = xclmatch::Request::new("MLIR_AIE").design("vadd").path("designs").load_native()?;
    let vadd = npus[0].launcher("MLIR_AIE")?;
    let a = vadd.buffer("bo0", &[1; 64])?;
    let b = vadd.buffer("bo1", &[10; 64])?;
    let mut out = vadd.zeroed::<i32>("bo2", 64)?;
    vadd.run((&a, &b, &mut out))?;
    assert_eq!(out.to_vec()?, [11; 64]);

    println!("{} ran {}", npus[0].device().id, npus[0].binary().path.display());
    Ok(())
}
