//! Requests forwarded to an application, by `lastcall run` and by other proxies.

use anyhow::Result;

use super::throughput::readings;
use crate::contender::Contender;
use crate::results::Table::Forwarding;
use crate::results::{Reading, Unit};
use crate::rig::Rig;
use crate::workload::Workload;
use crate::wrk;

pub fn to_the_floor(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let proxy = rig.launch(contender).start_as_proxy()?;
    let cost = wrk::time(rig, &proxy, &Workload::plain())?;
    let kib = proxy.largest_resident_bytes()? as f64 / 1024.0;
    let mut readings = readings(Forwarding, "Forwarded", &cost);
    readings.push(Forwarding.reading("Forwarded: RSS", kib, Unit::KiB));
    Ok(readings)
}
