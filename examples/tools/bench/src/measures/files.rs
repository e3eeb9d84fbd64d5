//! Files served from a folder.

use std::fs;

use anyhow::Result;

use super::throughput::{BULK_CONNECTIONS, load};
use crate::results::Reading;
use crate::rig::Rig;
use crate::server::Contender;
use crate::workload::{CONNECTIONS, Workload};

pub fn small(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    serve(rig, contender, "1 KiB file", 1 << 10, CONNECTIONS)
}

pub fn large(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    serve(rig, contender, "16 MiB file", 16 << 20, BULK_CONNECTIONS)
}

fn serve(
    rig: &Rig,
    contender: Contender,
    name: &str,
    size: usize,
    connections: u64,
) -> Result<Vec<Reading>> {
    // The period is prime, so a piece sent from the wrong offset shows.
    let contents: Vec<u8> = (0..251).cycle().take(size).collect();
    let root = rig.scratch("root");
    fs::create_dir_all(&root)?;
    fs::write(root.join("file.bin"), &contents)?;
    // The server counts as started once it answers `/`.
    fs::write(root.join("index.html"), "ok\n")?;
    let workload = Workload { connections, ..Workload::get("/file.bin", contents) };
    load(rig.launch(contender).env("ROOT", root.display()), name, &workload, None)
}
