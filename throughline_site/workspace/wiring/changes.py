"""Works out what each settings file would become, and writes it."""

import codecs
import difflib
import re
from contextlib import suppress
from dataclasses import dataclass

from throughline_site.core.files import write_atomically
from throughline_site.workspace.wiring.clients import Wiring
from throughline_site.workspace.wiring.entries import Unusable, UsersOwn
from throughline_site.workspace.wiring.files import Scope, SettingsFile


@dataclass
class Change:
    file: SettingsFile
    before: bytes | None = None  # None: there is no such file
    after: bytes | None = None
    problem: str = ""
    kept_because: str = ""

    @property
    def is_needed(self) -> bool:
        return self.before != self.after

    @property
    def held_nothing(self) -> bool:
        """Whether the file was there but empty, like `{"mcpServers": {}}`, which taking ours out cannot tell."""
        return self.before is not None and not re.sub(rb'"\w+"\s*:|[\s{}\[\],]', b"", self.before)

    def diff(self) -> str:
        before, after = ((content or b"").decode("utf-8-sig").splitlines() for content in (self.before, self.after))
        name = str(self.file.path)
        return "\n".join(difflib.unified_diff(before, after, name, name, n=0, lineterm=""))

    def write(self) -> None:
        target = self.file.path.resolve()  # dotfile managers leave links, which must stay links
        try:
            if self.after is None and not self.file.path.is_symlink():
                target.unlink(missing_ok=True)  # two clients may share one folder of skills
                with suppress(OSError):
                    target.parent.rmdir()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, self.after or b"", private=self.file.scope is not Scope.TEAM)
        except OSError as error:
            self.after, self.problem = self.before, f"it cannot be written ({error.strerror})"


def plan_change(wiring: Wiring, file: SettingsFile, *, add: bool) -> Change:
    change = Change(file)
    try:
        if file.scope in (Scope.TEAM, Scope.CHECKOUT) and not file.path.resolve().is_relative_to(wiring.root):
            raise Unusable("it is a link out of the repository")
        change.before = change.after = file.path.read_bytes() if file.path.exists() else None
        if add and file.scope is Scope.CHECKOUT and wiring.repository and wiring.repository.tracks(file.path):
            raise Unusable("git tracks it, and it would get paths of this machine; `git rm --cached` it")
        change.after = _edited(file, change.before, add=add)
    except UsersOwn as reason:
        change.kept_because = str(reason)
    except Unusable as error:
        change.problem = str(error)
    except UnicodeDecodeError:
        change.problem = "it is not UTF-8; save it as that"
    except (ValueError, RecursionError) as error:
        change.problem = f"it cannot be parsed ({error})"
    except OSError as error:
        change.problem = f"it cannot be read ({error.strerror})"
    return change


def _edited(file: SettingsFile, content: bytes | None, *, add: bool) -> bytes | None:
    if content and add and not file.allows_mark:
        content = content.removeprefix(codecs.BOM_UTF8)
    raw = content or b""
    # A file that mixes line ends is edited as it is, so that none of them changes.
    line_end = "\r\n" if 0 < raw.count(b"\n") == raw.count(b"\r\n") else "\n"
    text = raw.decode("utf-8-sig").replace(line_end, "\n")
    edited = file.format.edit(text, add=add)
    if edited == text:
        return content
    if not edited.strip():
        return None
    mark = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
    return mark + edited.replace("\n", line_end).encode()
