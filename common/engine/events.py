from ignite.engine import EventEnum


class StageEvents(EventEnum):
    """The trainer's own events. During a stage's, `trainer.current` is the running stage."""

    STAGE_STARTED = "stage_started"
    OUTPUTS_READ = "stage_outputs_read"  # `state.metrics` holds the last step's scalars
    STAGE_COMPLETED = "stage_completed"
    RUN_FINISHED = "run_finished"  # the folder is complete; fired again whenever a finished run's command is repeated
