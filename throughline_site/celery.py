"""The Celery app. Its one task wakes a worker for a job row; see core/jobs.py."""

from celery import Celery

app = Celery("throughline", broker="memory://localhost/", fixups=[])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_transport_options={"polling_interval": 0.1},
)
# Without this, other threads send their tasks to a default app that has no worker.
app.set_default()


@app.task  # type: ignore[untyped-decorator]
def run_job(job_id: int) -> None:
    from throughline_site.core import jobs

    jobs.run(job_id)
