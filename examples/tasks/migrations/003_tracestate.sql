-- The default lets a process that predates this column go on writing during a deploy.
ALTER TABLE outbox ADD COLUMN tracestate text NOT NULL DEFAULT '';
