//! Listing devices, on this host and from saved reports.

mod families;
mod npu_hosts;
mod npus;
mod pasted_reports;
mod saved_cards;
