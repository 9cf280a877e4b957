//! Units that the driver gives to one owner at a time. The tests run on the stand-in, and again in the
//! guest of `scripts/check-real-drivers`.

use std::path::Path;

use kit::shells::U55C;
use kit::{Kernel, VirtualHost, Xclbin};
use xclmatch::{Launcher, Request};

use crate::operands;

const CARD: &str = "0000:01:00.1";

/// Runs `body` with a request for all of these kernels, on a card of either driver.
fn on_either_driver<const N: usize>(kernels: [Kernel; N], body: impl FnOnce(Request)) {
    let path = format!("exclusive/{}.xclbin", kernels[0].name);
    let mut request = Request::any_kernel().path(&path).device(CARD);
    for kernel in &kernels {
        request = request.kernel(&kernel.name);
    }
    let has_mailboxes = !kernels[0].features.is_empty();
    let binary = Xclbin::holding(&U55C, kernels);
    if let Some(folder) = std::env::var_os("REAL_DRIVER_CARDS") {
        binary.write(path);
        // This file tells the model where its units have their arguments.
        let setting = has_mailboxes.then(|| kit::write(Path::new(&folder).join("0.mailboxes"), ""));
        body(request);
        if let Some(setting) = setting {
            std::fs::remove_file(setting).unwrap();
        }
        return;
    }
    let set_up = || {
        let host = VirtualHost::with(&[(CARD, U55C)]);
        binary.write(host.path(&path));
        host
    };
    kit::on_virtual_cards(set_up, |_| body(request));
}

fn adds(launcher: &Launcher) {
    let [a, b, mut out] = operands(launcher);
    launcher.run((&a, &b, &mut out, 3)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
}

#[test]
fn a_kernel_with_a_mailbox_or_a_counted_restart_runs_after_load() {
    let kernels = [
        Kernel { features: r#"mailbox="both""#, ..Kernel::new("vadd_mailbox") },
        Kernel { features: r#"countedAutoRestart="1""#, ..Kernel::new("vadd_restart") },
        Kernel { features: r#"mailbox="none""#, ..Kernel::new("vadd_plain") },
    ];
    on_either_driver(kernels, |request| {
        let cards = request.load().unwrap();
        for name in ["vadd_mailbox", "vadd_restart", "vadd_plain"] {
            adds(&cards[0].launcher(name).unwrap());
        }
        for unit in cards[0].units().unwrap() {
            adds(&unit.launcher(unit.name().trim_end_matches("_1")).unwrap());
        }
        let arguments: Vec<_> =
            cards[0].kernels().map(|(_, one)| one.num_args().unwrap()).collect();
        assert_eq!(arguments, [4, 4, 4]);

        // XRT 2.13 shares one context among all the objects of a process.
        if kit::Xrt::under_test() == kit::Xrt::New {
            crate::says(cards[0].launcher("vadd_restart"), &["one owner at a time"]);
        }
    });
}

#[cfg(feature = "xrt")]
#[test]
fn a_mailbox_with_several_units_runs_after_load_native() {
    let kernel =
        Kernel { features: r#"mailbox="in""#, wires: &["HBM[0]"; 3], ..Kernel::new("vadd_twins") };
    on_either_driver([kernel.units(2)], |request| {
        adds(&request.load_native().unwrap()[0].launcher("vadd_twins").unwrap());
    });
}

#[cfg(feature = "xrt")]
#[test]
fn the_registers_of_a_user_managed_unit_are_mapped() {
    let kernels =
        [Kernel { protocol: "user_managed", ..Kernel::new("driven") }, Kernel::new("vadd")];
    on_either_driver(kernels, |request| {
        let cards = request.load_native().unwrap();
        for size in [7, 9] {
            let mut driven = cards[0].registers("driven").unwrap();
            driven.write("size", size).unwrap();
            assert_eq!(driven.read::<u32>("size").unwrap(), size);
            assert!(cards[0].registers("driven").is_err());
            adds(&cards[0].launcher("vadd").unwrap());
        }
    });
}
