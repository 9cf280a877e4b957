//! Prints the platform and the kernels of the binary that is named on the command line.

use std::fs::File;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a binary")?;
    let binary = xclbin::describe(&File::open(path)?)?;
    println!("built for {}", binary.platform.as_str().escape_debug());
    for kernel in binary.real_kernels() {
        println!("{}", kernel.signature().escape_debug());
    }
    Ok(())
}
