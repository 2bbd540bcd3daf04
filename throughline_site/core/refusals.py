"""The five ways to say no. Each door translates them in one place."""


class Refusal(Exception):
    """One plain sentence with the cause and the way out. Nothing was changed."""

    code: str
    http_status: int

    @property
    def coded(self) -> str:
        return f"{self.code}: {self}"


class Invalid(Refusal):
    code, http_status = "invalid", 400


class Forbidden(Refusal):
    code, http_status = "forbidden", 403


class NotFound(Refusal):
    code, http_status = "not_found", 404


class WrongState(Refusal):
    code, http_status = "wrong_state", 409


class Conflict(Refusal):
    code, http_status = "conflict", 409


BY_CODE = {kind.code: kind for kind in (Invalid, Forbidden, NotFound, WrongState, Conflict)}
