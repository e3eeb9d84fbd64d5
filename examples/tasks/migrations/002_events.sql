-- An event is here from the commit of its change until the commit of its effect.
CREATE TABLE outbox (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id     bigint NOT NULL,
    change      text NOT NULL,
    traceparent text NOT NULL,
    -- When a relay should next publish it.
    due_at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (due_at);

-- The worker's effect. It has no unique key, so an effect applied twice would show.
CREATE TABLE activity (
    event_id    bigint NOT NULL,
    task_id     bigint NOT NULL,
    change      text NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT now()
);
