//! What reaches the updater, and what the owner is told.

use std::fs::{self, File};
use std::io::{self, Read};

use super::webdriver::Page;
use super::{Device, configure, run};
use crate::ext::tls::authority::{Authority, serve_https};
use crate::support::assert_has;
use crate::support::process::{Process, example, program};

const IMAGE_BYTES: u64 = 200_000_000;
const IMAGE: [&str; 2] = ["-F", "image=@image"];

/// It writes straight to the flash, and checks nothing.
const TRUSTING: &str = "cat >>flash";

const STOPS_AFTER_SIX_BLOCKS: &str = r#"
for block in 1 2 3 4 5 6 7 8 9 10; do
  [ $block != 7 ] || cat go-on
  head -c 20000000 >>flash
  echo "wrote <b>block $block"
done
"#;

impl Device {
    fn upload_from(&self, page: &Page, name: &str) {
        page.submit("#firmware", "image", self.ca.path(name).to_str().unwrap());
    }

    /// Returns once the service has begun to take it.
    fn upload_slowly(&self) -> Process {
        self.ca.write("large", vec![7; 5_000_000]);
        let arguments = ["-v", "-F", "image=@large", "--limit-rate", "100k"];
        let mut upload = Process::spawn(&mut self.curl("firmware", &arguments));
        upload.wait_for("100 Continue");
        upload
    }
}

#[test]
#[ignore = "needs chromium, chromedriver and openssl"]
fn a_browsers_upload_is_installed_whole_though_sigterm_comes_in_the_middle() {
    let (mut device, name) = (Device::with_updater(STOPS_AFTER_SIX_BLOCKS), "v2 \"final\"; é.bin");
    let mut random = File::open("/dev/urandom").unwrap().take(IMAGE_BYTES);
    io::copy(&mut random, &mut File::create(device.ca.path(name)).unwrap()).unwrap();
    let page = device.browse();
    page.submit("#network", "hostname", "kitchen");
    page.wait_for_text("#status", "saved");
    let before = device.server.peak_kib();

    device.upload_from(&page, name);
    page.wait_for_text("#progress", "wrote <b>block 6");
    page.wait_for_text("#status", "keep the power on");
    device.server.signal("TERM");
    // The third report comes after the usual deadline, and after the watchdog's second too.
    (0..3).for_each(|_| _ = device.server.wait_for("waiting for: critical section"));
    let growth = device.server.peak_kib() - before;
    device.ca.write("go-on", "");

    assert_has(&device.server.expect_exit(0), "\"POST /api/firmware\" 202");
    page.wait_until("#offline", "element.checkVisibility()");
    page.wait_for_text("#progress", "block 10\n");
    page.wait_for_text("#status", "the update is done");
    run(&device.ca, "cmp", &[name, "flash"]);
    assert!(growth < 2048, "the upload grew the process by {growth} KiB");
}

#[test]
#[ignore = "needs curl and openssl"]
fn an_upload_that_is_refused_or_cut_never_starts_the_updater() {
    let mut device = Device::with_updater(TRUSTING);
    device.ca.write("image", "firmware");
    device.ca.write("empty", "");
    assert_eq!(device.refusal("firmware", &IMAGE), "log in first");
    device.log_in();
    let mut progress = device.watch_progress();
    assert_has(&device.refusal("firmware", &[]), "allows only POST");
    assert_has(&device.refusal("firmware", &["-F", "image=@empty"]), "empty");
    assert_eq!(device.refusal("firmware", &["-F", "note=none"]), "choose a file");
    assert_eq!(device.refusal("firmware", &[IMAGE, IMAGE].concat()), "send only one file");

    let slow = device.upload_slowly();
    assert_has(&device.refusal("firmware", &IMAGE), "another update was running");
    drop(slow);
    device.server.wait_for("cut:client_left");

    device.expect_ok("firmware", &IMAGE);
    progress.wait_for("the update is done");
    assert_eq!(progress.text().matches("installing").count(), 1);
    assert_eq!(device.ca.read("flash"), "firmware");
}

#[test]
#[ignore = "needs chromium, chromedriver, curl and openssl"]
fn a_slow_browser_hears_its_refusal_and_does_not_send_the_image_again() {
    let device = Device::with_updater("cat go-on; cat >>flash");
    device.ca.write("image", "first");
    // It takes 15 s, and the server discards what follows an early answer for only 10.
    device.ca.write("second", vec![7; 3_000_000]);
    let page = device.browse();
    page.limit_upload(200_000);
    device.log_in();
    device.expect_ok("firmware", &IMAGE);

    device.upload_from(&page, "second");
    let is_under_way = "element.checkVisibility() && element.value > 0.1 && element.value < 1";
    page.wait_until("#firmware progress", is_under_way);
    device.ca.write("go-on", "");
    page.wait_for_text("#status", "this one was not installed");
    device.server.signal("TERM");
    assert_eq!(device.server.expect_exit(0).matches("POST /api/firmware").count(), 2);
    assert_eq!(device.ca.read("flash"), "first");
}

#[test]
#[ignore = "needs curl and openssl"]
fn a_service_that_is_killed_leaves_the_updater_all_of_an_image_or_none() {
    let device = Device::with_updater(TRUSTING);
    device.log_in();
    let _upload = device.upload_slowly();
    device.server.signal("KILL");
    // An updater would share the log, so this waits for it too.
    assert_eq!(device.server.wait().0, None);
    assert!(!device.ca.path("flash").exists());

    let device = Device::with_updater("cat go-on; cat >flash");
    device.ca.write("image", vec![7; 5_000_000]);
    device.log_in();
    device.expect_ok("firmware", &IMAGE);
    device.server.signal("KILL");
    device.ca.write("go-on", "");
    assert_eq!(device.server.wait().0, None);
    run(&device.ca, "cmp", &["image", "flash"]);
}

#[test]
#[ignore = "needs curl and openssl"]
fn the_updater_does_not_get_the_password_and_its_failure_is_told() {
    let device = Device::with_updater("env; exit 3");
    device.ca.write("image", "firmware");
    device.log_in();
    let mut progress = device.watch_progress();
    device.expect_ok("firmware", &IMAGE);
    progress.wait_for("the update failed");
    assert!(progress.text().contains("FLASH=") && !progress.text().contains("ADMIN_PASSWORD"));
}

#[test]
#[ignore = "needs curl, openssl, and unshare with the right to mount"]
fn a_full_disk_is_named_and_the_next_image_has_its_room() {
    let (ca, mut small_disk) = (Authority::new(), program("unshare"));
    fs::create_dir(ca.path("small")).unwrap();
    small_disk.args(["-rm", "sh", "-c", "mount -t tmpfs -o size=1m none small && exec $0"]);
    small_disk.arg(example("device").get_program()).env("TMPDIR", "small");
    let (server, address) = serve_https(&mut configure(&ca, small_disk));
    let device = Device { server, address, ca };
    device.log_in();
    let mut progress = device.watch_progress();
    device.ca.write("image", vec![7; 5_000_000]);
    assert_has(&device.refusal("firmware", &IMAGE), "no room");
    device.ca.write("image", vec![7; 900_000]);
    device.expect_ok("firmware", &IMAGE);
    progress.wait_for("the update is done");
    run(&device.ca, "cmp", &["image", "flash"]);
}
