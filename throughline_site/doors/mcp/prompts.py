"""The six commands as prompts, in their wire form. The relay answers with these too, so this stays light."""

from typing import Any

from throughline_site.core.refusals import NotFound
from throughline_site.workspace.playbooks import playbooks


def list_prompts() -> dict[str, Any]:
    return {"prompts": [{"name": one.name, "description": one.description} for one in playbooks().values()]}


def get_prompt(name: str) -> dict[str, Any]:
    if not (playbook := playbooks().get(name)):
        raise NotFound(f"There is no prompt {name[:80]!a}; there are: {', '.join(playbooks())}.")
    message = {"role": "user", "content": {"type": "text", "text": playbook.text}}
    return {"description": playbook.description, "messages": [message]}
