"""The detached runner. `lease.launch_runner` starts it, with the row id of a run."""

import os
import sys

import django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "throughline_site.settings"
    django.setup()
    from gates_app.builds.supervisor import supervise

    supervise(int(sys.argv[1]))
    os._exit(0)  # without waiting for a thread that did not unwind
