from ignite.engine import EventEnum


class StageEvents(EventEnum):
    """The trainer's own events. During them, `trainer.current` is the running stage."""

    STAGE_STARTED = "stage_started"
    OUTPUTS_READ = "stage_outputs_read"  # `state.metrics` holds the last step's scalars
    STAGE_COMPLETED = "stage_completed"
