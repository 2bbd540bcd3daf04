import sys

import pytest
from django.utils import timezone

from throughline_site.core import jobs
from throughline_site.core.models import Job, Period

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


def test_a_message_during_a_run_starts_no_second_one():
    job_id = jobs.request(task, 1)
    steps.extend([lambda: jobs.run(job_id), list])

    jobs.run(job_id)

    assert len(steps) == 1


def test_a_run_that_is_cut_short_is_picked_up_again():
    steps.extend([sys.exit, list])
    job_id = jobs.request(task, 1)
    with pytest.raises(SystemExit):
        jobs.run(job_id)

    assert [job.pk for job in jobs.due()] == [job_id]
    jobs.run(job_id)
    assert not steps


def test_another_machines_job_is_left_to_it():
    steps.append(list)

    jobs.run(jobs.request(task, 1, machine="another"))

    assert (len(steps), jobs.due(), Job.objects.count()) == (1, [], 1)


def test_a_period_has_one_turn():
    assert [jobs.is_our_turn("tidy", 60) for _ in range(3)] == [True, False, False]
    Period.objects.update(due_at=timezone.now())
    assert jobs.is_our_turn("tidy", 60)


def test_a_failure_with_no_words_is_still_shown_and_logged(caplog):
    def time_out():
        raise TimeoutError

    steps.append(time_out)

    jobs.run(jobs.request(task, 1))

    assert (Job.objects.get().error, "will be retried" in caplog.text) == ("TimeoutError", True)
