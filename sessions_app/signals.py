"""News of sessions, within one process. The journal carries none, since the index is a cache."""

from django.dispatch import Signal

# The index has changed. Sent with `ids`, after the commit.
sessions_changed = Signal()
# A session started or stopped waiting, or a plan limit was read. No transcript need have changed.
presence_changed = Signal()
