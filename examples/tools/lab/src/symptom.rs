//! Faults that any check can run into, and that its own hint does not foresee.

#[derive(Clone, Copy)]
pub enum Symptom {
    /// Not one byte of a response came, and the connection stayed open.
    Silence,
    /// The server ended, and not because it was asked to.
    Crash,
    /// What came is not the head of a response.
    BadHead,
    BareLineFeed,
    /// `Content-Length` is missing, or is not the body's size.
    BadLength,
    /// A request that has a route got a 404.
    NoRoute,
    /// The kernel ignored a client, as it does when the accept queue is full.
    FullQueue,
    /// The check missed its moment, which says nothing of the server.
    TooLate,
}

impl Symptom {
    /// Takes the place of the check's own hint. Silence and a crash only add to it, since they are
    /// also how many checks fail when the server has just the fault that they look for.
    pub fn hint(self, of_the_check: &str) -> String {
        match self {
            Symptom::Silence => format!(
                "Your server sent nothing, so where is it waiting? Print a line at each accept, \
                read and write to see. (A client does not close while it waits for a response.) \
                {of_the_check}"
            ),
            Symptom::Crash => format!(
                "Your server ended when it should have gone on. Does what it \
                printed name an error, or a line? Which of your calls can fail or be interrupted, \
                and should that end more than one connection? If that is not it: {of_the_check}"
            ),
            Symptom::BadHead => "A response is a status line, headers, a blank line and a body. \
                Where does yours first differ from the one in docs/lab/1-answer.md?"
                .into(),
            Symptom::BareLineFeed => "Some clients forgive this, but HTTP does not allow it. How \
                do the lines of the request end, and how do those of your head?"
                .into(),
            Symptom::BadLength => "How does the client learn where this body ends, even if it is \
                empty or tells of an error? Does every response of yours say so, in bytes?"
                .into(),
            Symptom::FullQueue => "The kernel keeps new clients in a queue until you accept them, \
                and ignores those that do not fit. The queue's length is the backlog, the number \
                that you give to `listen`. Is yours 128 or more?"
                .into(),
            Symptom::TooLate => "This check missed its moment every time, so it has no verdict. \
                Is the machine very busy, or does your server pause between clients? Run it again."
                .into(),
            Symptom::NoRoute => "Your server did not recognise this request. Print the method and \
                the target that you compare. Is there more in the target than the path?"
                .into(),
        }
    }
}
