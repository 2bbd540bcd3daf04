import pytest
from django.utils import timezone

from throughline_site.core import jobs
from throughline_site.core.models import Job

pytestmark = pytest.mark.django_db
steps = []


def task(subject):
    steps.pop(0)()


def fail():
    raise OSError("the disk is full")


@pytest.fixture(autouse=True)
def no_steps():
    steps.clear()


def test_waiting_requests_and_repeated_messages_share_one_run():
    steps.extend([list, list])
    first, second = jobs.request(task, 1), jobs.request(task, 1)

    jobs.run(first)
    jobs.run(second)

    assert len(steps) == 1
    assert not Job.objects.exists()


def test_a_request_during_a_run_gets_a_run_of_its_own():
    steps.extend([lambda: jobs.request(task, 1), list])

    jobs.run(jobs.request(task, 1))

    assert not steps
    assert not Job.objects.exists()


def test_a_failure_is_kept_and_retried_later():
    steps.extend([fail, list])
    job_id = jobs.request(task, 1)

    jobs.run(job_id)

    assert Job.objects.get().error == "the disk is full"
    assert jobs.due() == []
    Job.objects.update(due_at=timezone.now())
    jobs.run(job_id)
    assert not Job.objects.exists()


def test_a_restart_picks_up_what_was_running():
    job_id = jobs.request(task, 1)
    Job.objects.update(running=True)
    assert jobs.due() == []

    jobs.release_all()

    assert jobs.due() == [job_id]
