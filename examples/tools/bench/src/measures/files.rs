//! Files served from a folder, by lastcall and by its peers.

use anyhow::Result;

use super::throughput::{BULK_CONNECTIONS, load};
use crate::contender::Contender;
use crate::peers::Mode;
use crate::results::{Reading, Table};
use crate::rig::Rig;
use crate::site::{self, File};
use crate::workload::Workload;

pub fn small(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).start_on_site(Mode::Copy)?;
    load(rig, server, Table::Files, site::SMALL.name, &get(site::SMALL))
}

pub fn medium(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    in_each_mode(rig, contender, site::MEDIUM.name, &get(site::MEDIUM))
}

pub fn large(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload { connections: BULK_CONNECTIONS, ..get(site::LARGE) };
    in_each_mode(rig, contender, site::LARGE.name, &workload)
}

fn get(file: File) -> Workload {
    Workload::get(format!("/{}", file.path), file.contents())
}

fn in_each_mode(
    rig: &Rig,
    contender: Contender,
    name: &str,
    workload: &Workload,
) -> Result<Vec<Reading>> {
    let mut all = Vec::new();
    for (mode, suffix) in [(Mode::Copy, ""), (Mode::Sendfile, ", sendfile")] {
        if contender.peer().is_none_or(|peer| peer.supports(mode)) {
            let server = rig.launch(contender).start_on_site(mode)?;
            all.extend(load(rig, server, Table::Files, &format!("{name}{suffix}"), workload)?);
        }
    }
    Ok(all)
}
