//! Responses as values, which a pool's thread can make and the loop can send.

use lastcall::Responder;
use serde::Serialize;

use crate::db::DbError;

pub struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    json: Option<String>,
}

impl Answer {
    pub fn ok(body: &impl Serialize) -> Answer {
        Answer::json(200, to_json(body))
    }

    pub fn json(status: u16, json: String) -> Answer {
        Answer { status, headers: Vec::new(), json: Some(json) }
    }

    pub fn no_content() -> Answer {
        Answer { status: 204, headers: Vec::new(), json: None }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Answer {
        self.headers.push((name, value.into()));
        self
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn send(self, res: Responder) {
        let res = res.status(self.status);
        let res = self.headers.iter().fold(res, |res, (name, value)| res.header(name, value));
        match self.json {
            Some(json) => res.json(json + "\n"),
            None => res.end(),
        }
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data, with strings for keys")
}

/// An error in the form of RFC 9457.
#[derive(Debug, Serialize)]
pub struct Problem {
    title: &'static str,
    status: u16,
    detail: String,
    /// The member, parameter or header at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub fn new(status: u16, detail: impl Into<String>) -> Problem {
        let title = match status {
            400 => "Bad Request",
            404 => "Not Found",
            409 => "Conflict",
            422 => "Unprocessable Content",
            503 => "Service Unavailable",
            504 => "Gateway Timeout",
            _ => "Internal Server Error",
        };
        Problem { title, status, detail: detail.into(), field: None }
    }

    pub fn in_field(status: u16, field: &str, fault: impl std::fmt::Display) -> Problem {
        Problem { field: Some(field.into()), ..Problem::new(status, format!("{field}: {fault}")) }
    }
}

/// The cause stays in the log, as it may name hosts and tables.
impl From<DbError> for Problem {
    fn from(error: DbError) -> Problem {
        match error {
            DbError::Unavailable(_) | DbError::ReadOnly(_) => {
                Problem::new(503, "the database is unavailable; nothing was changed")
            }
            DbError::Unanswered(_) => {
                Problem::new(504, "the database did not answer; a change may have been made")
            }
            DbError::NotMigrated(_) => Problem::new(503, "the database has not been migrated yet"),
            DbError::Rejected(_) => Problem::new(500, "the database rejected the request"),
        }
    }
}

impl From<Problem> for Answer {
    fn from(problem: Problem) -> Answer {
        let answer = Answer::json(problem.status, to_json(&problem))
            .header("Content-Type", "application/problem+json");
        match problem.status {
            409 | 503 => answer.header("Retry-After", "1"),
            _ => answer,
        }
    }
}
