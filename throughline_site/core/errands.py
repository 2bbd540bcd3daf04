"""Calls a function on the machine that has the files. The call is a row, so it needs no Redis."""

import inspect
import logging
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import msgspec
from django.db import connection, transaction
from django.utils.module_loading import import_string

from throughline_site.core import jobs, team
from throughline_site.core.models import Errand, Machine
from throughline_site.core.refusals import BY_CODE, Refusal, WrongState

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

START_SECONDS, FINISH_SECONDS = 10, 50
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.01, 0.2


def call(machine: str, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """`function` is at the top of its module, and its annotations say how its values travel. It runs at most once."""
    if machine == team.machine_id():
        return function(*args, **kwargs)
    if connection.in_atomic_block:
        raise RuntimeError("An errand cannot be awaited in a transaction, which holds the write lock.")
    if not Machine.live().filter(pk=machine).exists():
        raise WrongState(f"This needs the machine {Machine.name_of(machine)}, which is silent; start its worker.")
    signature = inspect.signature(function)
    arguments = msgspec.to_builtins(signature.bind(*args, **kwargs).arguments)
    with transaction.atomic():
        name = f"{function.__module__}.{function.__name__}"
        errand = Errand.objects.create(machine=machine, function=name, arguments=arguments)
        jobs.request(carry_out, errand.pk, machine=machine)
    answer = _await(errand)
    if "result" not in answer:
        raise BY_CODE[answer["code"]](answer["refusal"])
    return cast(R, msgspec.convert(answer["result"], signature.return_annotation))


def _await(errand: Errand) -> dict[str, Any]:
    row, began, pause = Errand.objects.filter(pk=errand.pk), time.monotonic(), _FIRST_POLL_SECONDS
    try:
        while not (answer := row.values_list("answer", flat=True).first()):
            waited = time.monotonic() - began
            # Whichever of the two machines reaches the row first decides whether it runs.
            if waited >= START_SECONDS and row.filter(is_taken=False).delete()[0]:
                name = Machine.name_of(errand.machine)
                raise WrongState(f"The machine {name} did not take the call, so nothing was done; try again.")
            if waited >= FINISH_SECONDS:
                raise WrongState(
                    f"The machine {Machine.name_of(errand.machine)} took the call and did not answer in "
                    f"{FINISH_SECONDS} seconds; see whether it was done before you repeat it."
                )
            time.sleep(pause := min(pause * 1.5, _LONGEST_POLL_SECONDS))
        return dict(answer)
    finally:
        row.delete()


def carry_out(errand_id: int) -> None:
    """The job. One whose caller has died is dropped, so that no build starts long after it was asked for."""
    row = Errand.here().filter(pk=errand_id)
    errand = row.exclude(pk__in=Errand.abandoned()).first()
    if errand is None or not row.filter(is_taken=False).update(is_taken=True):
        return
    try:
        function = import_string(errand.function)
        declared = inspect.signature(function).parameters
        arguments = {name: msgspec.convert(one, declared[name].annotation) for name, one in errand.arguments.items()}
        answer = {"result": msgspec.to_builtins(function(**arguments))}
    except Refusal as refusal:
        answer = {"code": refusal.code, "refusal": str(refusal)}
    except Exception as error:
        logger.exception("%s failed.", errand)
        said = f"The machine {Machine.name_of(errand.machine)} failed ({type(error).__name__}); its log says why."
        answer = {"code": WrongState.code, "refusal": said}
    row.update(answer=answer)
