//! The answer to `lastcall status`, for people and as JSON.

use std::process;
use std::rc::Rc;

use lastcall::logging::JsonString;

use super::deploys::Last;
use super::instance::Instance;
use super::machine::State;
use super::supervisor::Supervisor;

/// What a copy is there for. Only the last is for several.
const ROLES: [&str; 4] = ["serving", "starting", "standby", "draining"];

impl Supervisor {
    pub fn report(&self) -> String {
        let mut lines = vec![format!("lastcall (pid {}) is {}", process::id(), self.state_name())];
        for role in ROLES {
            lines.extend(self.copies_that_are(role).map(|it| format!("{role:9} {}", as_text(&it))));
        }
        lines.push(match &*self.deploys.last.borrow() {
            Some(Last { at, message, .. }) => format!("last deploy, at {at}: {message}"),
            None => "no deploy has ended yet".into(),
        });
        let counts =
            self.counts().map(|(name, count)| format!("{} {count}", name.replace('_', " ")));
        lines.push(counts.join(", "));
        lines.join("\n")
    }

    pub fn report_as_json(&self) -> String {
        let mut fields = vec![
            format!(r#""pid":{}"#, process::id()),
            format!(r#""state":"{}""#, self.state_name()),
        ];
        for role in ROLES {
            let copies =
                Vec::from_iter(self.copies_that_are(role).map(|it| as_json(&it))).join(",");
            fields.push(match role {
                "draining" => format!(r#""{role}":[{copies}]"#),
                _ => format!(r#""{role}":{}"#, if copies.is_empty() { "null" } else { &copies }),
            });
        }
        fields.push(match &*self.deploys.last.borrow() {
            Some(Last { has_succeeded, at, message }) => format!(
                r#""last_deploy":{{"succeeded":{has_succeeded},"at":"{at}","message":{}}}"#,
                JsonString(message)
            ),
            None => r#""last_deploy":null"#.into(),
        });
        fields.extend(self.counts().map(|(name, count)| format!(r#""{name}":{count}"#)));
        format!("{{{}}}", fields.join(","))
    }

    fn state_name(&self) -> &'static str {
        match self.state() {
            _ if self.is_shutting_down() => "stopping",
            _ if self.machine.borrow().candidate().is_some() => "deploying",
            State::Starting(_) if self.deploys.restarts.get() == 0 => "starting",
            State::Starting(_) | State::Pausing { .. } => "restarting",
            State::Serving { .. } => "serving",
            State::Probation { .. } | State::Spent => "deploying",
            State::Ended => "stopping",
        }
    }

    fn copies_that_are(&self, role: &str) -> impl Iterator<Item = Rc<Instance>> {
        self.instances.borrow().clone().into_iter().filter(move |it| self.role_of(it) == role)
    }

    fn role_of(&self, copy: &Instance) -> &'static str {
        let (id, candidate) = (copy.id, self.machine.borrow().candidate());
        match self.state() {
            _ if self.serving().is_some_and(|it| it.id == id) => "serving",
            _ if candidate == Some(id) => "starting",
            State::Starting(it) if it == id && candidate.is_none() => "starting",
            State::Starting(restarted) if restarted == id => "standby",
            State::Probation { old, new, .. } if old == Some(id) || new == id => "standby",
            _ => "draining",
        }
    }

    fn counts(&self) -> [(&'static str, u64); 4] {
        let deploys = &self.deploys;
        [
            ("deploys", deploys.succeeded.get() + deploys.failed.get()),
            ("failed_deploys", deploys.failed.get()),
            ("rollbacks", deploys.rollbacks.get()),
            ("restarts", deploys.restarts.get()),
        ]
    }
}

fn requests(copy: &Instance) -> usize {
    copy.proxy().map_or(0, |proxy| proxy.requests())
}

fn as_text(copy: &Instance) -> String {
    let (pid, folder, since) = (copy.group.pid(), &copy.folder, copy.since.get());
    let fault = copy.failure.borrow().as_ref().map(|it| format!("\n{:9} {}", "", it.why));
    let (requests, fault) = (requests(copy), fault.unwrap_or_default());
    format!("pid {pid}, from {folder:?}, since {since}, requests in flight: {requests}{fault}")
}

fn as_json(copy: &Instance) -> String {
    let fault = copy.failure.borrow().as_ref().map(|it| JsonString(&it.why).to_string());
    format!(
        r#"{{"pid":{},"folder":{},"since":"{}","requests":{},"fault":{}}}"#,
        copy.group.pid(),
        JsonString(copy.folder.display()),
        copy.since.get(),
        requests(copy),
        fault.as_deref().unwrap_or("null"),
    )
}
