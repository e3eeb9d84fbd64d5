//! A client's plan, turned into the bytes that it sends and the steps in which it does.

use std::collections::VecDeque;
use std::time::Duration;

use crate::scenario::{ClientPlan, Form, Leaving, RequestPlan, Scenario};
use crate::wire;

#[derive(Default)]
pub struct Script {
    pub bytes: Vec<u8>,
    pub places: Vec<Place>,
    pub steps: VecDeque<Step>,
}

/// Where a request is in the bytes.
pub struct Place {
    pub start: usize,
    /// A blank line alone does not begin a request.
    pub first_letter: usize,
    pub end_of_head: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
pub enum Step {
    SendUpTo(usize),
    Wait(Duration),
    AwaitResponses(usize),
    HalfClose,
    Close,
}

impl Script {
    pub fn new(scenario: &Scenario, plan: &ClientPlan) -> Script {
        let mut script = Script::default();
        for (earlier, id) in plan.requests.clone().enumerate() {
            if !plan.pipelines {
                script.steps.push_back(Step::AwaitResponses(earlier));
            }
            script.add(id, &scenario.requests[id]);
        }
        match plan.leaving {
            Leaving::HalfCloses => script.steps.push_back(Step::HalfClose),
            Leaving::WhenAnswered => {
                script.steps.extend([Step::AwaitResponses(plan.requests.len()), Step::Close]);
            }
            _ => {}
        }
        script
    }

    fn add(&mut self, id: usize, plan: &RequestPlan) {
        let (start, (bytes, head_size)) = (self.bytes.len(), wire::encode(id, plan));
        self.bytes.extend_from_slice(&bytes);
        let first_letter = start + if plan.form == Form::AfterBlankLine { 2 } else { 0 };
        let (end_of_head, end) = (start + head_size, self.bytes.len());
        self.places.push(Place { start, first_letter, end_of_head, end });
        if !plan.after.is_zero() {
            self.steps.push_back(Step::Wait(plan.after));
        }
        for &(thousandths, length) in &plan.stalls {
            let stop = start + bytes.len() * thousandths / 1000;
            // Half of a blank line is neither a request nor the lack of one.
            self.steps.push_back(Step::SendUpTo(stop.max(first_letter)));
            let Some(length) = length else { return };
            self.steps.push_back(Step::Wait(length));
        }
        self.steps.push_back(Step::SendUpTo(end));
    }
}
