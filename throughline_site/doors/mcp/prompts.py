"""The six commands as prompts, in their wire form. The relay answers with these too, so this stays light."""

from typing import Any

from throughline_site.core.refusals import Invalid, NotFound
from throughline_site.workspace.playbooks import playbooks

_REQUEST = {"name": "request", "description": "What you want, in your own words.", "required": False}


def list_prompts() -> dict[str, Any]:
    listed = ({"name": one.name, "description": one.description} for one in playbooks().values())
    return {"prompts": [one | {"arguments": [_REQUEST]} for one in listed]}


def get_prompt(name: str, arguments: object = None) -> dict[str, Any]:
    if not (playbook := playbooks().get(name)):
        raise NotFound(f"There is no prompt {name[:80]!a}; there are: {', '.join(playbooks())}.")
    given = arguments or {}
    if not isinstance(given, dict) or given.keys() - {"request"} or not isinstance(given.get("request", ""), str):
        raise Invalid(f"The prompt {name} takes one argument, `request`, which is text; send only that.")
    request = given.get("request", "").strip()
    text = f"{playbook.text}\n## The person's request\n\n{request}\n" if request else playbook.text
    message = {"role": "user", "content": {"type": "text", "text": text}}
    return {"description": playbook.description, "messages": [message]}
