//! Whether this process sees the leases and the queue of the host.

use std::path::Path;

use xclmatch::Error;
use xclmatch::load::Lease;

use super::fault;

pub(super) fn visibility() -> Result<String, Error> {
    // The kernel shows this setting in the host's network namespace and in no other.
    let core = Path::new("/proc/sys/net/core");
    if core.join("netdev_max_backlog").exists() || !core.exists() {
        return Ok("this process sees the host's leases and queue".into());
    }
    if !Lease::is_shared_by_containers().map_err(Error::setup)? {
        return fault(
            "this kernel keeps each container's locks apart, so jobs outside may take the same card",
            "start the container with `--network host`",
        );
    }
    Ok("this process sees the host's leases, but not their holders or the queue, since it has its \
        own network; start the container with `--network host` to take turns in order"
        .into())
}
