//! The new process's part. Until the handover is confirmed it leaves the listeners alone, so it
//! can fail or be killed at any point and take no client with it.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process;
use std::rc::Rc;

use super::protocol::{Claim, Offer, Verdict};
use super::{Channel, Restart};
use crate::Loop;
use crate::lifecycle::inherited::Origin;
use crate::lifecycle::supervision::{OFFER_VARIABLE, Role};
use crate::shutdown::Stage;
use crate::sys::inherit::{take_descriptor, take_variable};

impl Restart {
    pub(super) fn take_offer(self: &Rc<Self>, lp: &mut Loop) -> io::Result<()> {
        let Some(offer) = take_variable(OFFER_VARIABLE) else { return Ok(()) };
        let unusable = || io::Error::other(format!("{OFFER_VARIABLE} does not name a handover"));
        let offer = offer.to_str().and_then(Offer::parse).ok_or_else(unusable)?;
        let socket = UnixStream::from(take_descriptor(offer.channel).map_err(|_| unusable())?);
        for (number, origin) in offer.listeners {
            self.lifecycle.0.listeners.inherit(number, origin)?.sharing().is_paused = true;
        }
        let channel = Channel::open(lp, socket, self.callback(Restart::hear_verdict))?;
        self.offer_channel.replace(Some(channel));
        self.adopt_predecessors(lp)?;
        self.lifecycle.shutdown().on_ready(self.callback(Restart::claim));
        Ok(())
    }

    fn claim(self: &Rc<Self>, _: &mut Loop) {
        // Listeners that this release has no use for are the predecessor's to close.
        self.lifecycle.0.listeners.close_unclaimed();
        let Some(channel) = &*self.offer_channel.borrow() else { return };
        let mut claimed = self.lifecycle.0.listeners.claimed();
        claimed.retain(|(listener, _)| listener.sharing().is_paused);
        let listeners = claimed.iter().map(|(listener, _)| listener.as_fd().as_raw_fd()).collect();
        // It fails only if the predecessor has gone, which the channel is about to tell us.
        let _ = Claim { pid: process::id(), listeners }.send(&channel.socket);
    }

    pub(super) fn hear_verdict(self: &Rc<Self>, lp: &mut Loop) {
        let Some(channel) = self.offer_channel.borrow().clone() else { return };
        let verdict = Verdict::receive(&channel.socket);
        if verdict.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return;
        }
        self.offer_channel.take();
        lp.destroy(channel.source);
        match verdict {
            Ok(Verdict::Confirmed) => self.take_over(lp),
            Ok(Verdict::CalledOff) => self.lifecycle.abandon_start(lp, "the restart is called off"),
            Err(_) => {
                log::warn!("the previous process has died in mid-restart");
                self.take_over(lp);
            }
        }
    }

    /// Once we stop reading, a confirmation has either arrived or can no longer be sent. So the two
    /// processes agree on whose the listeners are.
    pub(super) fn withdraw(&self, lp: &mut Loop) {
        let Some(channel) = self.offer_channel.take() else { return };
        // It fails only if the other end is closed, which has the same effect.
        let _ = channel.socket.shutdown(Shutdown::Read);
        if Verdict::receive(&channel.socket).is_ok_and(|verdict| verdict == Verdict::Confirmed) {
            self.take_over(lp);
        }
        lp.destroy(channel.source);
    }

    fn take_over(&self, lp: &mut Loop) {
        let (lifecycle, supervision) = (&self.lifecycle, &self.lifecycle.0.supervision);
        supervision.role.set(Role::Main);
        if let Some(group) = self.service_group {
            // Nobody is left in it, or a wrapper has begun a new session. No Ctrl-C is due either way.
            let excuse = |error| log::debug!("cannot join process group {group}: {error}");
            crate::sys::join_process_group(group).unwrap_or_else(excuse);
        }
        for (listener, origin) in lifecycle.0.listeners.all() {
            listener.set_shared(origin == Origin::Supervisor);
            let mut sharing = listener.sharing();
            sharing.is_paused = false;
            sharing.waiting.take().inspect(|&watch| lp.poller.resume(watch));
        }
        // If it is still starting, the end of that writes the file.
        if lifecycle.shutdown().stage() == Stage::Serving {
            // Not worth an outage, now that nobody else is serving.
            supervision.write_pid_file().unwrap_or_else(|error| log::error!("{error}"));
        }
        supervision.announce_readiness(lifecycle.shutdown());
        log::info!("took over the listeners (pid {})", process::id());
    }
}
